"""What the contract and the loop do with a method that is wrongly written."""

import pytest
import torch
from toy import METHODS, trainer_for

from noisylab.errors import NoisylabError
from noisylab.methods.contract import Stage
from noisylab.settings import Settings, added
from noisylab.testing import check_method

CE = METHODS["ce"]


def test_library_methods_keep_the_citations_that_they_share():
    assert all(method.citation for method in METHODS.values())
    assert METHODS["t_for"].citation == METHODS["ccr"].citation
    assert METHODS["m_dyr"].citation == METHODS["dyr"].citation


def test_a_named_class_keeps_the_label_and_citation_that_are_its_own():
    class Family(CE):
        citation = "Ours"

    class Member(Family):
        name, label = "member", "Member"

    class Variant(Member):
        name = "variant"

    assert [(cls.label, cls.citation) for cls in (Member, Variant)] == [("Member", "Ours"), ("variant", "Ours")]


def predicting(change):
    class Predicting(CE):
        def predict(self, images):
            return change(super().predict(images))

    return Predicting


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (torch.log, "must give probabilities, and gives the value -"),
        (lambda rows: 2 * rows, "a row that sums to 2"),
        (lambda rows: torch.stack([rows, 0.9 * rows]), "a row that sums to 0.9"),
        (lambda rows: rows.argmax(1), r"the shape \(16,\)"),
        (lambda rows: rows[:, :3].softmax(1), r"the shape \(16, 3\)"),
    ],
)
def test_predictions_that_are_not_probabilities_are_an_error(change, message):
    trainer = trainer_for(predicting(change))
    with pytest.raises(NoisylabError, match=message):
        trainer.run()
    assert trainer.progress.history == []
    with pytest.raises(AssertionError, match=message):
        check_method(predicting(change))


def test_rounded_probabilities_pass():
    (trainer := trainer_for(predicting(lambda rows: rows.bfloat16().float()), epochs=1)).run()
    assert trainer.results()[0]["status"] == "done"


@pytest.mark.parametrize(
    ("change", "epochs"),
    [
        (lambda rows: rows * torch.nan, 0),
        (lambda rows: rows * torch.inf, 0),
        (lambda rows: rows * torch.nan if len(rows) == 48 else rows, 1),  # only when all training samples are scored
    ],
)
def test_predictions_that_are_not_finite_end_the_run_as_diverged(change, epochs):
    (trainer := trainer_for(predicting(change), epochs=1)).run()
    summary, scores = trainer.results()
    assert (summary["status"], summary["epochs"], summary["test"], scores) == ("diverged", epochs, {}, {})
    assert summary["warnings"] == ["diverged in epoch 1: the predictions are not finite"]


@pytest.mark.parametrize("stages", [[], [Stage("a", 2, scored=False)], [Stage("a", 2, scored=False), Stage("b", 0)]])
def test_a_method_with_no_scored_epoch_is_refused_before_training(stages):
    class Unscored(CE):
        def stages(self):
            return stages

    with pytest.raises(NoisylabError, match=r"Unscored\.stages must return at least one scored stage"):
        trainer_for(Unscored)


class Dividing(CE):
    class Settings(CE.Settings):
        weight: float = 1

    @classmethod
    def resolve(cls, settings, classes):
        return settings.model_copy(update={"weight": settings.weight / classes})


class Silent(CE):
    @classmethod
    def resolve(cls, settings, classes):
        pass


class Plain(CE):
    class Settings:
        weight: float = 1


@pytest.mark.parametrize(
    ("method", "message"),
    [(Dividing, "weight goes from 0.25 to 0.0625"), (Silent, "must return settings"), (Plain, "Settings must extend")],
)
def test_check_method_explains_faulty_settings(method, message):
    with pytest.raises(AssertionError, match=message):
        check_method(method)


@pytest.mark.parametrize(("kind", "before"), [(tuple[float, ...], (0.5, 1)), (tuple[tuple[int], ...], ((1,),))])
def test_an_added_setting_stays_out_of_the_key_whatever_its_type(kind, before):
    class After(Settings):
        steps: kind = added((), as_before=before)

    assert (After(steps=before).keyed(), After().keyed()) == ({}, {"steps": []})
    assert After.from_keyed({}) == After(steps=before)
