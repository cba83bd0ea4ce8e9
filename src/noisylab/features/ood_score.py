"""How much an image belongs among a folder's photos: its similarity to a far neighbour among a sample of them.

Off-topic photos come in groups that vouch for each other, so the nearest neighbours say little. The features are not
centred on the folder, which would make all off-topic photos alike. A stored model holds only the means of small
groups of the sample, since a photo's own vector would give the photo away.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from noisylab.features.embedding import balance, unit
from noisylab.features.neighbours import chunks

SAMPLE, LEAST_OF_A_CLASS = 5000, 5
FARTHEST = 50
"""The rank of the neighbour, for an image of a class that is large enough."""
UNRELATED = 0.18
"""The familiarity that DINOv2 gives to photos of other things."""
POOLED = 5
"""The fewest photos behind each vector of a stored model."""
_RESTORED = 0.4
"""A mean is divided by this power of its length. That keeps similarities at the level of those to single photos."""


def directions(features: np.ndarray, widths: Sequence[int]) -> np.ndarray:
    """Vectors of length one, in which each block of the features counts the same."""
    return unit(balance(features, 0, widths))


def sample_rows(labels: np.ndarray) -> np.ndarray:
    """The first rows of each class, in its share of the sample. The rows must be in no meaningful order."""
    sizes, order = np.bincount(labels), np.argsort(labels, kind="stable")
    place = np.arange(len(labels)) - (np.cumsum(sizes) - sizes)[labels[order]]
    return np.sort(order[place < np.maximum(LEAST_OF_A_CLASS, sizes * SAMPLE / len(labels))[labels[order]]])


def ranks_for(labels: np.ndarray, classes: int) -> np.ndarray:
    """(classes,) from a sample's labels. The rank stays within a class, or a rare one would seem off topic."""
    return np.minimum(0.7 * np.bincount(labels, minlength=classes), len(labels) / 3).clip(1, FARTHEST).astype(np.int64)


@dataclass(frozen=True)
class Reference:
    vectors: np.ndarray
    """(R, D) the directions of the sample, or their `pooled` means, in float16."""
    ranks: np.ndarray

    def familiarity(self, vectors: np.ndarray, classes: np.ndarray, itself: np.ndarray | None = None) -> np.ndarray:
        """Of directions that look like these classes. `itself` marks those in the sample, which skip one neighbour."""
        ranks = (self.ranks[classes] + (0 if itself is None else itself)).clip(max=len(self.vectors))
        sample, found, depth = self.vectors.T.astype(np.float32), [], int(ranks.max())
        for some in chunks(np.arange(len(vectors)), len(self.vectors)):
            nearest = np.sort(np.partition(-vectors[some] @ sample, depth - 1, axis=1)[:, :depth])
            found.append(-nearest[np.arange(len(some)), ranks[some] - 1])
        return np.concatenate(found)


def pooled(reference: Reference) -> Reference | None:
    """Nearly the same familiarities, from the means of groups of like photos. None if there are too few photos.

    This is microaggregation: the photo that is least like the rest takes its nearest neighbours, and so on. Every photo
    joins a group, whatever its class, so a class of one or two photos gets no mean of its own.
    """
    vectors, means = reference.vectors.astype(np.float32), []
    left = np.ones(len(vectors), bool)
    for groups_left in range(len(vectors) // POOLED, 0, -1):
        rows = np.flatnonzero(left)
        farthest = rows[(vectors @ (left.astype(np.float32) @ vectors))[rows].argmin()]
        group = rows[np.argsort(-(vectors @ vectors[farthest])[rows], kind="stable")[: len(rows) // groups_left]]
        means.append(vectors[group].mean(0))
        left[group] = False
    if not means:
        return None
    lengths = np.linalg.norm(means, axis=1, keepdims=True).clip(1e-6)
    return Reference((np.array(means) / lengths**_RESTORED).astype(np.float16), -(-reference.ranks // POOLED))


def outlier_limit(familiarity: np.ndarray) -> float:
    """Far under what is usual in the folder, by its spread or by its level, and much farther away too.

    Varied classes leave no room for that, since what is usual is low already. Being unrelated is then enough.
    """
    usual = float(np.median(familiarity))
    spread = 1.4826 * float(np.median(np.abs(familiarity - usual)))
    far_under = usual - max(min(0.64 * usual, 4 * spread), 0.4 * (1 - usual), 0.03)
    return max(far_under, min(0.55 * usual, UNRELATED))
