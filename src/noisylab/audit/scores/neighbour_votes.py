"""What an image's nearest neighbours say about its class: kernel ridge regression on them alone.

It sees what a smooth classifier misses, such as another shot of the same object, and never the image's own label.
"""

import numpy as np
from scipy import sparse

from noisylab.features.neighbours import chunks, nearest

NEIGHBOURS, SHARPNESS, RIDGE = 50, 5.0, 0.15


class Neighbourhoods:
    """Over (N, D) vectors of length one."""

    def __init__(self, vectors: np.ndarray) -> None:
        self._vectors, self._nearest = vectors, nearest(vectors, NEIGHBOURS)

    def votes(self, taught: sparse.csr_array) -> sparse.csr_array:
        """(N, C), from (N, C) weights with which each image is an example of each class."""
        (total, count), trust = self._nearest.rows.shape, np.asarray(taught.sum(1), np.float32)
        weights = np.empty((total, count), np.float32)
        for some in chunks(np.arange(total), count * self._vectors.shape[1]):
            rows, similarity = self._nearest.rows[some], self._nearest.similarity[some]
            around, roots = self._vectors[rows], np.sqrt(trust[rows].clip(max=1)) * np.isfinite(similarity)
            kernel = _kernel(around @ around.mT) * roots[:, None] * roots[..., None]
            kernel += RIDGE * np.eye(count, dtype=np.float32)
            solved = np.linalg.solve(kernel, (roots * _kernel(similarity))[..., None])[..., 0]
            weights[some] = roots * solved / (trust[rows] + 1e-6)
        starts = count * np.arange(total + 1)
        return sparse.csr_array((weights.ravel(), self._nearest.rows.ravel(), starts), (total, total)) @ taught


def _kernel(similarity: np.ndarray) -> np.ndarray:
    return np.exp(SHARPNESS * (similarity - 1))
