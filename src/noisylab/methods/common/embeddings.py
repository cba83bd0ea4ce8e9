"""A network's features of the training set, within bounded memory. On frozen features they are its inputs."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from noisylab.methods.common.predictions import LARGEST_TABLE
from noisylab.methods.contract import Epoch, Task, feature_width, logits_and_features


def is_frozen(task: Task) -> bool:
    return len(task.input_shape) == 1


def width_of(network: nn.Module, task: Task) -> int:
    return task.input_shape[0] if is_frozen(task) else feature_width(network, task.input_shape)


def features_of_batch(network: nn.Module, images: Tensor, task: Task) -> Tensor:
    return images if is_frozen(task) else logits_and_features(network, images)[1]


def features_of(network: nn.Module, samples: np.ndarray, epoch: Epoch, task: Task) -> Tensor:
    """On the CPU."""
    return (epoch.logits(nn.Identity(), samples) if is_frozen(task) else epoch.features(network, samples)).cpu()


def in_parts(samples: np.ndarray, width: int) -> list[np.ndarray]:
    """Few enough at a time that `width` numbers for each can be held."""
    rows = max(LARGEST_TABLE // width, 1)
    return np.split(samples, range(rows, len(samples), rows))


def features_by_label(network: nn.Module, most: int, epoch: Epoch, task: Task) -> Iterator[tuple[int, Tensor]]:
    """For each label that occurs, the features of up to `most` random samples, in the order of their numbers."""
    for label in task.labels.unique().tolist():
        samples = torch.nonzero(task.labels == label).flatten().numpy()
        yield label, features_of(network, np.sort(epoch.rng.permutation(samples)[:most]), epoch, task)
