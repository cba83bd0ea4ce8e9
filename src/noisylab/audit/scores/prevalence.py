"""Tells a trait of the data from a fault, by how many images share it.

Damage and off-topic images are exceptions. A look that most of a class has belongs to that class, as darkness does to
night shots. A look that many images have may be a fault, but a model will meet it in use, so a person must decide.
"""

import numpy as np
from scipy.stats import binom

FEWEST_SHARING = 3
"""Fewer images than this do not show what is usual in a class."""
RARE = 0.05
"""The largest share of a class or of a folder in which one problem counts as an exception."""
_SIGNIFICANCE = 0.01
_VARIANT = 0.1
"""In a class that is mostly flagged, each problem with this share of its images is part of the class's look."""


def class_medians(values: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """For each image, the median of `values` in its class. It is infinite if the class has too few images."""
    sizes, ranked = np.bincount(classes), values[np.lexsort((values, classes))]
    medians = ranked[(np.cumsum(sizes) - sizes + sizes // 2)[classes]]
    return np.where(sizes[classes] >= FEWEST_SHARING, medians, np.inf)


def usual_in_class(flagged: np.ndarray, problems: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Which images have a problem that is part of their class's look. `problems` numbers each one's likeliest."""
    sizes, affected = np.bincount(classes)[classes], _count(flagged, classes)
    sharing = _count(flagged, classes * (problems.max() + 1) + problems)
    return (affected > sizes / 2) & (sharing >= np.maximum(FEWEST_SHARING, _VARIANT * sizes))


def is_rare(flagged: np.ndarray, problems: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Which images have a problem that is an exception both in their class and in the whole folder.

    A binomial test decides, so one or two flagged images in a small class are still exceptions.
    """
    sizes, in_class = np.bincount(classes)[classes], _count(flagged, classes * (problems.max() + 1) + problems)
    counts = (in_class, sizes), (_count(flagged, problems), len(problems))
    plausible = np.minimum(*(binom.sf(count - 1, total, RARE) for count, total in counts)) > _SIGNIFICANCE
    return plausible & (in_class <= sizes / 2)


def _count(flagged: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """For each image, the number of flagged images in its group."""
    return np.bincount(groups, flagged)[groups]
