"""Transition matrices, counted from the given labels and each sample's (N, C) chances of being in the classes."""

import torch
from torch import Tensor

from noisylab.methods.common.objectives import pick

PSEUDO_COUNT = 10
"""Samples with a uniform label in each row of the matrix, so that no label is impossible; at most 5 % of a class."""
DEVIATIONS = 3
"""By how many standard deviations the flips one way must outnumber those the other way."""
AT_RANDOM = (0.02, 0.5)
"""Within these no label is impossible, and a label is believed where the network has learnt nothing yet."""


def _counts(responsibilities: Tensor, labels: Tensor) -> Tensor:
    classes = responsibilities.shape[1]
    return torch.zeros(classes, classes).index_add_(0, labels, responsibilities).T


def count_matrix(responsibilities: Tensor, labels: Tensor) -> Tensor:
    """(C, C) the share of each label in each class."""
    counts = _counts(responsibilities, labels)
    counts += min(PSEUDO_COUNT, len(labels) / len(counts) / 20) / len(counts)
    return counts / counts.sum(1, keepdim=True)


def without_confusion(matrix: Tensor) -> Tensor:
    """Symmetric noise at the same rate."""
    right = matrix.diagonal().mean()
    return torch.where(torch.eye(len(matrix), dtype=torch.bool), right, (1 - right) / max(len(matrix) - 1, 1))


def share_at_random(logits: Tensor, labels: Tensor) -> float:
    """Even a weak network seldom has the true class in its lower half, where half of all random labels fall."""
    classes = logits.shape[1]
    lower = max(classes // 2, 1)
    in_lower = (logits > pick(logits, labels)[:, None]).sum(1) >= classes - lower
    return float((in_lower.float().mean() * classes / lower).clamp(*AT_RANDOM))


def one_way_matrix(responsibilities: Tensor, labels: Tensor, at_random: float) -> Tensor:
    """Uniform noise, and the flips that go one way only. A weak network's own errors go both ways, and are left out."""
    counts = _counts(responsibilities, labels)
    beyond_chance = counts - counts.mean(1, keepdim=True) * at_random
    excess = beyond_chance - beyond_chance.T
    flips = torch.where(excess > DEVIATIONS * (counts + counts.T + 1).sqrt(), excess, 0)
    rows = flips + beyond_chance.diagonal().clamp(min=1e-3).diag()
    return (1 - at_random) * rows / rows.sum(1, keepdim=True) + at_random / len(rows)
