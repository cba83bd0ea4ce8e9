"""ELR+: two networks with mixup, each of which takes its targets from an average of the other's weights."""

import copy
from collections.abc import Iterator
from typing import Any, Literal

import torch
from torch import Tensor, nn

from noisylab.methods.common.auto import MANY_CLASSES, fill_auto
from noisylab.methods.common.objectives import mixup_draw, one_hot, soft_cross_entropy
from noisylab.methods.common.scheduled import Scheduled
from noisylab.methods.contract import Batch, Epoch, Steps, Task
from noisylab.methods.elr import MARGIN, Elr
from noisylab.methods.sample_table import SampleTable
from noisylab.settings import Fraction, Positive

AVERAGE_SPANS = 235
"""The authors' run on CIFAR-10 is this many times as long as the memory of its average."""


def mixed_losses(logits: Tensor, labels: Tensor, targets: Tensor, weight: Tensor | float, *, refine: bool) -> Tensor:
    """(B,), from the mixed one-hot labels and the mixed targets."""
    if refine:
        labels = labels * targets / (labels * targets).sum(1, keepdim=True).clamp(min=1e-12)
    agreement = (targets * logits.softmax(1).clamp(MARGIN, 1 - MARGIN)).sum(1)
    return soft_cross_entropy(logits, labels) + weight * (-agreement).log1p()


class ElrPlus(Scheduled):
    name = "elr_plus"
    label = "ELR+"
    citation = Elr.citation
    joint = True

    class Settings(Elr.Settings):
        alpha: Positive = 1.0
        """Mixup draws its weight from Beta(alpha, alpha)."""
        average_momentum: Fraction = 0.997
        """γ, for each step. A run of S steps has at most 1 − 235 / S."""
        ramp: Positive | Literal["auto"] = "auto"
        """The fraction of the run over which γ rises. auto is 0.41 from 100 classes up, and 0.51 below."""
        refine: bool | Literal["auto"] = "auto"
        """Whether labels are multiplied by the targets, and λ rises as γ does. auto is true from 100 classes up."""

    elapsed: Tensor
    """The ramp's share that is done at the start of this epoch, and its rise within it."""
    learner = 0
    momentum = 0.0

    def __init__(self, settings: Settings, task: Task) -> None:
        super().__init__(settings, task)
        self.averages = copy.deepcopy(self.networks).requires_grad_(False)
        self.targets: Any = nn.ModuleList(SampleTable(len(task.labels), task.classes) for _ in range(2))
        self.register_buffer("elapsed", torch.zeros(2))

    @classmethod
    def members(cls, settings: Any, asked: int | None, usual: int) -> int:
        return 2

    @classmethod
    def resolve(cls, settings: Any, classes: int) -> Any:
        many = classes >= MANY_CLASSES
        return fill_auto(Elr.resolve(settings, classes), ramp=0.41 if many else 0.51, refine=many)

    def start_epoch(self, epoch: Epoch) -> None:
        self.elapsed.copy_(torch.tensor([epoch.index, 1]) / (self.settings.ramp * epoch.count))
        steps = epoch.count * max(len(epoch.pool) / epoch.batch_size, 1)
        self.momentum = min(self.settings.average_momentum, max(1 - AVERAGE_SPANS / steps, 0))

    def passes(self, epoch: Epoch) -> Iterator[Steps]:
        for self.learner in (0, 1):
            yield epoch.batches()

    def risen(self, batch: Batch) -> Tensor:
        return (-5 * (1 - (self.elapsed[0] + self.elapsed[1] * batch.progress).clamp(max=1)) ** 2).exp()

    def loss(self, batch: Batch) -> Tensor:
        self.require_epoch("learner")
        settings, table = self.settings, self.targets[self.learner]
        with torch.no_grad():
            others = self.averages[1 - self.learner](batch.images).softmax(1)
        targets = torch.lerp(others, table.values[batch.index], settings.target_momentum)
        table.write(batch.index, targets)
        weight, order = mixup_draw(settings.alpha, batch.images)
        images, labels, targets = (
            torch.lerp(rows[order], rows, torch.maximum(weight, 1 - weight))
            for rows in (batch.images, one_hot(batch.labels, self.task.classes), targets)
        )
        pull = settings.target_weight * (self.risen(batch) if settings.refine else 1)
        return mixed_losses(self.networks[self.learner](images), labels, targets, pull, refine=settings.refine).mean()

    def after_step(self, batch: Batch) -> None:
        pairs = zip(self.averages[self.learner].parameters(), self.networks[self.learner].parameters(), strict=True)
        share = 1 - self.momentum * self.risen(batch)
        for average, live in pairs:
            average.lerp_(live, share)

    def end_epoch(self, epoch: Epoch) -> None:
        for table in self.targets:
            table.commit()

    def predict(self, images: Tensor) -> Tensor:
        return ((self.networks[0](images) + self.networks[1](images)) / 2).softmax(1)
