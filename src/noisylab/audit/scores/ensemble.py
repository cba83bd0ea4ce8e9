"""How much each image resembles each class, judged without its own label.

Each member maps the images through a Gaussian kernel on landmarks of its own, and whitens the result. A class is the
sum of its images there. So an image is left out by one subtraction, and a rare class weighs as much as a common one.
"""

from collections.abc import Iterator

import numpy as np
from scipy import linalg, sparse

from noisylab.features.embedding import spread_sample
from noisylab.utils.streams import Stream, generator

MEMBERS = 3
LANDMARKS = 768
SHARPNESS = 2.0
_CHUNK = 2048
_KEPT_VALUES = 64_000_000
"""Up to this many mapped values are kept between passes. Beyond it they are computed again."""


class _Member:
    def __init__(self, vectors: np.ndarray, seed: int) -> None:
        count = min(LANDMARKS, max(len(vectors) // 3, 16))
        self._landmarks = vectors[generator(seed, Stream.AUDIT).permutation(len(vectors))[:count]]
        count = len(self._landmarks)
        root = linalg.cholesky(self._kernel(self._landmarks) + 1e-3 * np.eye(count), lower=True)
        basis = linalg.solve_triangular(root, np.eye(count), lower=True).T.astype(np.float32)
        sample = self._kernel(vectors[spread_sample(len(vectors))])
        self._mean = sample.mean(0)
        mapped = (sample - self._mean) @ basis
        variances, axes = linalg.eigh(mapped.T @ mapped / len(mapped), driver="evd")
        variances = variances.clip(0)
        self._whiten = basis @ axes / np.sqrt(variances + variances.mean() + 1e-12)

    def _kernel(self, vectors: np.ndarray) -> np.ndarray:
        return np.exp(SHARPNESS * (vectors @ self._landmarks.T - 1))

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        return (self._kernel(vectors) - self._mean) @ self._whiten


class Ensemble:
    """Over (N, D) vectors of length one."""

    def __init__(self, vectors: np.ndarray) -> None:
        self._vectors = vectors
        self._members = [_Member(vectors, seed) for seed in range(MEMBERS)]
        self._kept: dict[int, list[np.ndarray]] = {}

    def _chunks(self) -> Iterator[tuple[slice, list[np.ndarray]]]:
        for start in range(0, len(self._vectors), _CHUNK):
            chunk = slice(start, start + _CHUNK)
            mapped = self._kept.get(start) or [member(self._vectors[chunk]) for member in self._members]
            if chunk.stop * MEMBERS * LANDMARKS <= _KEPT_VALUES:
                self._kept[start] = mapped
            yield chunk, mapped

    def likeness(self, taught: sparse.csr_array) -> Iterator[tuple[slice, np.ndarray]]:
        """(rows, C) likeness, chunk by chunk. `taught` is (N, C), with 1 where an image is an example of a class."""
        sums: list[np.ndarray] = []
        for chunk, mapped in self._chunks():
            parts = [taught[chunk].T @ points for points in mapped]
            sums = [total + part for total, part in zip(sums, parts, strict=True)] if sums else parts
        for chunk, mapped in self._chunks():
            own = taught[chunk].nonzero()
            each = (_along_classes(points, total, *own) for points, total in zip(mapped, sums, strict=True))
            yield chunk, sum(each, np.zeros((1, 1), np.float32)) / MEMBERS


def _along_classes(points: np.ndarray, sums: np.ndarray, rows: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """How far each point lies along each class's sum. The points `rows` are first taken out of their `classes`."""
    products, squares = points @ sums.T, np.square(sums).sum(1)
    along = products / np.sqrt(squares + 1e-6)
    own, itself = products[rows, classes], np.square(points[rows]).sum(1)
    along[rows, classes] = (own - itself) / np.sqrt((squares[classes] - 2 * own + itself).clip(0) + 1e-6)
    return along
