"""DISC: each sample has a rising threshold for a weak and a strong view, by which it is clean, hard or relabelled."""

from typing import Any

import torch
from torch import Tensor

from noisylab.methods.common.mixing import mixup_within
from noisylab.methods.common.objectives import one_hot, pick
from noisylab.methods.common.scheduled import Scheduled
from noisylab.methods.contract import Epoch, Method, Task
from noisylab.settings import Fraction, Positive, Weight

LEFT_OUT, HARD, CLEAN, RELABELLED = range(4)
"""The first three are the count of views that pass."""
AUTHORS_EPOCHS, Q = 200, 0.7


def summarise(probabilities: Tensor, labels: Tensor) -> Tensor:
    """(B, 6) from (2, B, C): each view's p_y, each view's highest, and the highest of their mean with its class."""
    top, guess = probabilities.mean(0).max(1)
    return torch.stack([*pick(probabilities, labels), *probabilities.amax(2), top, guess.float()], 1)


def sort_samples(summary: Tensor, thresholds: Tensor) -> Tensor:
    passing = (summary[:, :2] > thresholds).sum(1)
    confident = summary[:, 4] > (thresholds.mean(1) + 0.5).clamp(max=0.99)
    return torch.where((passing == 0) & confident, RELABELLED, passing)


def selected_losses(log_probs: Tensor, labels: Tensor, sets: Tensor, hard_weight: float) -> Tensor:
    """(B,), summed over the views."""
    given = pick(log_probs, labels)
    return (-given * (sets == CLEAN) + hard_weight * (1 - (Q * given).exp()) / Q * (sets == HARD)).sum(0)


class Disc(Scheduled):
    name = "disc"
    label = "DISC"
    citation = "Li, Han, Shan and Chen, DISC, CVPR 2023"
    strong_view = True
    auto_compile = False  # Compiled on a GPU, its mixtures gave other losses than on a CPU, for a cause not yet found.

    class Settings(Method.Settings):
        threshold_momentum: Fraction = 0.99
        """m, for each of 200 epochs. A run of E epochs takes it to the power 200 / E."""
        hard_weight: Weight = 1.0
        """λ_h: the weight of the samples that pass in one view only."""
        alpha: Positive = 5.0
        """Mixup draws its weight from Beta(alpha, alpha)."""

    thresholds: Tensor
    sets: Tensor
    corrected: Tensor
    seen: Tensor
    """This epoch's summaries; NaN for a sample that it has not visited."""
    selecting = False

    def __init__(self, settings: Settings, task: Task) -> None:
        super().__init__(settings, task)
        count = len(task.labels)
        self.register_buffer("thresholds", torch.full((count, 2), 1 / count))
        self.register_buffer("sets", torch.full((count,), CLEAN))
        self.register_buffer("corrected", task.labels.clone())
        self.register_buffer("seen", torch.zeros(count, 6), persistent=False)

    def start_epoch(self, epoch: Epoch) -> None:
        self.selecting = epoch.reached(self.task.recipe.warmup)
        self.seen.fill_(torch.nan)

    def loss(self, batch: Any) -> Tensor:
        self.require_epoch("selecting")
        log_probs = self.network(torch.cat([batch.images, batch.strong])).log_softmax(1).unflatten(0, (2, -1))
        self.seen.index_put_((batch.index,), summarise(log_probs.detach().exp(), batch.labels))
        if not self.selecting:
            return -pick(log_probs, batch.labels).sum(0).mean()
        sets = self.sets[batch.index]
        self.keep(batch.index, (sets == CLEAN) | (sets == HARD))
        loss = selected_losses(log_probs, batch.labels, sets, self.settings.hard_weight).mean()
        labels = torch.where(sets == RELABELLED, self.corrected[batch.index], batch.labels)
        for view in (batch.images, batch.strong):
            mixture = mixup_within(sets != LEFT_OUT, view, one_hot(labels, self.task.classes), self.settings.alpha)
            loss = loss + mixture.loss(self.network(mixture.images))
        return loss

    def end_epoch(self, epoch: Epoch) -> None:
        visited, momentum = ~self.seen[:, 0].isnan(), self.settings.threshold_momentum ** (AUTHORS_EPOCHS / epoch.count)
        self.sets.copy_(torch.where(visited, sort_samples(self.seen, self.thresholds), self.sets))
        self.corrected.copy_(torch.where(visited, self.seen[:, 5].nan_to_num().long(), self.corrected))
        risen = torch.lerp(self.seen[:, 2:4], self.thresholds, momentum)
        self.thresholds.copy_(torch.where(visited[:, None], risen, self.thresholds))
