"""The difference between two models' accuracies on the same images."""

import numpy as np
import pytest

from noisylab.audit.train.training import paired_difference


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
