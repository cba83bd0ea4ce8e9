import numpy as np
import pytest
from scipy import stats

from noisylab.results.statistics.intervals import Estimate, beats_all, estimate, paired_difference


def test_mean_and_sample_deviation():
    assert estimate([1, 2, 6]) == Estimate(3, pytest.approx(7**0.5), 3)
    assert estimate([4]) == Estimate(4, None, 1)
    assert estimate([]) is None


def test_runs_pair_by_seed_and_agree_with_scipy():
    difference = paired_difference({2: 74, 0: 61, 1: 72, 9: 0}, {0: 60, 1: 70, 2: 70, 5: 0})
    assert difference.count == 3
    assert difference.interval == pytest.approx(stats.ttest_rel([61, 72, 74], [60, 70, 70]).confidence_interval())


def test_no_interval_without_a_spread():
    assert paired_difference({0: 2}, {0: 1}).interval is None
    assert paired_difference({0: 70.3, 1: 60.2}, {0: 70.2, 1: 60.1}).interval is None


def test_a_steady_lead_counts_though_the_seeds_differ_widely():
    ahead, behind = {0: 51.0, 1: 71.1, 2: 90.9}, {0: 50, 1: 70, 2: 90}
    assert beats_all(ahead, [behind])
    assert beats_all(behind, [ahead], higher_is_better=False)
    assert not beats_all(ahead, [behind, {0: 49, 1: 73, 2: 88}])
    assert not beats_all(ahead, [])


def test_equal_methods_get_a_winner_one_time_in_twenty():
    trials = [
        [dict(enumerate(seeds)) for seeds in trial] for trial in np.random.default_rng(0).normal(size=(2000, 2, 3))
    ]
    assert np.mean([beats_all(a, [b]) or beats_all(b, [a]) for a, b in trials]) == pytest.approx(0.05, abs=0.015)
