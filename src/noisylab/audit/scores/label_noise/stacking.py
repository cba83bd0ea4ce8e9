"""Joining classifiers into one, with the weights that make the held-out labels likeliest.

N counts labelled rows and C classes. The likelihood allows for labels that were flipped at random.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import softmax

from noisylab.audit.scores.label_noise.ensemble import Ensemble, Members
from noisylab.audit.scores.label_noise.margins import HARDER
from noisylab.features.embedding import FITTED_ON
from noisylab.features.neighbours import chunks
from noisylab.utils.streams import Stream, generator

FOLDS = 5
LEAST_GAIN = 1.0
"""Self-training must raise the log-likelihood by more than this, since more weights gain a little by luck."""
COMPRESSION = 1.5
"""A regression's score is like a probability, and a logit is like its logarithm. So scores pass through
asinh(COMPRESSION × score / deviation), which is linear near 0 and logarithmic far from it."""
EVENNESS = 1.5
"""The strength of a Dirichlet prior towards equal weights, so that luck does not silence a member."""
_LEAST_RATE = 0.002
_FITTED_SCORES = 1_000_000


class Stack(NamedTuple):
    members: Members
    weights: np.ndarray
    scales: np.ndarray | None
    """Each member's factor inside the asinh, or None if scores are used as they are."""
    offsets: np.ndarray
    rate: float
    log_likelihood: float
    sample: np.ndarray
    """The rows on which the weights were fitted."""
    sampled: np.ndarray
    """Their logits."""

    def logits(self, rows: np.ndarray) -> np.ndarray:
        """(rows, C)."""
        return np.tensordot(self.weights, _compressed(self.members(rows), self.scales), 1) + self.offsets


def stacked(members: Members, given: np.ndarray, are_logits: bool = False) -> Stack:
    """`members` takes row numbers, and `given` holds each row's label."""
    sizes = np.bincount(given)
    sample = generator(0, Stream.AUDIT).permutation(len(given))[: np.clip(_FITTED_SCORES // len(sizes), 200, FITTED_ON)]
    sample.sort()
    scores = members(sample)
    scales = 1 / (scores.std((1, 2)) + 1e-12)
    # With two classes, a curve that flattens looks just like flipped labels, and would hide them.
    inner = None if are_logits or len(sizes) == 2 else COMPRESSION * scales
    scores = _compressed(scores, inner)
    scales = 1 / (scores.std((1, 2)) + 1e-12)
    scores *= scales[:, None, None]
    weights, offsets, rate, log_likelihood = _fit(scores, given[sample], sizes)
    sampled = np.tensordot(weights, scores, 1) + offsets
    return Stack(members, weights * scales, inner, offsets, rate, log_likelihood, sample, sampled)


def self_trained(
    teacher: Stack, ensemble: Ensemble, images: np.ndarray, given: np.ndarray, labels: sparse.csr_array, least: float
) -> Stack:
    """The teacher joined by students that learn from its corrected labels, if that makes held-out labels likelier.

    Otherwise it returns the teacher. `least` is the lower limit on the teacher's sharpness.

    `labels` is (N, C), with each row's share of the votes for each class. A student speaks for one fold of the images,
    and its teacher has not seen that fold's labels. If it had, a label would come back to its own image through the
    corrections of its neighbours, and the likelihood would always rise.
    """
    fold, students = images % FOLDS, []
    for number in range(FOLDS):
        blind = teacher._replace(members=ensemble.fit(images, sparse.csr_array(labels * (fold != number)[:, None])))
        students.append(ensemble.fit(images, _corrected(blind, given, max(1, least))))

    def members(rows: np.ndarray) -> np.ndarray:
        scores = np.empty((len(teacher.weights), len(rows), len(teacher.offsets)), np.float32)
        for number, student in enumerate(students):
            scores[:, fold[rows] == number] = student(rows[fold[rows] == number])
        return np.concatenate([teacher.members(rows), scores])

    both = stacked(members, given)
    return both if both.log_likelihood > teacher.log_likelihood + LEAST_GAIN else teacher


def in_parts(total: int, classes: int) -> list[np.ndarray]:
    """The numbers of `total` rows, in parts for which all members' scores fit in memory."""
    return chunks(np.arange(total), max(1024, 8 * classes))


def _corrected(stack: Stack, given: np.ndarray, least: float) -> sparse.csr_array:
    """The (N, C) posterior of the true class, without its smallest entries."""
    classes, parts = len(stack.offsets), []
    for rows in in_parts(len(given), classes):
        logits = least * min(least, HARDER) * stack.logits(rows)
        logits[np.arange(len(rows)), given[rows]] += np.log((1 - stack.rate) / stack.rate * (classes - 1))
        posterior = softmax(logits, axis=1)
        parts.append(sparse.csr_array(posterior * (posterior > 0.02)))
    return sparse.vstack(parts, format="csr")


def _compressed(scores: np.ndarray, scales: np.ndarray | None) -> np.ndarray:
    if scales is None:
        return scores
    scores = np.arcsinh(scores * scales[:, None, None])
    return scores - scores.mean(2, keepdims=True)


def _fit(scores: np.ndarray, given: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray, float, float]:
    """The members' weights, the classes' offsets, the flip rate, and the log-likelihood less the priors' penalty."""
    members, total, classes = scores.shape
    flat, rows = np.ascontiguousarray(scores.mT).reshape(members, -1), np.arange(total)
    log_sizes = np.log(sizes) - np.log(sizes).mean()
    even = EVENNESS / members

    def unpacked(values: np.ndarray) -> tuple[np.ndarray, float, float, np.ndarray]:
        return np.exp(values[:members]), values[members] / 10, values[members + 1], values[members + 2 :]

    def offsets(size_weight: float, own: np.ndarray) -> np.ndarray:
        return (size_weight * log_sizes + own).astype(np.float32)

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
            by_class + own,
        ]

    start = np.r_[np.full(members, np.log(2 / members)), 1, 1, np.zeros(classes)]
    bounds = [(-7, 4)] * members + [(10 * _LEAST_RATE, 9 * (1 - 1 / classes))] + [(None, None)] * (1 + classes)
    best = minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": 50, "ftol": 1e-6})
    weights, rate, size_weight, own = unpacked(best.x)
    return weights.astype(np.float32), offsets(size_weight, own), rate, -float(best.fun)
