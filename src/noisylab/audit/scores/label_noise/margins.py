"""How sure a classifier must be, judging by the gaps between the classes.

Suppose 85 % of the images in a tight cluster have one label. A classifier that is 85 % sure explains those labels as
well as a sure one with 15 % wrong labels, so their likelihood cannot choose. The held-out margins can: classes that
overlap leave many images near the boundary, and classes that are apart leave few.
"""

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr, softmax
from scipy.stats import foldnorm

NEAR = 0.25
"""An image is near the boundary if its margin is below this share of the mean margin."""
HARDER = 2.5
"""People mislabel unclear images more often. All images may have up to this many times the noise rate of clear ones."""
MOST_OVERLAP = 0.1
"""Beyond this error rate, the margins look the same whatever the overlap. Only the clearest images' labels can then
set a limit."""
MOST_SLOPE = 0.3
"""If the clearest images show the noise rate, the classifier's own errors may be at most this share of a guess's. A
classifier that is merely weak comes to a half or more by the same reckoning."""
LEAST_GUESS_ERROR = 0.75
"""That of a guess among four equal classes. With fewer, the clearest images may all be of one class."""
_FACTORS = 0.05, 20.0
_DISTANCES = np.linspace(5, 0, 101)
_REACH = NEAR * foldnorm.mean(_DISTANCES)
_NEAR_SHARES = ndtr(_REACH - _DISTANCES) - ndtr(-_REACH - _DISTANCES)
"""For two normal classes, each so many deviations from the boundary, the share of images near it."""


def least_sharpness(logits: np.ndarray, given: np.ndarray, rate: float) -> tuple[float, float]:
    """The factor on (N, C) held-out `logits` at which they admit no more errors than the margins allow.

    The first factor is the cautious one, which allows twice the errors. `rate` is the likeliest rate of random flips.
    """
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
    errors = max(overlap, unexplained)
    below_best = logits - logits.max(1, keepdims=True)

    def factor(allowed: float) -> float:
        def excess(value: float) -> float:
            return float(1 - np.mean(1 / np.exp(value * below_best).sum(1)) - allowed)

        low, high = _FACTORS
        return low if excess(low) <= 0 else high if excess(high) >= 0 else brentq(excess, low, high, rtol=0.01)

    if overlap < MOST_OVERLAP:
        return factor(2 * errors), factor(errors)
    # A few hundred noisy labels blur even a wide gap this much. The labels of the clearest images may still show it.
    if (if_random := _errors_if_flips_are_random(differs, margins, given, rate)) is None:
        return _FACTORS[0], _FACTORS[0]
    # Nothing shows whether the flips are random or fall on unclear images, so the middle is taken.
    return _FACTORS[0], factor(np.sqrt(max(if_random, near_share / 4) * max(unexplained, near_share / 4)))


def _errors_if_flips_are_random(
    differs: np.ndarray, margins: np.ndarray, given: np.ndarray, rate: float
) -> float | None:
    """The classifier's own error rate, if it is right about the clearest quarter of the images.

    It is None where the classifier may just be weak: if few of those images differ from their labels, if disagreement
    rises steeply towards the boundary, or if there are so few classes that even a guess would often agree. It is also
    None if the likelihood's `rate` already accounts for most of those images, since no limit is needed then.
    """
    flipped = differs[margins >= np.quantile(margins, 0.75)].mean()
    guess = 1 - np.square(np.bincount(given) / len(given)).sum()  # The error rate of a guess.
    if guess < LEAST_GUESS_ERROR or not max(differs.mean() / HARDER, 1.5 * rate) < flipped < guess * 2 / 3:
        return None
    errors = (differs.mean() - flipped) / (1 - flipped / guess)
    return float(errors) if errors < MOST_SLOPE * guess else None
