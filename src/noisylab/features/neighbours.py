"""Each vector's nearest neighbours: by exact search in a small set, and cell by cell with Faiss in a large one."""

import sys
from typing import NamedTuple

import numpy as np

from noisylab.utils.new_process import call_in_new_process
from noisylab.utils.streams import Stream, generator

CELL, PROBES = 400, 32
"""A large set is clustered into cells of about CELL vectors, and each vector is compared with those of its PROBES
nearest cells. Up to the product of the two, that would save nothing, so the search is exact."""
_PRODUCTS_AT_ONCE = 4_000_000
FAISS_CLASHES_WITH_TORCH = sys.platform != "linux"
"""Both wheels bring an OpenMP runtime. On macOS the second one to start crashes the process, and on Windows it may."""


class Neighbours(NamedTuple):
    """(N, k), the nearest first. Where a vector meets too few others, the rest have a similarity of -inf."""

    rows: np.ndarray
    similarity: np.ndarray


def nearest(vectors: np.ndarray, count: int) -> Neighbours:
    """The `count` nearest among (N, D) vectors of length one. No vector is its own neighbour.

    The similarities are exact, even where a neighbour is missed. The same input gives the same result.
    """
    count = min(int(count), len(vectors) - 1)  # Faiss takes no NumPy integer.
    if len(vectors) <= CELL * PROBES:
        return _exact(vectors, count)
    if FAISS_CLASHES_WITH_TORCH:
        return Neighbours(*call_in_new_process("the search for similar images", _by_cells, vectors, count))
    return _by_cells(vectors, count)


def chunks(rows: np.ndarray, cost: int) -> list[np.ndarray]:
    """`rows` in parts that fit in little memory, where each row takes `cost` numbers."""
    step = max(1, _PRODUCTS_AT_ONCE // max(1, cost))
    return np.split(rows, range(step, len(rows), step))


def _exact(vectors: np.ndarray, count: int) -> Neighbours:
    rows, similarity = np.zeros((len(vectors), count), np.int32), np.empty((len(vectors), count), np.float32)
    for some in chunks(np.arange(len(vectors)), len(vectors)):
        products = vectors[some] @ vectors.T
        products[np.arange(len(some)), some] = -np.inf
        best = np.argpartition(-products, max(0, count - 1), axis=1)[:, :count]
        order = np.argsort(-np.take_along_axis(products, best, 1), axis=1, kind="stable")
        rows[some] = np.take_along_axis(best, order, 1)
        similarity[some] = np.take_along_axis(products, rows[some], 1)
    return Neighbours(rows, similarity)


def _by_cells(vectors: np.ndarray, count: int) -> Neighbours:
    """An inverted-file search. Faiss's own IndexIVFFlat takes one query at a time; here all the queries of a cell
    share one matrix product, which is several times as fast."""
    import faiss  # Most folders are too small to need it.

    total, cells = len(vectors), -(-len(vectors) // CELL)
    kmeans = faiss.Kmeans(vectors.shape[1], cells, niter=8, spherical=True, min_points_per_centroid=1)
    kmeans.train(vectors[generator(0, Stream.AUDIT).permutation(total)[: 64 * cells]])
    parts = chunks(np.arange(total), vectors.shape[1])
    probes = np.vstack([kmeans.index.search(vectors[some], PROBES)[1].astype(np.int32) for some in parts])
    best = faiss.ResultHeap(total, count, keep_max=True)
    for members, askers in zip(_by_value(probes[:, :1], cells), _by_value(probes, cells), strict=True):
        own = vectors[members].T
        for some in chunks(askers, max(own.shape)) if len(members) else ():
            products = (vectors[some] @ own).astype(np.float32, copy=False)
            inside = np.flatnonzero(probes[some, 0] == probes[members[0], 0])
            products[inside, np.searchsorted(members, some[inside])] = -np.inf
            best.add_result_subset(some, products, members)
    best.finalize()
    return Neighbours(best.I.clip(0).astype(np.int32), np.where(best.I < 0, -np.inf, best.D))


def _by_value(table: np.ndarray, values: int) -> list[np.ndarray]:
    """For each number below `values`, the rows of `table` that hold it, in rising order."""
    rows = np.argsort(table, axis=None, kind="stable") // table.shape[1]
    return np.split(rows, np.bincount(table.ravel(), minlength=values).cumsum()[:-1])
