"""Choosing among logistic regressions by labels that they have not seen, and calibrating the winner."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import softmax

from noisylab.audit.train.logistic import PLAIN, Head, Regression, Weights
from noisylab.features.embedding import spread_sample

FOLDS = 5
ENOUGH_HELD_OUT = 3000
"""Further folds are skipped once this many labels have been held out."""
STRENGTHS = (0.25, 1, 4, 16, 64)
"""`Head.c` times the number of features."""
RIDGES = (0.25, 1, 4)
MOST_HEADS = len(STRENGTHS) + 4
EVENNESS = 0.75
"""How far the class shares that a model expects are moved from those of its training set towards equal ones.

With the training set's shares, a rare class is hardly ever predicted. The last quarter of the way to equal shares adds
little balanced accuracy, and costs much accuracy.
"""
_LEAST_NOISE = 0.03
_MOST_SCORED = 10_000
_TIE = 0.005
"""Of heads whose losses are this close, the one with the stronger penalty wins, as it memorises fewer wrong labels."""


class Fold(NamedTuple):
    """Masks of the rows to learn from and of the rows to score."""

    learnt: np.ndarray
    scored: np.ndarray


class Trial(NamedTuple):
    """How a head does on held-out labels, once its logits are scaled and some of the labels are taken for wrong."""

    head: Head
    loss: float
    """The mean negative log-likelihood of the labels."""
    scale: float
    noise_rate: float
    logits: np.ndarray
    """For equally frequent classes, and not yet scaled."""


@dataclass(frozen=True)
class Choice:
    head: Head
    scale: float
    offsets: np.ndarray
    """The calibrated logits are `scale` times those for equally frequent classes, plus these."""
    losses: dict[Head, float]
    rows: np.ndarray
    """The rows that were held out."""
    chances: np.ndarray
    """The calibrated probabilities that the winner gave each of `rows`."""
    balanced_accuracy: float | None
    """An estimate for the true classes, which allows for wrong labels. None if nothing could be held out."""

    def adjusted(self, weights: Weights) -> Weights:
        even = weights.with_equal_shares()
        return Weights(self.scale * even.matrix, self.scale * even.bias + self.offsets, self.offsets)


def cross_validation(
    labels: np.ndarray, groups: np.ndarray, order: np.ndarray, learnt: np.ndarray, scored: np.ndarray
) -> list[Fold]:
    """Folds that divide no group, and each of which learns every class.

    `order` has the numbers of the `scored` rows. Their groups are dealt out in that order, one class after another.
    """
    rows = order[np.argsort(labels[order], kind="stable")]
    dealt = groups[rows[np.sort(np.unique(groups[rows], return_index=True)[1])]]
    of_group = np.full(groups.max() + 1, -1)
    of_group[dealt] = np.arange(len(dealt)) % FOLDS
    folds, count = list[Fold](), 0
    for fold in range(FOLDS):
        held = of_group[groups] == fold
        lacking = learnt & ~np.isin(labels, labels[learnt & ~held])
        held &= ~np.isin(groups, groups[lacking])
        if count < ENOUGH_HELD_OUT and (held & scored).any():
            folds.append(Fold(learnt & ~held, scored & held))
            count += int(folds[-1].scored.sum())
    return folds


def choose_head(
    regression: Regression, width: int, learnt: np.ndarray, folds: Sequence[Fold], done: Callable[[int], None]
) -> Choice:
    """The head under which the held-out labels are likeliest. `done` is told how many heads have been tried.

    Likelihood tells heads apart on far fewer labels than accuracy does. `width` is the number of features.
    """
    classes = regression.classes
    counts = np.bincount(regression.labels[learnt], minlength=classes)
    expected = np.log(EVENNESS / classes + (1 - EVENNESS) * counts / counts.sum())
    if not folds:
        return Choice(Head(STRENGTHS[-2] / width), 1, expected, {}, np.zeros(0, int), np.zeros((0, classes)), None)
    folds = [fold._replace(scored=_thinned(fold.scored)) for fold in folds]
    rows = np.concatenate([np.flatnonzero(fold.scored) for fold in folds])
    labels, trials = regression.labels[rows], list[Trial]()
    # The shares are those among the scored labels, smoothed for the classes that have few or none.
    shares = (np.bincount(labels, minlength=classes) + classes * counts / counts.sum()) / (len(labels) + classes)

    def best_with(heads: list[Head]) -> Trial:
        for head in heads:
            fits = ((regression.fit(head, fold.learnt).with_equal_shares(), fold.scored) for fold in folds)
            trials.append(_trial(head, np.vstack([regression.logits(*fit) for fit in fits]), labels, shares))
            done(len(trials))
        least = min(trial.loss for trial in trials)
        return min((one for one in trials if one.loss <= least + _TIE), key=lambda one: (one.head.c, one.loss))

    best = best_with([*(Head(strength / width) for strength in STRENGTHS), PLAIN])
    if best.noise_rate > _LEAST_NOISE:
        random = min(0.6, best.noise_rate * classes / (classes - 1))  # A random label may be the right one.
        best = best_with([Head(best.head.c * factor, round(float(random), 2)) for factor in (1, 4)])

    def ridge_trial(penalty: float) -> Trial:
        logits = np.vstack([regression.logits(regression.fit_ridge(penalty, one.learnt), one.scored) for one in folds])
        return _trial(best.head._replace(ridge=penalty), logits, labels, shares)

    # The two kinds of regression err on different images, so their sum is often better than either.
    ridge = min(map(ridge_trial, RIDGES), key=lambda trial: trial.loss)
    both = ridge.head._replace(ridge_weight=float(f"{ridge.scale / best.scale:.2g}"))
    trials.append(_trial(both, best.logits + both.ridge_weight * ridge.logits, labels, shares))
    best = min(best, trials[-1], key=lambda trial: trial.loss)
    truth = _joint(best.scale * best.logits, labels, shares, best.noise_rate)
    truth /= truth.sum(1, keepdims=True)
    logits = best.scale * best.logits + expected
    predicted = logits.argmax(1)
    right, present = truth[np.arange(len(rows)), predicted], np.unique(labels)
    recall = np.bincount(predicted, right, classes)[present] / truth.sum(0)[present]
    losses = {trial.head: trial.loss for trial in trials}
    temperature = _temperature(logits, (right.sum() + 0.5) / (len(rows) + 1))
    chances = softmax(logits / temperature, axis=1)
    return Choice(
        best.head, best.scale / temperature, expected / temperature, losses, rows, chances, float(recall.mean())
    )


def _thinned(mask: np.ndarray) -> np.ndarray:
    """At most `_MOST_SCORED` of the rows, which bounds the cost of calibrating where there are many classes."""
    rows = np.flatnonzero(mask)
    return np.isin(np.arange(len(mask)), rows[spread_sample(len(rows), _MOST_SCORED)])


def _joint(logits: np.ndarray, labels: np.ndarray, shares: np.ndarray, noise_rate: float) -> np.ndarray:
    """(N, K) the chance that an image is of each class and gets its label, if wrong labels are spread evenly."""
    stray = noise_rate / (len(shares) - 1)
    chances = softmax(logits + np.log(np.maximum(shares - stray, shares / 4)), axis=1)
    return chances * np.where(np.arange(len(shares)) == labels[:, None], 1 - noise_rate, stray)


def _trial(head: Head, logits: np.ndarray, labels: np.ndarray, shares: np.ndarray) -> Trial:
    logits = logits.astype(np.float64)

    def losses(values: np.ndarray) -> np.ndarray:
        log_scale, noise_rate = values
        return -np.log(_joint(np.exp(log_scale) * logits, labels, shares, noise_rate).sum(1))

    def cost(values: np.ndarray) -> float:
        return float(losses(values).sum() + values[0] ** 2 / 2) / len(labels)  # A few labels must not scale it far.

    most_noise = min(0.7, 0.9 * (1 - 1 / len(shares)))
    found = minimize(cost, (0, 0.05), bounds=((-3, 4), (1e-3, most_noise)))
    return Trial(head, float(losses(found.x).mean()), float(np.exp(found.x[0])), float(found.x[1]), logits)


def _temperature(logits: np.ndarray, accuracy: float) -> float:
    """The temperature at which the mean confidence equals this accuracy."""

    def gap(log_temperature: float) -> float:
        return float(softmax(logits / np.exp(log_temperature), axis=1).max(1).mean() - accuracy) ** 2

    return float(np.exp(minimize_scalar(gap, bounds=(-1.5, 1.5), method="bounded").x))
