"""The statistics that `train` draws from noisy validation labels."""

import numpy as np
import pytest
from scipy.special import softmax

from noisylab.audit.train.comparison import paired_difference
from noisylab.classifier.calibration import fit_temperature


@pytest.mark.parametrize("rate", [0, 0.15, 0.4])
@pytest.mark.parametrize("temperature", [0.4, 2.5])
def test_the_temperature_is_that_of_the_true_classes(temperature, rate):
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 4, (6000, 6))
    true = (logits + rng.gumbel(size=logits.shape)).argmax(1)
    given = np.where(rng.random(6000) < rate, (true + rng.integers(1, 6, 6000)) % 6, true)
    assert fit_temperature(softmax(temperature * logits, axis=1), given, 1) == pytest.approx(temperature, rel=0.1)


def test_a_few_right_predictions_do_not_make_a_model_certain():
    assert 0.8 < fit_temperature(np.array([[0.8, 0.2]] * 5), np.zeros(5, int), 1) < 1


def test_the_interval_of_a_difference_holds_the_truth_19_times_in_20():
    outcomes = np.random.default_rng(0).choice(3, (2000, 130), p=[0.05, 0.02, 0.93])
    gains = [paired_difference(row != 1, row != 0, np.arange(130)) for row in outcomes]
    assert 0.94 < np.mean([gain["low"] <= 3 <= gain["high"] for gain in gains]) < 0.98
    same = paired_difference(*[np.ones(130, bool)] * 2, np.arange(130))
    assert same["low"] < same["points"] == 0 < same["high"]


def test_copies_do_not_narrow_the_interval():
    hits, other, rows = np.arange(20) > 0, np.arange(20) > 3, np.arange(20).repeat(30)
    assert paired_difference(hits[rows], other[rows], rows) == pytest.approx(
        paired_difference(hits, other, np.arange(20))
    )
