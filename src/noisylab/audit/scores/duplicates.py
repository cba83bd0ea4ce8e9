"""The search for duplicates: features propose pairs, miniatures rank them, and the files themselves decide.

Each image costs a few comparisons, even where all images look alike or are duplicates of one picture.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree

from noisylab.audit.scores.alignment import FIT, coarse_views, crop_distances, may_match, orientations, place
from noisylab.features.embedding import unit
from noisylab.features.neighbours import nearest
from noisylab.features.pixels import resized

SIDE = 32
CANDIDATES = 5
_ROUNDS, _CHUNK = 3, 128
_LISTED = 8_000_000
"""About so many neighbours are listed for all images together."""
Miniatures = Callable[[np.ndarray], np.ndarray]
"""From row numbers to their miniatures, which are never all in memory."""
Verify = Callable[[np.ndarray], np.ndarray]
"""From (P, 2) row numbers to whether each pair is one picture."""


class Matches(NamedTuple):
    families: np.ndarray
    """A number for each image, shared along chains of verified pairs. `assign_originals` breaks the chains."""
    pairs: np.ndarray
    """(P, 2) the rows of all pairs that were proposed."""
    fits: np.ndarray
    """(P,) how well their miniatures fit, of the type `alignment.FIT`."""


def miniature(pixels: np.ndarray) -> np.ndarray:
    """uint8 of shape (SIDE, SIDE, 3)."""
    return resized(pixels, SIDE)


def find_matches(vectors: np.ndarray, miniatures: Miniatures, verify: Verify, mirror: bool) -> Matches:
    """Among distinct images with (N, D) unit vectors. Without `mirror`, a mirrored or turned one is another."""
    count = len(vectors)
    families, pairs, fits = np.arange(count), np.empty((0, 2), np.int64), np.empty(0, FIT)
    for _ in range(_ROUNDS):
        # Many duplicates fill each other's lists of neighbours, so one of each family looks further.
        leaders = np.unique(families, return_index=True)[1]
        found = _propose(vectors, miniatures, leaders)
        new = np.stack(np.divmod(np.setdiff1d(np.sort(found) @ (count, 1), pairs @ (count, 1)), count), 1)
        if not len(new):
            break
        fit = np.concatenate([place(miniatures(some[:, 0]), miniatures(some[:, 1]), mirror)[0] for some in parts(new)])
        pairs, fits = np.vstack([pairs, new]), np.concatenate([fits, fit])
        new, fit = new[may_match(fit)], fit[may_match(fit)]
        closeness = fit["detail"] - 0.02 * fit["gap"].clip(max=4)  # Another exposure fits as well, but comes second.
        # A spanning forest has each image's best match, joins all duplicates, and has fewer pairs than images.
        chosen = new[spanning_forest(new, closeness, count)]
        families = components(families[chosen[verify(chosen)]], count)[families]
        if np.bincount(families[leaders]).max() < CANDIDATES - 1:
            break
    return Matches(families, pairs, fits)


def assign_originals(families: np.ndarray, order: np.ndarray, verify: Verify) -> np.ndarray:
    """For each image, the row of its original, against which it was verified directly, or its own row.

    The original is the first of its family in `order`. Those that fail get a few more tries among themselves.
    """
    originals, waiting = np.arange(len(families)), order
    for _ in range(_ROUNDS):
        _, first, family = np.unique(families[waiting], return_index=True, return_inverse=True)
        pairs = np.stack([waiting, waiting[first][family]], 1)
        pairs = pairs[pairs[:, 0] != pairs[:, 1]]
        same = verify(pairs)
        originals[pairs[same, 0]], waiting = pairs[same, 1], pairs[~same, 0]
    return originals


def spanning_forest(pairs: np.ndarray, strengths: np.ndarray, count: int) -> np.ndarray:
    """The positions of the strongest of (P, 2) `pairs` that join all that the pairs join, the strongest first."""
    order = np.argsort(-strengths, kind="stable")
    ends, places = np.unique(np.sort(pairs[order]), return_index=True, axis=0)
    tree = minimum_spanning_tree(sparse.csr_matrix((places + 1.0, tuple(ends.T)), shape=(count, count)))
    return order[np.sort(tree.data).astype(np.int64) - 1]


def components(pairs: np.ndarray, count: int) -> np.ndarray:
    """A number for each of `count` rows, which is shared along the (P, 2) `pairs`."""
    graph = sparse.coo_array((np.ones(len(pairs), bool), tuple(pairs.T)), shape=(count, count))
    return connected_components(graph, directed=False)[1]


def parts(rows: np.ndarray) -> list[np.ndarray]:
    return np.split(rows, range(_CHUNK, len(rows), _CHUNK))


def _propose(vectors: np.ndarray, miniatures: Miniatures, rows: np.ndarray) -> np.ndarray:
    """(P, 2) pairs of these rows: the nearest by features, by outline, and as a crop."""
    if len(rows) < 2:
        return np.empty((0, 2), np.int64)
    described = [(_outline(some), coarse_views(some)) for some in map(miniatures, parts(rows))]
    outlines, views = (np.vstack(kind) for kind in zip(*described, strict=True))
    near, alike = nearest(vectors[rows], np.clip(_LISTED // len(rows), 32, 256)), nearest(outlines, 1)
    # Where all images look alike, a crop changes the features more than another subject does.
    distances = np.vstack(
        [crop_distances(miniatures(rows[at]), views[near.rows[at]]) for at in parts(np.arange(len(rows)))]
    )
    distances[:, :CANDIDATES] = np.inf  # Those are proposed anyway.
    chosen = (np.arange(distances.shape[1]) == distances.argmin(1)[:, None]) & (distances < 0.1)
    chosen[:, :CANDIDATES] = True
    pairs = [
        np.stack([np.nonzero(mask)[0], found.rows[mask]], 1)
        for found, mask in ((near, chosen & np.isfinite(near.similarity)), (alike, alike.similarity > 0.97))
    ]
    return rows[np.vstack(pairs)]


def _outline(miniatures: np.ndarray) -> np.ndarray:
    """Coarse vectors that no turn or mirror changes, for a backbone that sees a turned picture as quite another."""
    coarse = miniatures.reshape(-1, 8, SIDE // 8, 8, SIDE // 8, 3).mean((2, 4), dtype=np.float32)
    coarse -= coarse.mean((1, 2), keepdims=True)
    down, across = np.triu_indices(4)
    return unit(np.sort(np.stack(orientations(coarse), -1)[:, down, across]).reshape(len(coarse), -1))
