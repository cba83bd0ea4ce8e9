"""Label noise. A transition matrix T has T[i, j] = P(given label j | true class i), so its rows sum to 1."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from noisylab.errors import NoisylabError, suggest
from noisylab.noise.names import KINDS

_INSTANCE_RATE_DEVIATION = 0.1
_CHUNK_VALUES = 1 << 22


class NoisyLabels(NamedTuple):
    labels: np.ndarray
    """(N,) int64."""
    matrix: np.ndarray
    """The (C, C) matrix that made the labels; for instance noise, each class's mean label distribution."""


def add_label_noise(
    kind: str,
    rate: float,
    labels: np.ndarray,
    class_count: int,
    rng: np.random.Generator,
    *,
    class_map: Mapping[int, int] | None = None,
    images: np.ndarray | None = None,
    eligible: np.ndarray | None = None,
) -> NoisyLabels:
    """Change some of the labels to another class.

    Args:
        kind: "symmetric", "randmat", "pair", "classmap" or "instance".
        rate: The share of labels to flip. Symmetric, randmat and pair noise flip exactly round(rate * N) labels, and
            instance noise about as many. Classmap noise flips this share of the classes that `class_map` moves.
        labels: The (N,) true labels. The array is not changed.
        class_count: The number of classes.
        rng: The source of randomness.
        class_map: For classmap noise, the class to which each class's labels flip.
        images: For instance noise, the uint8 images of shape (N, H, W, C).
        eligible: A boolean mask of the samples that may flip. It does not change how many labels flip.

    Returns:
        The noisy labels, and the transition matrix that made them.

    Example:
        noisy, matrix = add_label_noise("symmetric", 0.2, labels, 10, np.random.default_rng(0))
    """
    if kind not in KINDS:
        raise NoisylabError(f"unknown label noise '{kind}'. {suggest(kind, KINDS)}")
    if not 0 <= rate <= 1:
        raise NoisylabError(f"the rate of label noise must lie between 0 and 1, not {rate}")
    labels = _checked_labels(labels, class_count)
    eligible = np.ones(len(labels), bool) if eligible is None else np.asarray(eligible)
    if eligible.dtype != bool or eligible.shape != labels.shape:
        raise NoisylabError(f"eligible must be a boolean mask of {len(labels)} samples")
    if rate == 0:
        return NoisyLabels(labels, np.eye(class_count))
    if class_count < 2:
        raise NoisylabError(f"label noise needs at least 2 classes, but there is {class_count}")
    if kind == "instance":
        return _instance_noise(rate, labels, class_count, rng, images, eligible)

    targets = _flip_targets(kind, class_count, rng, class_map)
    moves = targets.sum(axis=1) > 0
    flipped = _choose(eligible & moves[labels], round(rate * int(moves[labels].sum())), rng)
    noisy = labels.copy()
    for true_class in np.unique(labels[flipped]):
        members = flipped[labels[flipped] == true_class]
        noisy[members] = rng.choice(class_count, len(members), p=targets[true_class])
    return NoisyLabels(noisy, np.diag(1 - rate * moves) + rate * targets)


def realised_matrix(true: np.ndarray, given: np.ndarray, class_count: int) -> np.ndarray:
    """Return the (C, C) matrix whose entry [i, j] is the share of true class i that was given label j.

    A class with no samples gets a 1 on the diagonal.
    """
    true, given = _checked_labels(true, class_count), _checked_labels(given, class_count)
    if true.shape != given.shape:
        raise NoisylabError(f"there are {len(true)} true labels but {len(given)} given ones")
    counts = np.bincount(true * class_count + given, minlength=class_count**2).reshape(class_count, class_count)
    counts += np.diag(~counts.any(axis=1))
    return counts / counts.sum(axis=1, keepdims=True)


def matrix_error(estimate: np.ndarray, true: np.ndarray) -> float:
    """Return sum(|estimate - true|) / sum(|true|). For transition matrices, it lies between 0 and 2."""
    if np.shape(estimate) != np.shape(true):
        raise NoisylabError(f"cannot compare a matrix of shape {np.shape(estimate)} with one of {np.shape(true)}")
    return float(np.abs(np.subtract(estimate, true, dtype=float)).sum() / np.abs(true).sum())


def dominance_warning(matrix: np.ndarray) -> str | None:
    """A warning if some class is given one wrong label at least as often as its own."""
    own = np.diag(matrix)
    rival = (matrix - np.diag(own)).max(axis=1)
    lost = np.flatnonzero((rival > 0) & (own <= rival + 1e-12))
    if not len(lost):
        return None
    worst = lost[np.argmax(rival[lost] - own[lost])]
    return (
        f"the true class no longer dominates in {len(lost)} of {len(own)} classes: class {worst} keeps its label "
        f"{100 * own[worst]:.1f} % of the time and is given one wrong label {100 * rival[worst]:.1f} % of the time"
    )


