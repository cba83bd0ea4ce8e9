"""Each vector's nearest neighbours, in time and memory that grow as the count of vectors does."""

from typing import NamedTuple

import numpy as np

from noisylab.features.embedding import spread_sample, unit
from noisylab.utils.streams import Stream, generator

CELL, PROBES = 1000, 8
"""The vectors are clustered into cells of about this many, and each meets those of its nearest cells. So the search is
exact up to the product of the two."""
_PRODUCTS_AT_ONCE = 4_000_000


class Neighbours(NamedTuple):
    """(N, k), the nearest first. Where a vector meets too few others, the rest have a similarity of -inf."""

    rows: np.ndarray
    similarity: np.ndarray


def nearest(vectors: np.ndarray, count: int) -> Neighbours:
    """Among (N, D) vectors of length one. None is its own neighbour."""
    total, count = len(vectors), min(count, len(vectors) - 1)
    rows, similarity = np.zeros((total, count), np.int32), np.full((total, count), -np.inf, np.float32)
    probes = _probes(vectors)
    for cell in np.unique(probes[:, 0]):
        members, askers = np.flatnonzero(probes[:, 0] == cell), np.flatnonzero((probes == cell).any(1))
        own = vectors[members].T
        for some in chunks(askers, len(members)):
            products = np.where(some[:, None] == members, -np.inf, vectors[some] @ own)
            values = np.hstack([similarity[some], products])
            best = _largest(values, count)
            names = np.hstack([rows[some], np.broadcast_to(members.astype(np.int32), products.shape)])
            rows[some], similarity[some] = np.take_along_axis(names, best, 1), np.take_along_axis(values, best, 1)
    return Neighbours(rows, similarity)


def chunks(rows: np.ndarray, cost: int) -> list[np.ndarray]:
    """`rows` in parts that fit in little memory, where each row takes `cost` numbers."""
    step = max(1, _PRODUCTS_AT_ONCE // max(1, cost))
    return np.split(rows, range(step, len(rows), step))


def _largest(values: np.ndarray, count: int) -> np.ndarray:
    """The columns of each row's `count` largest values, in falling order."""
    columns = np.argpartition(-values, max(0, count - 1), axis=1)[:, :count]
    return np.take_along_axis(columns, np.argsort(-np.take_along_axis(values, columns, 1), axis=1, kind="stable"), 1)


def _probes(vectors: np.ndarray) -> np.ndarray:
    """(N, probes) the nearest cells of each vector, its own first. The cells come from a few steps of k-means."""
    if len(vectors) <= CELL * PROBES:
        return np.zeros((len(vectors), 1), int)
    cells = -(-len(vectors) // CELL)
    sample = vectors[spread_sample(len(vectors), 100 * cells)]
    centres = sample[generator(0, Stream.AUDIT).permutation(len(sample))[:cells]]
    for _ in range(6):
        centres = unit(np.eye(cells, dtype=np.float32)[(sample @ centres.T).argmax(1)].T @ sample)
    return np.vstack([_largest(vectors[some] @ centres.T, PROBES) for some in chunks(np.arange(len(vectors)), 1000)])
