"""A two-dimensional map of the features, on which similar photos lie close together.

It is a neighbour embedding of UMAP's kind: each photo is pulled towards its nearest neighbours and pushed away from
random others. Neighbours are looked for among a sample of landmarks, so the time grows linearly with the photos.
scikit-learn's t-SNE keeps neighbours about as well, but takes seconds even for a thousand photos.
"""

import numpy as np

from noisylab.features.embedding import spread_sample, unit
from noisylab.features.neighbours import chunks
from noisylab.utils.streams import Stream, generator

LANDMARKS, NEIGHBOURS, OTHERS = 5000, 10, 8
PULL, PUSH = 0.2, 2.0
STEPS, SETTLING_STEPS = 200, 20
"""For the landmarks, and for the other photos, which start beside their nearest landmark."""


def stress_classes(vectors: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Stretch (N, D) vectors along the directions that tell the classes apart, as a regularised LDA does.

    One linear map serves all photos, and a photo's own label has no say in where it goes. So a misfiled photo lands
    among those that it looks like, and no longer among those with the same background.
    """
    sizes, identity = np.bincount(labels), np.eye(vectors.shape[1])
    means = np.zeros((len(sizes), len(identity)))
    np.add.at(means, labels, vectors)
    means /= sizes.clip(1)[:, None]

    def tempered(deviations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The spreads and axes of a covariance that is mixed evenly with a round one, the widest first."""
        covariance = deviations.T @ deviations
        variances, axes = np.linalg.eigh(covariance / max(np.trace(covariance), 1e-6) + identity / len(identity))
        return np.sqrt(variances[::-1]), axes[:, ::-1]

    if np.count_nonzero(sizes) < 2:
        return vectors
    spreads, axes = tempered(vectors - means[labels])
    whitening = axes / spreads
    spreads, axes = tempered(np.sqrt(sizes)[:, None] * (means - vectors.mean(0)) @ whitening)
    return unit(vectors @ (whitening @ axes * spreads).astype(np.float32))


def lay_out(vectors: np.ndarray) -> np.ndarray:
    """(N, 2) places from 0 to 1 for (N, D) vectors of length one, whose first two columns vary most."""
    if len(vectors) < 3 or vectors.shape[1] < 2:
        return np.linspace((0.25, 0.5), (0.75, 0.5), len(vectors))
    rng, landmarks = generator(0, Stream.AUDIT), spread_sample(len(vectors), LANDMARKS)
    neighbours = _nearest_landmarks(vectors, landmarks)
    # A place is a complex number, which halves the count of array operations.
    start = vectors[landmarks, 0] + 1j * vectors[landmarks, 1]
    anchors = (5 * start / max(start.std(), 1e-6) + _jitter(len(start), rng)).astype(np.complex64)
    for rate in np.linspace(1, 0, STEPS, endpoint=False, dtype=np.float32):
        anchors += rate * _force(anchors, anchors, neighbours[landmarks], rng, mutual=True)
    places = anchors[neighbours[:, 0]] + _jitter(len(vectors), rng)
    if len(vectors) > len(landmarks):
        for rate in np.linspace(0.3, 0, SETTLING_STEPS, endpoint=False, dtype=np.float32):
            places += rate * _force(places, anchors, neighbours, rng, mutual=False)
    places[landmarks] = anchors
    return _fitted(np.column_stack([places.real, places.imag]))


def _nearest_landmarks(vectors: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """(N, k) positions in `landmarks`, the nearest first. No landmark is its own neighbour."""
    count, columns = min(NEIGHBOURS, max(1, len(landmarks) // 4)), np.ascontiguousarray(vectors[landmarks].T)
    found = np.empty((len(vectors), count), np.intp)
    for some in chunks(np.arange(len(vectors)), 16 * len(landmarks)):
        similarity = vectors[some] @ columns
        own = np.flatnonzero((landmarks >= some[0]) & (landmarks <= some[-1]))
        similarity[landmarks[own] - some[0], own] = -np.inf
        for rank in range(count):  # For so few, this is several times as fast as a partition.
            found[some, rank] = best = similarity.argmax(1)
            similarity[np.arange(len(some)), best] = -np.inf
    return found


def _jitter(count: int, rng: np.random.Generator) -> np.ndarray:
    """Small offsets, without which equal photos would never come apart."""
    return 0.05 * rng.standard_normal(2 * count, np.float32).view(np.complex64)


def _force(
    places: np.ndarray, anchors: np.ndarray, neighbours: np.ndarray, rng: np.random.Generator, *, mutual: bool
) -> np.ndarray:
    """The step of each place. With `mutual`, the places are the anchors, and each pulls on its neighbours too."""
    towards = anchors[neighbours] - places[:, None]
    pull = towards * (PULL / (1 + _squared(towards)))
    away = places[:, None] - anchors[rng.integers(len(anchors), size=(len(places), OTHERS))]
    distance = _squared(away)
    force = pull.sum(1) + (away * (PUSH / ((0.1 + distance) * (1 + distance)))).sum(1)
    if mutual:
        np.subtract.at(force, neighbours.ravel(), pull.ravel())
    return force


def _squared(offsets: np.ndarray) -> np.ndarray:
    return offsets.real**2 + offsets.imag**2


def _fitted(places: np.ndarray) -> np.ndarray:
    """Turned so that the map is widest from left to right, and scaled to the unit square."""
    centred = places - places.mean(0)
    turned = centred @ np.linalg.eigh(centred.T @ centred)[1][:, ::-1]
    return (turned - turned.min(0)) / np.maximum(np.ptp(turned, axis=0), 1e-6)
