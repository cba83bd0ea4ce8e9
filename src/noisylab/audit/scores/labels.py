"""The chance that each label is right. N counts images and C classes.

The ensemble says what an image looks like, and an estimated transition matrix says how often such an image gets this
label by mistake. Bayes' rule joins the two. The confidence filter then drops doubtful examples, and all is done again.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import minimize_scalar
from scipy.special import softmax

from noisylab.audit.scores.embedding import spread_sample
from noisylab.audit.scores.ensemble import Ensemble
from noisylab.methods.confidence import default_label_threshold

SUSPECT_BELOW = 0.75
"""A missed wrong label costs more than a second look at a right one, so the line lies above one half."""
FEWEST_EXAMPLES = 5
"""A class with fewer distinct images is not judged."""
CANDIDATES = 32
"""Only an image's likeliest classes are weighed, so that memory does not grow with N × C."""
PRIOR_IMAGES = 100
"""Each class's noise is drawn towards that of the whole folder, with the weight of this many images."""
_STEPS = 24


@dataclass(frozen=True)
class LabelScores:
    """One value for each row."""

    score: np.ndarray
    """The chance that the label is right; 1 where it is not judged."""
    alternative: np.ndarray
    """The likeliest other class; the label itself where it is not judged."""
    likeness: np.ndarray
    """To the nearest class, in deviations; NaN where the label is not judged."""
    judged: np.ndarray
    skill: float
    """How much better than chance the images predict their labels, from 0 to 1."""


class _Candidates(NamedTuple):
    """(rows, K). The first column is the given label."""

    classes: np.ndarray
    likeness: np.ndarray


def score_labels(vectors: np.ndarray, images: np.ndarray, labels: np.ndarray) -> LabelScores:
    """Row i gives the label `labels[i]` to the image `vectors[images[i]]`.

    Rows that share an image, as duplicates do, count once and never vouch for each other.
    """
    pairs, pair_of = np.unique(np.stack([images, labels], 1), axis=0, return_inverse=True)
    classes = np.flatnonzero(np.bincount(pairs[:, 1]) >= FEWEST_EXAMPLES)
    judged = np.isin(pairs[:, 1], classes) & (len(classes) > 1)
    score, alternative, likeness, skill = np.ones(len(pairs)), pairs[:, 1].copy(), np.full(len(pairs), np.nan), 0.0
    if judged.any():
        given = np.searchsorted(classes, pairs[judged, 1])
        candidates, posterior = _filter_and_score(Ensemble(vectors), len(vectors), pairs[judged, 0], given)
        score[judged] = posterior[:, 0]
        alternative[judged] = classes[candidates.classes[np.arange(len(given)), 1 + posterior[:, 1:].argmax(1)]]
        likeness[judged] = candidates.likeness.max(1)
        hits = candidates.likeness[:, 0] > candidates.likeness[:, 1:].max(1)
        recall = np.mean(np.bincount(given, hits) / np.bincount(given))
        skill = max(0.0, float(recall * len(classes) - 1) / (len(classes) - 1))
    return LabelScores(score[pair_of], alternative[pair_of], likeness[pair_of], judged[pair_of], skill)


def _filter_and_score(
    ensemble: Ensemble, count: int, images: np.ndarray, given: np.ndarray
) -> tuple[_Candidates, np.ndarray]:
    sizes = np.bincount(given)

    def judge(trusted: np.ndarray) -> _Candidates:
        ones = np.ones(trusted.sum(), np.float32)
        taught = sparse.csr_array((ones, (images[trusted], given[trusted])), shape=(count, len(sizes)))
        return _candidates(ensemble, taught, images, given)

    first = judge(np.ones(len(given), bool))
    _, sharpness = _explain(first, sizes)
    # Without the classes' sizes, which would count against every image of a rare class.
    trusted = softmax(sharpness * first.likeness, axis=1)[:, 0] > default_label_threshold(len(sizes))
    left = np.bincount(given, trusted)
    second = judge(trusted | (left < np.maximum(FEWEST_EXAMPLES, sizes / 4))[given])
    return second, _explain(second, sizes)[0]


def _candidates(ensemble: Ensemble, taught: sparse.csr_array, images: np.ndarray, given: np.ndarray) -> _Candidates:
    """`images` is sorted."""
    width = min(CANDIDATES, taught.shape[1])
    classes, likeness = np.empty((len(given), width), np.int32), np.empty((len(given), width), np.float32)
    squares = 0.0
    for chunk, values in ensemble.likeness(taught):
        rows = slice(*np.searchsorted(images, (chunk.start, chunk.stop)))
        values = values[images[rows] - chunk.start]
        others = -values
        others[np.arange(len(values)), given[rows]] = np.inf
        classes[rows, 0], classes[rows, 1:] = given[rows], np.argpartition(others, width - 2, axis=1)[:, : width - 1]
        likeness[rows] = np.take_along_axis(values, classes[rows], 1)
        squares += float(np.square(values).sum())
    return _Candidates(classes, likeness / np.float32(np.sqrt(squares / len(given) / taught.shape[1]) + 1e-6))


def _explain(candidates: _Candidates, sizes: np.ndarray) -> tuple[np.ndarray, float]:
    """Fit the transition matrix and the sharpness of the likeness by expectation-maximisation.

    Gives the (rows, K) posterior of the true class, and the sharpness. The matrix is held as P(true | given), and only
    for the pairs of classes that occur among the candidates.
    """
    classes, likeness = candidates
    given, shares = classes[:, 0], sizes / sizes.sum()
    _, cells = np.unique(given[:, None].astype(np.int64) * len(sizes) + classes, return_inverse=True)
    by_chance = (shares[classes] / (1 - shares[given, None])).astype(np.float32)
    room = (sizes[given, None] - 1 + PRIOR_IMAGES).astype(np.float32)
    sample = spread_sample(len(given))

    def prior(rate: float) -> np.ndarray:
        values = rate * by_chance
        values[:, 0] = 1 - rate
        return values

    matrix, true_sizes, sharpness = prior(0.2), sizes + 0.5, 1.0
    for step in range(_STEPS):
        if step % 4 == 0:
            sharpness = _fit_sharpness(likeness[sample], matrix[sample], true_sizes[classes[sample]])
        posterior = softmax(sharpness * likeness + np.log(matrix), axis=1)
        rate = (float((1 - posterior[:, 0]).sum()) + 0.5) / (len(given) + 1)
        # A row is left out of its own counts, or in a small class one doubt would confirm itself.
        counts = np.bincount(cells.ravel(), posterior.ravel()).astype(np.float32)[cells] - posterior
        matrix = (counts.clip(0) + PRIOR_IMAGES * prior(rate)) / room
        true_sizes = np.bincount(classes.ravel(), posterior.ravel(), len(sizes)) + 0.5
    return posterior, sharpness


def _fit_sharpness(likeness: np.ndarray, matrix: np.ndarray, true_sizes: np.ndarray) -> float:
    """The factor on the likeness under which the given labels are most probable."""
    below_best = (likeness - likeness.max(1, keepdims=True)).astype(np.float64)

    def surprise(log_sharpness: float) -> float:
        odds = np.exp(np.exp(log_sharpness) * below_best)
        return float(np.log((odds * true_sizes).sum(1) / (odds * matrix).sum(1)).mean())

    bounds = np.log([0.02, 10])
    return float(np.exp(minimize_scalar(surprise, bounds=bounds, method="bounded", options={"xatol": 0.01}).x))
