"""How sure a classifier must be, judging by the gaps between the classes.

Suppose 85 % of the images in a tight cluster have one label. A classifier that is 85 % sure explains those labels as
well as a sure one with 15 % wrong labels, so their likelihood cannot choose. The held-out margins can: classes that
overlap leave many images near the boundary, and classes that are apart leave few. A few hundred noisy labels blur the
margins too much for that, but the `clusters` still show how often the classifier errs.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr, softmax
from scipy.stats import foldnorm

NEAR = 0.25
"""An image is near the boundary if its margin is below this share of the mean margin."""
HARDER = 2.5
"""People mislabel unclear images more often. All images may have up to this many times the noise rate of clear ones."""
MOST_OVERLAP = 0.1
"""Beyond this error rate, the margins look the same whatever the overlap."""
_FACTORS = 0.05, 20.0
_DISTANCES = np.linspace(5, 0, 101)
_REACH = NEAR * foldnorm.mean(_DISTANCES)
_NEAR_SHARES = ndtr(_REACH - _DISTANCES) - ndtr(-_REACH - _DISTANCES)
"""For two normal classes, each so many deviations from the boundary, the share of images near it."""


class Limits(NamedTuple):
    """On the factor by which a classifier's logits are scaled."""

    least: float
    """For the best reading. At this factor, the logits admit as many errors as the images allow."""
    cautious: tuple[float, float]
    """The range for the most cautious reading. At its lower end, it admits twice what the margins allow."""


def sharpness_limits(logits: np.ndarray, given: np.ndarray, cluster_errors: float | None = None) -> Limits:
    """For (N, C) held-out `logits`. `cluster_errors` is their error rate if the classes are clusters."""
    balanced = logits - np.log(softmax(logits, axis=1).mean(0) + 1e-9)
    second, first = np.partition(balanced, -2, axis=1)[:, -2:].T
    margins, total = first - second, len(given)
    near = np.sum(margins <= NEAR * margins.mean())
    near_share = (near + 1.5 * np.sqrt(near) + 2) / total  # An upper confidence limit.
    # Real classes have heavier tails than normal ones, so some of the images in a wide gap remain toss-ups.
    overlap = max(ndtr(-np.interp(near_share, _NEAR_SHARES, _DISTANCES)), near_share / 4)
    # Disagreement that the wrong labels of clear images cannot account for is the classifier's own.
    differs = logits.argmax(1) != given
    unexplained = differs.mean() - HARDER * differs[margins >= np.median(margins)].mean()
    by_margins = max(overlap if overlap < MOST_OVERLAP else 1, unexplained)
    errors = min(by_margins, 1 if cluster_errors is None else max(cluster_errors + 1 / total, unexplained))
    below_best = logits - logits.max(1, keepdims=True)

    def factor(allowed: float) -> float:
        def excess(value: float) -> float:
            return float(1 - np.mean(1 / np.exp(value * below_best).sum(1)) - allowed)

        low, high = _FACTORS
        return low if excess(low) <= 0 else high if excess(high) >= 0 else brentq(excess, low, high, rtol=0.01)

    # Clusters may share the classifier's errors, and a few lucky labels can make a weak classifier look sure. The
    # cautious reading counts on neither.
    least = factor(errors)
    return Limits(least, (factor(2 * by_margins), np.inf if cluster_errors is None else least))
