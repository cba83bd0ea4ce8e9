"""The held-out classifier that the labels are scored against, and the limits on its sharpness."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import softmax
from scipy.stats import binom

from noisylab.audit.scores.label_noise.clusters import fit_clusters
from noisylab.audit.scores.label_noise.ensemble import Ensemble
from noisylab.audit.scores.label_noise.margins import MOST_OVERLAP, Limits, sharpness_limits
from noisylab.audit.scores.label_noise.separation import LOW_SKILL
from noisylab.audit.scores.label_noise.stacking import self_trained, stacked
from noisylab.audit.scores.label_noise.transition import MOST_TELLING_ROWS

_SELF_TRAINING_WORK = 50_000_000
"""Self-training takes about five times the work of one fit. It is tried up to this value of N × (C + 200)."""
_FEWEST_IN_A_CLUSTER = 20
"""Clusters that learn from a sample, with fewer images than this for each, are no match for a fit on all images."""
_MOST_DISAGREEMENT = 0.2
"""Clusters join the classifier only if they disagree with it on at most this share of the images."""
_LOW_PURITY, _MOST_MIXED = 0.7, 0.1
"""A cluster is mixed if it predicts its images' labels clearly less than `_LOW_PURITY` times as often as the classifier
predicts any label. At most the share `_MOST_MIXED` of the images may lie in such clusters."""


class Classifier(NamedTuple):
    logits: Callable[[np.ndarray], np.ndarray]
    """From row numbers to (rows, C) logits, which have not seen those rows' labels."""
    limits: Limits
    neighbours: np.ndarray | None = None
    """For each image, the numbers of the nearest ones. Probabilities come without them."""


def from_probabilities(probabilities: Callable[[np.ndarray], np.ndarray], given: np.ndarray) -> Classifier:
    """`probabilities` takes row numbers, and gives a (rows, C) array."""
    log_sizes = np.log(np.bincount(given), dtype=np.float32)

    def members(rows: np.ndarray) -> np.ndarray:
        logits = np.log(probabilities(rows) + 1e-3 / len(log_sizes)) - log_sizes
        return (logits - logits.mean(1, keepdims=True))[None]

    stack = stacked(members, given, are_logits=True)
    return Classifier(stack.logits, sharpness_limits(stack.sampled, given[stack.sample]))


def from_features(
    vectors: np.ndarray, images: np.ndarray, given: np.ndarray, shares: sparse.csr_array, self_training: bool
) -> Classifier:
    """Row i gives the label `given[i]` to `vectors[images[i]]`. `shares` is (N, C), with its share of the votes."""
    ensemble, classes = Ensemble(vectors), shares.shape[1]
    stack = stacked(ensemble.fit(images, shares), given)
    shown, labels, guessed = images[stack.sample], given[stack.sample], stack.sampled.argmax(1)
    clusters, errors = None, None
    if len(labels) >= min(len(given), _FEWEST_IN_A_CLUSTER * classes):
        clusters = fit_clusters(vectors, shown, labels, guessed, classes)
        chances = softmax(clusters(shown), axis=1)
        errors = 1 - float(chances[np.arange(len(shown)), guessed].mean())
        if errors > _MOST_DISAGREEMENT or _mix_classes(chances.argmax(1), guessed, labels):
            clusters = None  # They may follow a second camera, and would then give all its images one class.
    if self_training and len(given) * (classes + 200) <= _SELF_TRAINING_WORK:
        sharpness = sharpness_limits(stack.sampled, labels, errors).least
        stack = self_trained(stack, ensemble, images, given, shares, sharpness)
    limits = sharpness_limits(stack.sampled, labels, errors)
    # The clusters get a say as far as the images overrule the likelihood, and as far as the labels are in doubt.
    share = min(1 - 1 / limits.least, float(np.mean(guessed != labels)))
    if clusters is None or share <= 0 or not _beats_chance(guessed, labels, classes):
        return Classifier(stack.logits, limits, ensemble.nearest)

    def joined(logits: np.ndarray, some: np.ndarray) -> np.ndarray:
        return (1 - share) * logits + share / limits.least * clusters(some)

    # A classifier that copies the annotators' habits predicts a few more of their labels, and enough rows prove any
    # such lead. It must not rule out clusters that fit the classes well.
    most_rows = MOST_TELLING_ROWS if errors is not None and errors < MOST_OVERLAP else len(labels)
    if _agrees_less(joined(stack.sampled, shown), stack.sampled, labels, most_rows):
        return Classifier(stack.logits, limits, ensemble.nearest)
    return Classifier(lambda rows: joined(stack.logits(rows), images[rows]), limits, ensemble.nearest)


def _mix_classes(cluster: np.ndarray, guessed: np.ndarray, given: np.ndarray) -> bool:
    """Whether many images lie in clusters that hold several classes, by a binomial test on each cluster's labels."""
    sizes, hits = np.bincount(cluster), np.bincount(cluster, cluster == given)
    mixed = binom.cdf(hits, sizes, _LOW_PURITY * np.mean(guessed == given)) < 0.05
    return bool(sizes[mixed].sum() > _MOST_MIXED * len(given))


def _beats_chance(guessed: np.ndarray, given: np.ndarray, classes: int) -> bool:
    """Whether Cohen's kappa is clearly above a low skill.

    Each label helps to name its cluster, so clusters would seem to predict even random labels a little.
    """
    chance = np.bincount(guessed, minlength=classes)[given].mean() / len(given)
    least = LOW_SKILL + 2.5 / np.sqrt(len(given) * (classes - 1))
    return bool(np.mean(guessed == given) - chance > least * (1 - chance))


def _agrees_less(logits: np.ndarray, rival: np.ndarray, given: np.ndarray, most_rows: int) -> bool:
    """Whether `logits` predict fewer of the held-out labels than the `rival`'s, by two deviations of a sign test.

    The test is only as keen as on `most_rows` rows.
    """
    ours, theirs = logits.argmax(1) == given, rival.argmax(1) == given
    variance = (ours != theirs).sum() * max(1, len(given) / most_rows)
    return bool(theirs.sum() - ours.sum() > 2 * np.sqrt(variance))
