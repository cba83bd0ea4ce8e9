"""Finds the images that show something other than the folder's subject.

An image's familiarity is its similarity to a far neighbour. It is compared with the usual familiarity of the image's
class, since hats among shirts are all unfamiliar. It must also have lost much of that level: where all images look
alike, the rarest defects stand far out, and they are the images that a model needs most.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit
from scipy.stats import binom

from noisylab.audit.scores.prevalence import class_medians
from noisylab.features.neighbours import chunks
from noisylab.features.ood_score import Reference, sample_rows, stranger_below

SUSPECT, FAR = 0.65, 0.45
"""Shares of the class's usual familiarity. An image below the first is flagged, unless its neighbours share its
label. Below the second it is flagged even then, and otherwise it is nearly certain to be off topic."""
NEIGHBOURS, _SIGNIFICANCE = 5, 0.1
_CLEAR_DOUBT = 0.75
_RECTIFIED = 0.2
"""The share of a vector's squared length that lies in its mean. It is near 0 if the values have both signs."""


class OffTopic(NamedTuple):
    doubt: np.ndarray
    """From 0 to 1. An image is flagged above one half."""
    clear: np.ndarray
    """Which images are so far from their class that a mistake is unlikely."""


def score_off_topic(
    reference: Reference,
    familiarity: np.ndarray,
    directions_of: Callable[[np.ndarray], np.ndarray],
    given: np.ndarray,
    looks_like: np.ndarray,
) -> OffTopic:
    """`given` and `looks_like` have two class numbers for each image, and `directions_of` gives some rows' vectors.

    The `reference` holds the `sample_rows` of `looks_like`.
    """
    usual = max(float(np.median(familiarity)), 1e-6)
    levels = np.full(max(given.max(), looks_like.max()) + 1, usual)
    levels[given] = class_medians(familiarity, given).clip(1e-6, usual)
    # An image with a wrong label is on topic if it is usual for the class that it looks like.
    share = familiarity / np.minimum(levels[given], levels[looks_like])
    outlying, has_zero = stranger_below(familiarity) / usual, _unrelated_is_zero(reference.vectors)
    limit = np.full(len(share), min(outlying, SUSPECT) if has_zero else outlying)
    supported = np.zeros(len(share), bool)
    for rows in chunks(np.flatnonzero(share < limit), len(reference.vectors)):
        if len(rows):
            supported[rows] = _neighbours_agree(rows, directions_of(rows), reference, given, sample_rows(looks_like))
    limit[supported] = min(outlying, FAR)
    doubt = expit(20 * (limit - share) / (1 - limit))
    return OffTopic(doubt, has_zero & ~supported & (share < FAR) & (doubt > _CLEAR_DOUBT))


def _unrelated_is_zero(vectors: np.ndarray) -> bool:
    """Features that come from a ReLU, as a ResNet's do, are all positive, so even unrelated images are similar."""
    return float(np.square(vectors.sum(1, dtype=np.float32)).mean()) / vectors.shape[1] < _RECTIFIED


def _neighbours_agree(
    rows: np.ndarray, vectors: np.ndarray, reference: Reference, given: np.ndarray, sampled: np.ndarray
) -> np.ndarray:
    """Whether more of each image's nearest neighbours share its label than chance explains, as boots do among shoes."""
    similarity = np.where(rows[:, None] == sampled, -np.inf, vectors @ reference.vectors.T.astype(np.float32))
    nearest = sampled[np.argpartition(-similarity, NEIGHBOURS, axis=1)[:, :NEIGHBOURS]]
    sizes = np.bincount(given[sampled], minlength=given.max() + 1)
    agreeing = (given[nearest] == given[rows, None]).sum(1)
    return binom.sf(agreeing - 1, NEIGHBOURS, sizes[given[rows]] / len(sampled)) < _SIGNIFICANCE
