"""Where each photo stands among the others: how typical it is of its class, and its place on the map."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sklearn.utils.extmath import randomized_svd

from noisylab.audit.record import Photo
from noisylab.audit.review.feature_map import lay_out, stress_classes
from noisylab.audit.scan.scanner import Scanner
from noisylab.features.embedding import balance, spread_sample, unit
from noisylab.features.neighbours import chunks
from noisylab.utils.streams import Stream

COMPONENTS, FITTED_ON = 64, 4000
PHOTOS_PER_COMPONENT = 6
"""With fewer photos for each, a linear map could draw apart any labels, even random ones."""


class Placing(NamedTuple):
    """Each array has a row for each photo."""

    typicality: np.ndarray
    """From -1 to 1."""
    places: np.ndarray
    """(N, 2), from 0 to 1."""


def place_photos(photos: Sequence[Photo], scanner: Scanner) -> Placing:
    digests, first, rows = np.unique(np.array([photo.digest for photo in photos], object), True, True)
    vectors = _principal_components(digests.tolist(), scanner)
    labels = np.unique(np.array([photo.label for photo in photos], object), return_inverse=True)[1]
    sound = np.array([is_sound(photo) for photo in photos])
    return Placing(typicality(vectors[rows], labels, sound), lay_out(stress_classes(vectors, labels[first]))[rows])


def is_sound(photo: Photo) -> bool:
    return not (photo.looks_like or photo.problem or photo.duplicate_of)


def typicality(vectors: np.ndarray, labels: np.ndarray, sound: np.ndarray) -> np.ndarray:
    """The cosine of each vector to the mean of the other `sound` ones of its class, or 0 if there is no other."""
    counted = vectors * sound[:, None]
    sums = np.zeros((labels.max() + 1, vectors.shape[1]), vectors.dtype)
    np.add.at(sums, labels, counted)
    return (vectors * unit(sums[labels] - counted)).sum(1)


def _principal_components(digests: list[str], scanner: Scanner) -> np.ndarray:
    """(N, D) vectors of length one."""
    sample, widths = (
        scanner.features([digests[row] for row in spread_sample(len(digests), FITTED_ON)]),
        scanner.widths(),
    )
    mean = sample.mean(0, dtype=np.float32)
    count = min(COMPONENTS, len(mean), 1 + len(sample) // PHOTOS_PER_COMPONENT)
    axes = randomized_svd(balance(sample, mean, widths), count, n_iter=2, random_state=Stream.AUDIT)[2]
    parts = (scanner.features([digests[row] for row in some]) for some in chunks(np.arange(len(digests)), len(mean)))
    return np.vstack([unit(balance(part, mean, widths) @ axes.T) for part in parts])
