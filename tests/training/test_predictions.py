import pytest
import torch
from toy import trainer_for

from noisylab.training import evaluation
from noisylab.training.evaluation import KeptPredictions


@pytest.mark.parametrize(
    ("method", "options"),
    [("ce", {"ema": 0.9}), ("co_teaching", {}), ("confidence_lm", {"settings": {"ensemble": "dropout"}})],
)
def test_kept_predictions_are_those_that_gave_the_last_accuracy_and_outlive_a_crash(method, options, tmp_path):
    whole, again = (trainer_for(method, epochs=2, **options) for _ in range(2))
    whole.run(tmp_path / "checkpoint")
    kept = whole.predictions()
    hits = kept["predictions.test"] == kept["labels.test"]
    assert 100 * int(hits.sum()) / hits.numel() == whole.results()[0]["test"]["test"]["last"]
    again.run(tmp_path / "checkpoint")
    torch.testing.assert_close(again.predictions(), kept, rtol=0, atol=0)


def test_every_class_is_kept_for_the_first_test_set_and_for_others_within_the_limit(monkeypatch):
    monkeypatch.setattr(evaluation, "MAX_PROBABILITIES", 100)
    for counts, expected in (([50, 2], "a"), ([10, 10, 10], "ab")):
        kept = KeptPredictions()
        for name, count in zip("abc", counts, strict=False):
            kept.add(name, torch.full((1, count, 4), 0.25), torch.zeros(count, dtype=torch.int64))
        assert "".join(name[-1] for name in kept.tensors if name.startswith("log_probabilities")) == expected
        assert sum(name.startswith("confidences") for name in kept.tensors) == len(counts)
