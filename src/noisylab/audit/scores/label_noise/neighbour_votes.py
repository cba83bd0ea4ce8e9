"""What an image's nearest neighbours say about its class: kernel ridge regression on them alone.

It sees what a smooth classifier misses, such as another shot of the same object, and never the image's own label.
"""

import numpy as np
from scipy import sparse

from noisylab.features.neighbours import Neighbours, chunks

NEIGHBOURS, SHARPNESS, RIDGE = 30, 5.0, 0.3


def neighbour_weights(vectors: np.ndarray, found: Neighbours) -> sparse.csr_array:
    """An (N, N) matrix whose row i holds the weight of each neighbour's label in the prediction for image i."""
    total, count = found.rows.shape
    weights = np.empty((total, count), np.float32)
    for some in chunks(np.arange(total), count * vectors.shape[1]):
        around, similarity = vectors[found.rows[some]], found.similarity[some]
        present = np.isfinite(similarity)
        kernel = _kernel(around @ around.mT) * (present[:, None] & present[..., None])
        kernel += RIDGE * np.eye(count, dtype=np.float32)
        weights[some] = np.linalg.solve(kernel, _kernel(similarity)[..., None])[..., 0]
    return sparse.csr_array((weights.ravel(), found.rows.ravel(), count * np.arange(total + 1)), (total, total))


def _kernel(similarity: np.ndarray) -> np.ndarray:
    return np.exp(SHARPNESS * (similarity - 1))
