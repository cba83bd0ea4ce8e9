"""A network's view of the training set, within bounded memory however many samples and classes there are."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from noisylab.methods.contract import Epoch, Task

LARGEST_TABLE = 2**26
"""The most probabilities that are held at once."""


def pool_losses(network: nn.Module, epoch: Epoch, task: Task) -> Tensor:
    """The cross-entropy of every sample of the pool, on the CPU."""
    rows = max(LARGEST_TABLE // task.classes, 1)
    return torch.cat(
        [
            functional.cross_entropy(epoch.logits(network, part).cpu(), task.labels[part], reduction="none")
            for part in np.split(epoch.pool, range(rows, len(epoch.pool), rows))
        ]
    )


def pool_predictions(network: nn.Module, epoch: Epoch, task: Task) -> tuple[Tensor, Tensor]:
    """Probabilities and given labels, on the CPU, of the pool or of as large a random part of it as fits."""
    samples, rows = epoch.pool, max(LARGEST_TABLE // task.classes, 1)
    if len(samples) > rows:
        samples = np.sort(epoch.rng.choice(samples, rows, replace=False))
    return epoch.logits(network, samples).softmax(1).cpu(), task.labels[samples]
