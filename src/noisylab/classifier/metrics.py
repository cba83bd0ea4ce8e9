"""Accuracy, recall and precision from labels and predictions, with 95 % intervals. All are shares from 0 to 1."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

Interval = tuple[float, float]
_Z = 1.96


@dataclass(frozen=True)
class Metrics:
    images: int
    """The number of images that were scored."""
    accuracy: float
    """The share of the images that the model gets right."""
    accuracy_interval: Interval
    """The 95 % confidence interval of the accuracy."""
    balanced_accuracy: float
    """The mean of the classes' recalls."""
    balanced_accuracy_interval: Interval
    """The 95 % confidence interval of the balanced accuracy."""
    recall: dict[str, float]
    """For each class that has images, the share of them that the model gives this class."""
    recall_interval: dict[str, Interval]
    """The 95 % confidence interval of each recall."""
    precision: dict[str, float]
    """The share of right answers among the predictions of a class. It is 0 for a class that is never predicted."""
    support: dict[str, int]
    """The number of images of each class."""


def compute_metrics(classes: Sequence[str], labels: np.ndarray, predicted: np.ndarray, groups: np.ndarray) -> Metrics:
    """`labels` and `predicted` are positions in `classes`. Images that share a number in `groups` count as one in the
    intervals, since duplicates or shots of one object are no independent evidence.
    """
    hits = labels == predicted
    members = {classes[number]: labels == number for number in np.unique(labels)}
    recall = {name: float(hits[own].mean()) for name, own in members.items()}
    intervals = {name: _wilson_interval(hits[own], groups[own]) for name, own in members.items()}
    balanced = float(np.mean(list(recall.values())))
    # The classes' distances to their own limits add in squares (the method of variance estimates recovery).
    distances = np.array([np.subtract(intervals[name], recall[name]) for name in recall])
    # That is too narrow on one side where many classes are small, and there the normal approximation holds.
    variance = sum(hits[own].var() / max(effective_size(groups[own]) - 1, 1) for own in members.values())
    below, above = np.linalg.norm(distances, axis=0).clip(_Z * variance**0.5) / len(recall)
    right, answers = (np.bincount(predicted, weights, len(classes)) for weights in (hits, None))
    return Metrics(
        images=len(labels),
        accuracy=float(hits.mean()),
        accuracy_interval=_wilson_interval(hits, groups),
        balanced_accuracy=balanced,
        balanced_accuracy_interval=(max(0.0, balanced - float(below)), min(1.0, balanced + float(above))),
        recall=recall,
        recall_interval=intervals,
        precision={classes[one]: float(right[one] / (answers[one] or 1)) for one in np.union1d(labels, predicted)},
        support={name: int(own.sum()) for name, own in members.items()},
    )


def effective_size(groups: np.ndarray) -> float:
    """How many independent images these are worth, if those of one group all fare alike (Kish's formula)."""
    return len(groups) ** 2 / float(np.square(np.bincount(groups)).sum())


def _wilson_interval(hits: np.ndarray, groups: np.ndarray) -> Interval:
    share, count = float(hits.mean()), effective_size(groups)
    centre = (share * count + _Z**2 / 2) / (count + _Z**2)
    margin = _Z * (count * share * (1 - share) + _Z**2 / 4) ** 0.5 / (count + _Z**2)
    return max(0.0, min(share, centre - margin)), min(1.0, max(share, centre + margin))


def paired_difference(hits: np.ndarray, other_hits: np.ndarray, groups: np.ndarray) -> dict[str, float]:
    """The difference between two models' accuracies on the same images, in points, with its `low` and `high` limits.

    The interval is Agresti and Min's, which stays sound when the models seldom disagree.
    """
    worth = effective_size(groups) / len(hits)
    wins, losses = worth * int((hits & ~other_hits).sum()), worth * int((~hits & other_hits).sum())
    count = worth * len(hits) + 2
    centre = (wins - losses) / count
    margin = _Z * (wins + losses + 1 - count * centre**2) ** 0.5 / count
    shares = {
        "points": (wins - losses) / (count - 2),
        "low": max(-1, centre - margin),
        "high": min(1, centre + margin),
    }
    return {name: 100 * share for name, share in shares.items()}
