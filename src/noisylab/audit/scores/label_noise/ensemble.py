"""Several classifiers that rate each image against each class without seeing the image's own label.

They are ridge regressions: linear, with a Gaussian kernel, and on the nearest neighbours. A ridge regression's
prediction is a weighted sum of the labels, so leaving one image out takes a subtraction and no second fit.
"""

from collections.abc import Callable

import numpy as np
from scipy import linalg, sparse

from noisylab.audit.scores.label_noise.neighbour_votes import NEIGHBOURS, neighbour_weights
from noisylab.features.embedding import spread_sample, unit
from noisylab.features.neighbours import chunks, nearest
from noisylab.utils.streams import Stream, generator

LINEAR_RIDGES, KERNEL_RIDGES = (2.0, 20.0), (0.5, 8.0)
"""Penalties, as multiples of an image's mean squared length. The held-out likelihood weighs them against each other."""
LANDMARKS, SHARPNESS = 1024, 2.0
SURROUNDINGS = 15
_KEPT_VALUES = 64_000_000
"""Up to this many of a regression's inputs are kept between passes. A larger set computes them again."""
Members = Callable[[np.ndarray], np.ndarray]
"""From row numbers to (classifiers, rows, C) scores."""


class _Ridge:
    """Ridge regressions with several penalties on `inputs(images) @ basis`."""

    def __init__(
        self, inputs: Callable[[np.ndarray], np.ndarray], basis: np.ndarray, total: int, ridges: tuple[float, ...]
    ) -> None:
        self._parts = chunks(np.arange(total), len(basis))
        if total * len(basis) <= _KEPT_VALUES:
            inputs = np.vstack([inputs(part) for part in self._parts]).__getitem__
        mean = inputs(spread_sample(total)).mean(0)
        self._inputs = lambda images: inputs(images) - mean
        gram = np.zeros(basis.shape, np.float32)
        for part in self._parts:
            mapped = self._inputs(part) @ basis
            gram += mapped.T @ mapped
        variances, axes = linalg.eigh(gram, driver="evd")
        variances, self._axes = variances.clip(0), basis @ axes
        penalties = np.array(ridges, np.float32)[:, None] * (variances.sum() / total + 1e-9)
        self._gains = 1 / (variances + penalties)
        own = [self._gains @ np.square(self._inputs(part) @ self._axes).T for part in self._parts]
        self._leverage = np.hstack(own)[..., None]

    def fit(self, targets: sparse.csr_array, shares: np.ndarray) -> Members:
        """`shares` is the mean target, which is subtracted."""
        sums = np.zeros((len(self._axes), len(shares)), np.float32)
        for part in self._parts:
            sums += (targets[part].T @ self._inputs(part)).T
        sums = self._axes.T @ (sums - sums.sum(1, keepdims=True) * shares)
        coefficients = self._axes @ (self._gains[..., None] * sums)

        def predict(images: np.ndarray) -> np.ndarray:
            leverage, own = self._leverage[:, images], _centred(targets[images], shares)
            return (self._inputs(images) @ coefficients - leverage * own) / (1 - leverage).clip(0.01)

        return predict


class Ensemble:
    """Over (N, D) vectors of length one, as `Embedding` gives them."""

    def __init__(self, vectors: np.ndarray) -> None:
        total, sample = len(vectors), vectors[spread_sample(len(vectors))]
        mean = sample.mean(0)
        # The embedding is half whitened, which suits the neighbours. With few or noisy labels, a regression does better
        # if the strong directions keep their weight.
        variances, axes = linalg.eigh((sample - mean).T @ (sample - mean), driver="evd")
        stretch = axes * np.sqrt(variances.clip(0) / (variances.max() + 1e-12))

        def stretched(images: np.ndarray) -> np.ndarray:
            return unit((vectors[images] - mean) @ stretch)

        def kernel(images: np.ndarray) -> np.ndarray:
            return np.exp(SHARPNESS * (stretched(images) @ landmarks.T - 1))

        chosen = generator(0, Stream.AUDIT).permutation(total)[:LANDMARKS]
        landmarks, identity = stretched(chosen), np.eye(len(chosen))
        root = linalg.cholesky(kernel(chosen) + 3e-3 * identity, lower=True)
        nystroem = linalg.solve_triangular(root, identity, lower=True).T.astype(np.float32)
        self._ridges = (
            _Ridge(vectors.__getitem__, stretch, total, LINEAR_RIDGES),
            _Ridge(kernel, nystroem, total, KERNEL_RIDGES),
        )
        found = nearest(vectors, NEIGHBOURS)
        self._neighbours = neighbour_weights(vectors, found)
        self.nearest = np.where(np.isfinite(found.similarity), found.rows, -1)[:, :SURROUNDINGS].astype(np.int32)
        """(N, SURROUNDINGS) the numbers of each image's nearest neighbours, and -1 where it has fewer."""

    def fit(self, images: np.ndarray, labels: sparse.csr_array) -> Members:
        """Row i of the (rows, C) `labels` teaches the classes of image `images[i]`, or nothing if it is all zeros.

        The result takes row numbers. No row's scores rest on any row of the same image.
        """
        weights = (1 / np.bincount(images)[images]).astype(np.float32)
        shape = self._neighbours.shape[0], len(images)
        targets = sparse.csr_array((weights, (images, np.arange(len(images)))), shape) @ labels
        sizes = targets.sum(0)
        shares, spread = sizes / sizes.sum(), np.sqrt(sizes.clip(1))
        fitted = [ridge.fit(targets, shares) for ridge in self._ridges]

        def predict(rows: np.ndarray) -> np.ndarray:
            local = _centred(self._neighbours[images[rows]] @ targets, shares)
            # The noise in a class's score grows as the root of its size. Dividing by it lets a rare class be heard.
            scores = np.concatenate([*(member(images[rows]) for member in fitted), local[None]]) / spread
            return scores - scores.mean(2, keepdims=True)

        return predict


def _centred(targets: sparse.csr_array, shares: np.ndarray) -> np.ndarray:
    dense = targets.toarray()
    return dense - dense.sum(1, keepdims=True) * shares
