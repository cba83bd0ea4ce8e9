"""The classes as a mixture of round clusters, one for each class.

A regression copies the annotators' habits, and so takes their mistakes between look-alikes for its own doubt. Clusters
follow the images instead. Where the two agree, the regression makes few errors, however many labels differ from it.
Where the classes are no clusters, the two disagree, and only the labels can say how good the regression is.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.special import softmax

from noisylab.features.embedding import unit

_STEPS = 3
"""Enough to forget the first guesses' errors. Many more would let a cluster wander off to another kind of image."""


def fit_clusters(
    vectors: np.ndarray, images: np.ndarray, given: np.ndarray, guessed: np.ndarray, classes: int
) -> Callable[[np.ndarray], np.ndarray]:
    """A function from any images' numbers to their (images, C) logits, in which each is left out of every cluster.

    Expectation-maximisation runs on `vectors[images]`, which have the labels `given`. It starts from the classes
    `guessed`, and trusts the labels as far as they agree with those.
    """
    mean, rows = vectors[images].mean(0), np.arange(len(images))
    points = unit(vectors[images] - mean)
    rows_of = sparse.csr_array((np.ones(len(rows), np.float32), (images, rows)), (len(vectors), len(rows)))
    label_odds = max(1, (classes - 1) * (np.sum(given == guessed) + 1) / (np.sum(given != guessed) + 1))

    def fit(shares: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        sums = shares.T @ points

        def cosines(some: np.ndarray) -> np.ndarray:
            products, own = unit(vectors[some] - mean) @ sums.T, rows_of[some] @ shares
            values = (products - own) / np.sqrt((np.vecdot(sums, sums) - 2 * own * products + own**2).clip(1e-6))
            return values - values.mean(1, keepdims=True)

        # An image's cosines are taken as normal around its cluster's mean, where its own is higher by `gap`.
        near = cosines(images)
        gap = np.vecdot(shares, near).mean() * classes / (classes - 1)
        between = np.square(shares.T @ near).sum(1) @ (1 / (shares.sum(0) + 1e-6))
        variance = (np.square(near).sum() - between) / (len(near) - classes) / (classes - 1)
        return lambda some: max(gap, 0) / max(variance, 1e-9) * cosines(some) + np.log(shares.mean(0) + 1e-6)

    clusters = fit((guessed[:, None] == np.arange(classes)).astype(np.float32))
    for _ in range(_STEPS - 1):
        logits = clusters(images)
        logits[rows, given] += np.log(label_odds)
        clusters = fit(softmax(logits, axis=1))
    return clusters
