"""Which samples a model learns from. These are functions on arrays: `labels` and `groups` hold one number a sample."""

import hashlib
from collections.abc import Sequence

import numpy as np

from noisylab.errors import NoisylabError
from noisylab.utils.streams import Stream, generator

VALIDATION = 0.1
FEWEST_TO_SPLIT = 10
"""A class with fewer groups of duplicates keeps all its photos for training."""
FEWEST_LEFT = 5
MOST_REPEATS = 20


def hold_out(
    count: int, fraction: float, seed: int, groups: np.ndarray | None = None, *, open_set: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """The rows for training and for validation. They divide no group, and are the same for every method.

    They are also the same for every noise, except that `open_set` noise has used up the usual stream.
    """
    stream = Stream.HOLD_OUT_WITH_OUTLIERS if open_set else Stream.OUTLIERS_OR_HOLD_OUT
    order, held = generator(seed, stream).permutation(count), round(fraction * count)
    if groups is not None and held:
        places = generator(seed, stream).permutation(groups.max() + 1)[groups]
        order = np.argsort(places, kind="stable")
        held = int((places <= places[order[held - 1]]).sum())
    if count - held < 2:
        raise NoisylabError(
            f"the recipe's validation share of {fraction} leaves {count - held} of {count} samples to train on"
        )
    return np.sort(order[held:]), np.sort(order[:held])


def hold_out_by_content(labels: np.ndarray, groups: np.ndarray, digests: Sequence[str], seed: int) -> np.ndarray:
    """A mask of about a tenth. `digests` has that of each sample's original, so a group of duplicates is never divided.

    A sample's side follows from that digest and the seed, and so stays as others come and go.
    """
    draws = [int.from_bytes(hashlib.sha256(f"{seed}/{digest}".encode()).digest()[:4]) for digest in digests]
    drawn = np.array(draws) < VALIDATION * 2**32
    classes = np.unique(np.stack([groups, labels], 1), axis=0)[:, 1]
    rare = (np.bincount(classes) < FEWEST_TO_SPLIT) | (np.bincount(labels, ~drawn) < FEWEST_LEFT)
    return drawn & ~np.isin(groups, groups[rare[labels]])


def joined(groups: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The smallest groups that divide none of either kind."""
    from scipy.sparse import coo_array, csgraph  # Table runs should not wait for this import.

    offset = groups.max() + 1
    links = coo_array((np.ones(len(groups)), (groups, others + offset)), (offset + others.max() + 1,) * 2)
    return csgraph.connected_components(links, directed=False)[1][groups]


def repeat_rare(labels: np.ndarray) -> np.ndarray:
    """Row numbers, in which a rare class recurs until it nears half the mean class.

    Methods distrust whatever the network does not predict, and it hardly learns to predict a class that it seldom sees.
    """
    sizes = np.bincount(labels)
    repeats = np.clip(sizes[sizes > 0].mean() / 2 // np.maximum(sizes, 1), 1, MOST_REPEATS).astype(np.int64)
    return np.repeat(np.arange(len(labels)), repeats[labels])
