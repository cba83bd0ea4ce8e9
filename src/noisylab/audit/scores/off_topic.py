"""Finds the images that show something other than the folder's subject.

An image's familiarity is its similarity to a far neighbour within a class. Off-topic images resemble each other, but
they are few in any one class, so they cannot vouch for each other. The familiarity is compared with what is usual in
that class, since hats are more varied than shirts. An image must also have lost much of that level: where all images
look alike, the rarest defects stand far out, and they are the images that a model needs most.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit
from scipy.stats import binom

from noisylab.audit.scores.prevalence import FEWEST_SHARING, class_medians
from noisylab.features.embedding import spread_sample
from noisylab.features.neighbours import chunks
from noisylab.features.ood_score import FARTHEST, outlier_limit, sample_rows

SUSPECT, FAR = 0.65, 0.45
"""Shares of the class's usual familiarity. An image below the first is flagged, unless its nearest neighbours share
its label. Below the second it is flagged even then, and otherwise it is nearly certain to be off topic."""
_CLEAR_DOUBT = 0.99
_MEMBERS, _DEPTH = 1000, 0.3
"""How many images stand for a class, and the far neighbour's rank as a share of them. It is at most `FARTHEST`."""
_NEIGHBOURS, _SIGNIFICANCE = 5, 0.1
_RECTIFIED = 0.2
"""The share of a vector's squared length that lies in its mean. It is near 0 if the values have both signs."""
Directions = Callable[[np.ndarray], np.ndarray]
"""Gives the vectors of length one for some row numbers, so that they need not all be in memory."""


class OffTopic(NamedTuple):
    doubt: np.ndarray
    """From 0 to 1. An image is flagged above one half."""
    clear: np.ndarray
    """Which images are so far from their class that a mistake is unlikely."""


def score_off_topic(directions: Directions, given: np.ndarray, alternative: np.ndarray) -> OffTopic:
    """Judge each image by its `given` class and its likeliest `alternative`, since its label may be wrong.

    The images of a class with fewer than three are not judged. The rows must be in no meaningful order.
    """
    candidates = np.stack([given, alternative], 1)
    familiarity = _familiarity(directions, candidates)
    if not (judged := np.isfinite(familiarity[:, 0])).any():
        return OffTopic(np.zeros(len(given)), judged)
    usual = max(float(np.median(familiarity[judged].max(1))), 1e-6)
    levels = np.full(candidates.max() + 1, usual)
    levels[given] = class_medians(familiarity[:, 0], given).clip(1e-6, usual)
    share = np.where(judged, (familiarity / levels[candidates]).max(1), 1)

    sampled = sample_rows(given)
    sample = directions(sampled)
    # Features that come from a ReLU, as a ResNet's do, make even unrelated images similar, so only the spread counts.
    has_zero = np.square(sample.sum(1)).mean() / sample.shape[1] < _RECTIFIED
    outlying = outlier_limit(usual * share[judged]) / usual
    limit = np.full(len(given), min(outlying, SUSPECT if has_zero else 0.99))
    supported = np.zeros(len(given), bool)
    for rows in filter(len, chunks(np.flatnonzero(share < limit), len(sample) + sample.shape[1])):
        similarity = np.where(rows[:, None] == sampled, -np.inf, directions(rows) @ sample.T)
        supported[rows] = _neighbours_agree(similarity, given[rows], given[sampled])
    limit[supported] = min(outlying, FAR)
    doubt = expit(20 * (limit - share) / (1 - limit))
    return OffTopic(doubt, has_zero & ~supported & (share < FAR) & (doubt > _CLEAR_DOUBT))


def _familiarity(directions: Directions, candidates: np.ndarray) -> np.ndarray:
    """(N, 2) each image's familiarity in its two candidate classes. It is -inf where a class is too small."""
    found, flat = np.full(candidates.size, -np.inf), candidates.ravel()
    for entries in np.split(np.argsort(flat, kind="stable"), np.cumsum(np.bincount(flat))[:-1]):
        if len(members := entries[entries % 2 == 0] // 2) < FEWEST_SHARING:
            continue
        members = members[spread_sample(len(members), _MEMBERS)]
        vectors, rank = directions(members), min(FARTHEST, int(_DEPTH * (len(members) - 1)))
        for some in chunks(entries, len(members) + vectors.shape[1]):
            distance = np.where(some[:, None] // 2 == members, np.inf, -directions(some // 2) @ vectors.T)
            found[some] = -np.partition(distance, rank, axis=1)[:, rank]
    return found.reshape(candidates.shape)


def _neighbours_agree(similarity: np.ndarray, labels: np.ndarray, sample_labels: np.ndarray) -> np.ndarray:
    """Whether more of each image's nearest neighbours share its label than chance explains, as boots do among shoes."""
    nearest = np.argpartition(-similarity, _NEIGHBOURS, axis=1)[:, :_NEIGHBOURS]
    agreeing = (sample_labels[nearest] == labels[:, None]).sum(1)
    return binom.sf(agreeing - 1, _NEIGHBOURS, np.bincount(sample_labels)[labels] / len(sample_labels)) < _SIGNIFICANCE
