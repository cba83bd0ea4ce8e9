"""Subsets of the training samples: an epoch's balanced pool under `epoch_samples`, and the trusted subset."""

import numpy as np
import torch
from torch import Tensor

from noisylab.errors import NoisylabError
from noisylab.training.diagnostics import Truth
from noisylab.utils.streams import Stream, generator


def _quota(size: int, distinct_labels: int) -> int:
    return max(1, size // distinct_labels)


def balanced_pool(labels: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """Up to size / classes samples of each label."""
    groups = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    return np.sort(np.concatenate([rng.permutation(group)[: _quota(size, len(groups))] for group in groups]))


def noise_of_pool(
    truth: Truth, labels: np.ndarray, classes: int, size: int | None
) -> tuple[float | None, np.ndarray | None]:
    """The expected share of flipped labels in an epoch, and its transition matrix. What is unknown is None.

    Balancing goes by the given label, so it favours the samples that were flipped to a rare one.
    """
    if size is None:
        return None if truth.flipped is None else float(truth.flipped.mean()), truth.matrix
    counts = np.bincount(labels, minlength=classes)
    chance = np.minimum(_quota(size, int(np.count_nonzero(counts))) / np.maximum(counts, 1), 1)
    rate = None if truth.flipped is None else float(np.average(truth.flipped, weights=chance[labels]))
    return rate, None if truth.matrix is None else truth.matrix * chance / (truth.matrix @ chance)[:, None]


def trusted_subset(
    privileged: bool, flipped: np.ndarray | None, seed: int, share: float
) -> tuple[Tensor, Tensor] | None:
    """Samples of which a privileged method learns whether their labels are right. A share holds every smaller one."""
    if not privileged:
        raise NoisylabError(
            "only a method whose `privileged` returns True can use task.trusted. Tables mark such methods."
        )
    if not 0 <= share <= 1:
        raise NoisylabError(f"the share of trusted samples must lie between 0 and 1, not {share}")
    if flipped is None:
        return None
    order = generator(seed, Stream.TRUSTED_SAMPLES).permutation(len(flipped))
    samples = np.sort(order[: round(share * len(order))])
    return torch.from_numpy(samples), torch.from_numpy(~flipped[samples])
