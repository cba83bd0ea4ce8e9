"""From a backbone's features to short vectors of length one, in which near means alike."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.utils.extmath import randomized_svd

from noisylab.utils.streams import Stream

DIMENSIONS = 384
FITTED_ON = 10_000
"""Statistics come from at most this many images, so that their cost does not grow with the folder."""


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def spread_sample(count: int, limit: int = FITTED_ON) -> np.ndarray:
    """Up to `limit` of the numbers below `count`, evenly spaced."""
    return np.linspace(0, count - 1, min(count, limit)).round().astype(np.int64)


@dataclass(frozen=True)
class Embedding:
    """Principal components, half whitened. Each block of the features counts the same, whatever its scale."""

    widths: Sequence[int]
    mean: np.ndarray
    axes: np.ndarray

    @classmethod
    def fit(cls, features: np.ndarray, widths: Sequence[int]) -> "Embedding":
        mean = features.mean(0, dtype=np.float32)
        balanced = balance(features, mean, widths)
        count = min(DIMENSIONS, max(len(features) // 3, 16), *features.shape)
        _, strengths, axes = randomized_svd(balanced, count, n_iter=2, random_state=Stream.AUDIT)
        floor = max(float(strengths[0]), 1e-6) * 1e-3
        return cls(list(widths), mean, np.ascontiguousarray(axes.T / np.sqrt(np.maximum(strengths, floor))))

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return unit(balance(features, self.mean, self.widths) @ self.axes)


def balance(features: np.ndarray, mean: np.ndarray | int, widths: Sequence[int]) -> np.ndarray:
    """Each block of the centred features gets the length one."""
    blocks = np.split(features.astype(np.float32) - mean, np.cumsum(widths)[:-1], axis=1)
    return np.hstack([unit(block) for block in blocks])
