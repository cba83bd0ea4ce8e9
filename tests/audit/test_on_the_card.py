"""The photo commands on the simulated GPU."""

import pytest
from on_the_card import trainers_on_the_card

from noisylab.audit.api import audit, predict, train
from noisylab.testing.simulated_cuda import simulated_cuda


def test_an_audit_computes_on_the_card_what_it_does_on_the_cpu(easy, tiny, tmp_path):
    on_the_cpu = audit(easy.root, tmp_path / "cpu", **tiny)
    with simulated_cuda() as card:
        on_the_card = audit(easy.root, tmp_path / "card", **tiny | {"cache": tmp_path / "cache"})
    assert (on_the_card.computed, card.host_reads > 0) == (95, True)
    assert {row.path for row in on_the_card.issues if row.label_issue} == {
        row.path for row in on_the_cpu.issues if row.label_issue
    }


@pytest.mark.parametrize(("head_only", "epochs", "runs"), [(True, None, 0), (True, 2, 2), (False, 2, 1)])
def test_a_model_trains_on_the_card_and_predicts_there_as_on_the_cpu(
    head_only, epochs, runs, easy, tiny, tmp_path, monkeypatch
):
    monkeypatch.setattr("noisylab.audit.train.fine_tuning.choose_part", lambda *_: "fine-tuned network")
    with trainers_on_the_card() as trainers:
        result = train(easy.root, tmp_path, **tiny, head_only=head_only, epochs=epochs)
    with simulated_cuda() as card:
        on_the_card = predict(tmp_path, easy.root, quiet=True).rows
    on_the_cpu = predict(tmp_path, easy.root, quiet=True).rows
    assert (len(trainers), result.head_only, card.host_reads > 0) == (runs, head_only, True)
    assert [row.label for row in on_the_card] == [row.label for row in on_the_cpu]
    assert [row.confidence for row in on_the_card] == pytest.approx([row.confidence for row in on_the_cpu], abs=1e-3)