def _checked_labels(labels: np.ndarray, class_count: int) -> np.ndarray:
    labels = np.asarray(labels)
    if labels.ndim != 1 or (labels.size and labels.dtype.kind not in "iu"):
        raise NoisylabError(f"labels must be a row of whole numbers, not {labels.dtype} of shape {labels.shape}")
    outside = labels[(labels < 0) | (labels >= class_count)]
    if len(outside):
        raise NoisylabError(f"label {outside[0]} is outside the classes 0 to {class_count - 1}")
    return labels.astype(np.int64)


def _flip_targets(
    kind: str, class_count: int, rng: np.random.Generator, class_map: Mapping[int, int] | None
) -> np.ndarray:
    """Where a flipped label of each class goes: a distribution over the other classes, or zeros if it never flips."""
    identity = np.eye(class_count)
    if kind == "pair":
        return np.roll(identity, 1, axis=1)
    if kind == "classmap":
        if not class_map:
            raise NoisylabError("classmap noise needs a map of similar classes, and this dataset has none")
        targets = np.zeros_like(identity)
        for source, target in class_map.items():
            if not (0 <= source < class_count and 0 <= target < class_count):
                raise NoisylabError(f"the class map sends {source} to {target}, but classes end at {class_count - 1}")
            targets[source, target] = source != target
        return targets
    weights = 1 - identity
    if kind == "randmat":
        weights *= rng.uniform(0.1, 1, weights.shape)
    return weights / weights.sum(axis=1, keepdims=True)


def _choose(mask: np.ndarray, count: int, rng: np.random.Generator, weights: np.ndarray | None = None) -> np.ndarray:
    candidates = np.flatnonzero(mask)
    if count > len(candidates):
        raise NoisylabError(
            f"{count} labels must flip, but only {len(candidates)} of {len(mask)} samples are eligible. "
            "Lower a rate, or let label noise and image noise overlap."
        )
    if weights is None or not count:
        return rng.permutation(candidates)[:count]
    return rng.choice(candidates, count, replace=False, p=weights[candidates] / weights[candidates].sum())


def _instance_noise(
    rate: float,
    labels: np.ndarray,
    class_count: int,
    rng: np.random.Generator,
    images: np.ndarray | None,
    eligible: np.ndarray,
) -> NoisyLabels:
    """Xia et al., "Part-dependent Label Noise", NeurIPS 2020. Pixels count from 0 to 255, as in the authors' code."""
    if images is None or images.dtype != np.uint8 or images.ndim != 4 or len(images) != len(labels):
        raise NoisylabError(f"instance noise needs {len(labels)} uint8 images of one size, shaped (N, H, W, C)")
    rates = _truncated_normal(rate, len(labels), rng)
    flips = rng.random(len(labels)) < rates
    flipped = np.flatnonzero(flips) if eligible.all() else _choose(eligible, int(flips.sum()), rng, rates)
    draws = rng.random(len(labels))

    value_count = int(np.prod(images.shape[1:]))
    step = max(1, _CHUNK_VALUES // max(value_count, class_count))
    wrong = labels.copy()
    matrix = np.eye(class_count)
    for true_class in np.unique(labels):
        members = np.flatnonzero(labels == true_class)
        projection = rng.standard_normal((value_count, class_count))
        row = np.zeros(class_count)
        for start in range(0, len(members), step):
            chunk = members[start : start + step]
            logits = images[chunk].reshape(len(chunk), -1).astype(float) @ projection
            logits[:, true_class] = -np.inf
            shares = np.exp(logits - logits.max(axis=1, keepdims=True))
            cumulative = shares.cumsum(axis=1)
            wrong[chunk] = (cumulative <= draws[chunk, None] * cumulative[:, -1:]).sum(axis=1)
            row += rates[chunk] @ (shares / cumulative[:, -1:])
        matrix[true_class] = row / len(members)
        matrix[true_class, true_class] = 1 - rates[members].mean()
    noisy = labels.copy()
    noisy[flipped] = wrong[flipped]
    return NoisyLabels(noisy, matrix)


def _truncated_normal(mean: float, count: int, rng: np.random.Generator) -> np.ndarray:
    values = np.full(count, -1.0)
    while (outside := (values <= 0) | (values > 1)).any():
        values[outside] = rng.normal(mean, _INSTANCE_RATE_DEVIATION, int(outside.sum()))
    return values
