"""Joining classifiers into one, with the weights that make the held-out labels likeliest.

N counts labelled rows and C classes. The likelihood allows for labels that were flipped at random.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import minimize, minimize_scalar
from scipy.special import softmax

from noisylab.audit.scores.label_noise.ensemble import Ensemble, Members
from noisylab.audit.scores.label_noise.margins import HARDER, least_sharpness
from noisylab.features.embedding import FITTED_ON
from noisylab.features.neighbours import chunks
from noisylab.utils.streams import Stream, generator

FOLDS = 5
LEAST_GAIN = 1.0
"""Self-training must raise the log-likelihood by more than this, since more weights gain a little by luck."""
COMPRESSION = 1.5
"""A regression's score is like a probability, and a logit is like its logarithm. So scores pass through
asinh(COMPRESSION × score / deviation), which is linear near 0 and logarithmic far from it."""
EVENNESS = 20.0
"""The most that `Prior.evenness` grows where the gaps between the classes overrule the likelihood."""
_FITTED_SCORES = 1_000_000


class Prior(NamedTuple):
    least_rate: float
    evenness: float
    """The strength of a Dirichlet prior towards equal weights, so that luck does not silence a member."""
    offset_deviation: float = 1.0
    """The prior deviation of a class's own offset to its logit."""
    free_rate: float | None = None
    """The flip rate that the likelihood chose before `least_rate` overruled it."""


_OPEN = Prior(0.002, 1.5)
_NO_OWN_OFFSETS = 0.02


class Stack(NamedTuple):
    """A row's logits are `likeness(members(rows)) + offsets`."""

    weights: np.ndarray
    scales: np.ndarray | None
    """Each member's factor inside the asinh, or None if scores are used as they are."""
    offsets: np.ndarray
    rate: float
    prior: Prior
    log_likelihood: float
    least_sharpness: tuple[float, float]
    """The lowest factor on the logits that the gaps between the classes allow: a cautious value, and the usual one."""

    def likeness(self, scores: np.ndarray) -> np.ndarray:
        """(rows, C) from the members' (members, rows, C) scores."""
        return np.tensordot(self.weights, _compressed(scores, self.scales), 1)


