"""Deep self-learning: a few prototypes stand for each class, and the nearest ones give each sample a second label."""

from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from noisylab.methods.common.embeddings import features_by_label, features_of, in_parts, is_frozen
from noisylab.methods.common.scheduled import Scheduled
from noisylab.methods.contract import Batch, Epoch, Method, Task
from noisylab.settings import Count, Fraction

DENSE_SHARE, CLOSEST = 0.4, 0.95


def density_and_closeness(similarities: Tensor, cut: Tensor | float) -> tuple[Tensor, Tensor]:
    """ρ and η. Of two samples that are equally dense, the first counts as the denser."""
    density = (similarities - cut).sign().sum(1)
    rank = (-density).argsort(stable=True).argsort()
    nearest_denser = torch.where(rank < rank[:, None], similarities, -1).amax(1)
    return density, torch.where(rank == 0, similarities.amin(1), nearest_denser)


def choose_prototypes(density: Tensor, closeness: Tensor, count: int) -> Tensor:
    """The densest that are not too close to a denser one, filled up with the densest others."""
    return ((closeness >= CLOSEST) * (2 * len(density) + 1) - density).argsort(stable=True)[:count]


class DeepSelf(Scheduled):
    name = "deepself"
    label = "DeepSelf"
    citation = "Han, Luo and Wang, Deep Self-Learning From Noisy Labels, ICCV 2019"

    class Settings(Method.Settings):
        prototypes: Count = 8
        """K: the count for each class."""
        drawn: Annotated[Count, Field(le=8_192)] = 1_280
        """m: the most samples of a class that they are chosen from."""
        corrected_weight: Fraction = 0.5
        """α: the weight of the prototypes' label, against 1 − α for the given one."""

    corrected: Tensor

    def __init__(self, settings: Settings, task: Task) -> None:
        super().__init__(settings, task)
        self.register_buffer("corrected", task.labels.clone())

    def start_epoch(self, epoch: Epoch) -> None:
        task = self.task
        if is_frozen(task) and epoch.index == 0:
            self.correct(np.arange(len(task.labels)), epoch)
        elif not is_frozen(task) and epoch.reached(task.recipe.warmup):
            self.correct(epoch.pool, epoch)

    def correct(self, samples: np.ndarray, epoch: Epoch) -> None:
        """The mean cosine to a class's prototypes is the product with their mean."""
        means = {}
        for label, features in features_by_label(self.network, self.settings.drawn, epoch, self.task):
            units = functional.normalize(features)
            similarities = units @ units.T
            cut = similarities.flatten().kthvalue(round((1 - DENSE_SHARE) * len(units) ** 2)).values
            chosen = choose_prototypes(*density_and_closeness(similarities, cut), self.settings.prototypes)
            means[label] = units[chosen].mean(0)
        labels, centres, corrected = torch.tensor(list(means)), torch.stack(list(means.values())), self.corrected.cpu()
        for part in in_parts(samples, max(centres.shape)):
            corrected[part] = labels[(features_of(self.network, part, epoch, self.task) @ centres.T).argmax(1)]
        self.corrected.copy_(corrected)

    def loss(self, batch: Batch) -> Tensor:
        self.require_epoch()
        logits = self.network(batch.images)
        given, corrected = (
            functional.cross_entropy(logits, one) for one in (batch.labels, self.corrected[batch.index])
        )
        return torch.lerp(given, corrected, self.settings.corrected_weight)
