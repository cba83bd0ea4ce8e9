"""The metrics of `evaluate` and `train`, and their intervals."""

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import metrics as reference

from noisylab.classifier.metrics import compute_metrics, paired_difference


@pytest.mark.filterwarnings("ignore:y_pred contains classes")
@pytest.mark.parametrize("seed", range(5))
def test_the_metrics_are_scikit_learns(seed):
    """The class 'a' is never predicted, 'e' has no image, and 'f' is neither."""
    rng, names = np.random.default_rng(seed), np.array(list("abcdef"))
    labels, predicted = rng.integers(0, 4, 60), rng.integers(1, 5, 60)
    found = compute_metrics(names.tolist(), labels, predicted, np.arange(60))
    precision, recall, _, support = reference.precision_recall_fscore_support(labels, predicted, zero_division=0)
    assert found.balanced_accuracy == pytest.approx(reference.balanced_accuracy_score(labels, predicted))
    assert found.precision == pytest.approx(dict(zip("abcde", precision, strict=True)))
    assert found.recall == pytest.approx(dict(zip("abcd", recall, strict=False)))
    assert found.support == dict(zip("abcd", support, strict=False))
    wilson = binomtest(int((labels == predicted).sum()), 60).proportion_ci(method="wilson")
    assert found.accuracy_interval == pytest.approx(wilson, abs=1e-4)


@pytest.mark.parametrize(
    ("sizes", "recalls"),
    [((150, 48, 17, 12), (0.9, 0.4, 0.6, 0.3)), ((300, 300, 6), (0.99, 0.99, 0.5)), ((5,) * 30, (0.8,) * 30)],
    ids=["long tail", "one rare class", "many small classes"],
)
def test_the_interval_of_the_balanced_accuracy_holds_the_truth(sizes, recalls):
    rng, labels, held = np.random.default_rng(0), np.repeat(range(len(sizes)), sizes), []
    for _ in range(300):
        predicted = np.where(rng.random(len(labels)) < np.array(recalls)[labels], labels, (labels + 1) % len(sizes))
        found = compute_metrics(list(map(str, range(len(sizes)))), labels, predicted, np.arange(len(labels)))
        held.append(found.balanced_accuracy_interval[0] <= np.mean(recalls) <= found.balanced_accuracy_interval[1])
    assert 0.92 < np.mean(held) < 0.995


def test_the_interval_of_a_difference_holds_the_truth_19_times_in_20():
    outcomes = np.random.default_rng(0).choice(3, (2000, 130), p=[0.05, 0.02, 0.93])
    gains = [paired_difference(row != 1, row != 0, np.arange(130)) for row in outcomes]
    assert 0.94 < np.mean([gain["low"] <= 3 <= gain["high"] for gain in gains]) < 0.98
    same = paired_difference(*[np.ones(130, bool)] * 2, np.arange(130))
    assert same["low"] < same["points"] == 0 < same["high"]


def test_duplicates_narrow_no_interval():
    hits, other, rows = np.arange(20) > 0, np.arange(20) > 3, np.arange(20).repeat(30)
    assert paired_difference(hits[rows], other[rows], rows) == pytest.approx(
        paired_difference(hits, other, np.arange(20))
    )
    once, repeated = (compute_metrics("ab", some % 2, other[some].astype(int), some) for some in (np.arange(20), rows))
    assert repeated.accuracy_interval == pytest.approx(once.accuracy_interval)
    assert repeated.balanced_accuracy_interval == pytest.approx(once.balanced_accuracy_interval)