@dataclass(frozen=True)
class Classifier:
    members: Members
    stack: Stack

    def likeness(self, total: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The first `total` rows in parts, each with its (rows, C) likeness to the classes."""
        for rows in chunks(np.arange(total), max(1024, len(self.stack.weights) * len(self.stack.offsets))):
            yield rows, self.stack.likeness(self.members(rows))


def stacked(
    members: Members,
    given: np.ndarray,
    are_logits: bool = False,
    prior: Prior | None = None,
    sizes: np.ndarray | None = None,
) -> Classifier:
    """`members` takes row numbers, and `given` holds each row's label.

    By default the `prior` follows from the gaps between the classes, and the classes' `sizes` from the labels.
    """
    sizes = np.bincount(given) if sizes is None else sizes
    sample = generator(0, Stream.AUDIT).permutation(len(given))[: np.clip(_FITTED_SCORES // len(sizes), 200, FITTED_ON)]
    sample.sort()
    scores = members(sample)
    scales = 1 / (scores.std((1, 2)) + 1e-12)
    # With two classes, a curve that flattens looks just like flipped labels, and would hide them.
    inner = None if are_logits or len(sizes) == 2 else COMPRESSION * scales
    scores = _compressed(scores, inner)
    scales = 1 / (scores.std((1, 2)) + 1e-12)
    scores, given = scores * scales[:, None, None], given[sample]

    def fitted(prior: Prior) -> tuple[Stack, np.ndarray]:
        weights, offsets, rate, log_likelihood = _fit(scores, given, sizes, prior)
        logits = np.tensordot(weights, scores, 1) + offsets
        least = least_sharpness(logits, given, prior.free_rate or rate)
        return Stack(weights * scales, inner, offsets, rate, prior, log_likelihood, least), logits

    stack, logits = fitted(prior or _OPEN)
    if prior is None and (least := stack.least_sharpness[1]) > 1:
        # So soft a fit has taken wrong labels for right ones, and favours the members that repeat them.
        rate = _flip_rate(softmax(least * logits, axis=1)[np.arange(len(given)), given], len(sizes))
        stack, _ = fitted(Prior(rate, _OPEN.evenness + EVENNESS * min(least - 1, 1), free_rate=stack.rate))
    return Classifier(members, stack)


def self_trained(
    teacher: Classifier, ensemble: Ensemble, images: np.ndarray, given: np.ndarray, labels: sparse.csr_array
) -> Classifier:
    """The teacher joined by students that learn from its corrected labels, if that makes held-out labels likelier.

    Otherwise it returns the teacher. Where the gaps between the classes overrule the likelihood, the students replace
    the teacher unless they predict fewer held-out labels.

    `labels` is (N, C), with each row's share of the votes for each class. A student speaks for one fold of the images,
    and its teacher has not seen that fold's labels. If it had, a label would come back to its own image through the
    corrections of its neighbours, and the likelihood would always rise.
    """
    fold, students, sizes = images % FOLDS, [], np.ones(labels.shape[1])
    for number in range(FOLDS):
        blind = Classifier(ensemble.fit(images, sparse.csr_array(labels * (fold != number)[:, None])), teacher.stack)
        corrected = _corrected(blind, given)
        students.append(ensemble.fit(images, corrected))
        sizes += corrected.sum(0) / FOLDS

    def taught(rows: np.ndarray) -> np.ndarray:
        scores = np.empty((len(teacher.stack.weights), len(rows), len(sizes)), np.float32)
        for number, student in enumerate(students):
            scores[:, fold[rows] == number] = student(rows[fold[rows] == number])
        return scores

    prior = teacher.stack.prior
    if teacher.stack.least_sharpness[1] > 1:
        # The annotators err on look-alikes, and the likelihood rewards the members and offsets that copy their habits.
        alone = stacked(taught, given, prior=prior._replace(offset_deviation=_NO_OWN_OFFSETS), sizes=sizes)
        if _agrees_as_often(alone, teacher, given):
            return alone
    both = stacked(lambda rows: np.concatenate([teacher.members(rows), taught(rows)]), given, prior=prior)
    return both if both.stack.log_likelihood > teacher.stack.log_likelihood + LEAST_GAIN else teacher


def _agrees_as_often(student: Classifier, teacher: Classifier, given: np.ndarray) -> bool:
    """Whether the student predicts as many held-out labels as the teacher, within two deviations of a sign test."""
    ours, theirs = (
        np.concatenate([(part + one.stack.offsets).argmax(1) for _, part in one.likeness(len(given))]) == given
        for one in (student, teacher)
    )
    return bool(theirs.sum() - ours.sum() <= 2 * np.sqrt((ours != theirs).sum()))


def _corrected(classifier: Classifier, given: np.ndarray) -> sparse.csr_array:
    """The (N, C) posterior of the true class, without its smallest entries."""
    stack, parts = classifier.stack, []
    least = max(1, stack.least_sharpness[1])
    for rows, likeness in classifier.likeness(len(given)):
        logits = least * min(least, HARDER) * (likeness + stack.offsets)
        logits[np.arange(len(rows)), given[rows]] += np.log((1 - stack.rate) / stack.rate * (len(stack.offsets) - 1))
        posterior = softmax(logits, axis=1)
        parts.append(sparse.csr_array(posterior * (posterior > 0.02)))
    return sparse.vstack(parts, format="csr")


def _flip_rate(chances: np.ndarray, classes: int) -> float:
    """The likeliest rate of random flips, from the chance that each image is of its label's class."""

    def cost(rate: float) -> float:
        return -np.log((1 - rate) * chances + rate * (1 - chances) / (classes - 1)).sum()

    return minimize_scalar(cost, bounds=(_OPEN.least_rate, 0.9 * (1 - 1 / classes)), method="bounded").x


def _compressed(scores: np.ndarray, scales: np.ndarray | None) -> np.ndarray:
    if scales is None:
        return scores
    scores = np.arcsinh(scores * scales[:, None, None])
    return scores - scores.mean(2, keepdims=True)


def _fit(
    scores: np.ndarray, given: np.ndarray, sizes: np.ndarray, prior: Prior
) -> tuple[np.ndarray, np.ndarray, float, float]:
    """The members' weights, the classes' offsets, the flip rate, and the log-likelihood less the priors' penalty."""
    members, total, classes = scores.shape
    flat, rows = np.ascontiguousarray(scores.mT).reshape(members, -1), np.arange(total)
    log_sizes = np.log(sizes) - np.log(sizes).mean()
    even = prior.evenness / members

    def unpacked(values: np.ndarray) -> tuple[np.ndarray, float, float, np.ndarray]:
        return np.exp(values[:members]), values[members] / 10, values[members + 1], values[members + 2 :]

    def offsets(size_weight: float, own: np.ndarray) -> np.ndarray:
        return (size_weight * log_sizes + prior.offset_deviation * own).astype(np.float32)

    def cost(values: np.ndarray) -> tuple[float, np.ndarray]:
        weights, rate, size_weight, own = unpacked(values)
        logits = (weights.astype(np.float32) @ flat).reshape(classes, total)
        chances = softmax(logits + offsets(size_weight, own)[:, None], axis=0)
        right, flip = chances[given, rows].astype(float), rate / (classes - 1)
        likelihood = (1 - rate) * right + flip * (1 - right)
        pull = ((1 - rate - flip) * right / likelihood).astype(np.float32)
        slopes = chances * pull
        slopes[given, rows] -= pull
        by_class, share = slopes.sum(1), members * weights / weights.sum()
        penalty = (own @ own + (size_weight - 1) ** 2 + (weights.sum() / 20) ** 2) / 2
        return penalty - even * np.log(share).sum() - np.log(likelihood).sum(), np.r_[
            (flat @ slopes.ravel() + weights.sum() / 20**2) * weights - even * (1 - share),
            ((right - (1 - right) / (classes - 1)) / likelihood).sum() / 10,
            by_class @ log_sizes + size_weight - 1,
            by_class * prior.offset_deviation + own,
        ]

    start = np.r_[np.full(members, np.log(2 / members)), 1, 1, np.zeros(classes)]
    bounds = [(-7, 4)] * members + [(10 * prior.least_rate, 9 * (1 - 1 / classes))] + [(None, None)] * (1 + classes)
    best = minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": 50, "ftol": 1e-6})
    weights, rate, size_weight, own = unpacked(best.x)
    return weights.astype(np.float32), offsets(size_weight, own), rate, -float(best.fun)
