"""CORES²: a confidence regulariser, and a sieve that drops samples whose loss is above the mean over all labels."""

from typing import Any, Literal

import torch
from torch import Tensor

from noisylab.methods.common.auto import MANY_CLASSES, fill_auto
from noisylab.methods.common.objectives import masked_mean, pick
from noisylab.methods.common.scheduled import Scheduled
from noisylab.methods.contract import Batch, Epoch, Method, Task
from noisylab.settings import Fraction, Weight

FLOOR = 1e-8  # This is what bounds the regulariser; with a plain log-softmax the loss runs off to minus infinity.


def sieved_losses(logits: Tensor, labels: Tensor, prior: Tensor, beta: Tensor) -> tuple[Tensor, Tensor]:
    """Each sample's regularised loss, and whether it passes the sieve."""
    class_losses = -(logits.softmax(1) + FLOOR).log()
    fit = -pick(logits.log_softmax(1), labels)
    return fit - beta * (class_losses @ prior), fit <= class_losses.mean(1)


class Cores2(Scheduled):
    name = "cores2"
    label = "CORES²"
    citation = "Cheng, Zhu, Li, Gong, Sun and Liu, Learning with Instance-Dependent Label Noise, ICLR 2021"

    class Settings(Method.Settings):
        beta: Weight | Literal["auto"] = "auto"
        """The regulariser's final weight. auto is 10 from 100 classes up, and 2 below."""
        ramp: tuple[Fraction, Fraction] = (0.1, 0.4)
        """The fractions of the run between which the weight rises from zero."""
        sieve_after: Fraction = 0.3
        """The fraction of the run for which every sample passes the sieve."""

    prior: Tensor
    beta: Tensor
    sieving = False

    def __init__(self, settings: Settings, task: Task) -> None:
        super().__init__(settings, task)
        self.register_buffer("prior", task.labels.bincount(minlength=task.classes) / len(task.labels))
        self.register_buffer("beta", torch.zeros(()))

    @classmethod
    def resolve(cls, settings: Any, classes: int) -> Any:
        return fill_auto(settings, beta=10.0 if classes >= MANY_CLASSES else 2.0)

    def start_epoch(self, epoch: Epoch) -> None:
        if epoch.index == 0 and len(epoch.pool) < len(self.kept):
            self.count_prior(epoch)
        start, end = (epoch.at(fraction) for fraction in self.settings.ramp)
        self.beta.fill_(self.settings.beta * min(max((epoch.index - start) / max(end - 1 - start, 1), 0), 1))
        self.sieving = epoch.index > epoch.at(self.settings.sieve_after)

    def decay(self, epoch: Epoch) -> float:
        # The authors divide the rate by 1 + β at β = 2, and by 1 + β / 10 at β = 10.
        return super().decay(epoch) / (1 + float(self.beta) / (10 if self.settings.beta >= 10 else 1))

    def loss(self, batch: Batch) -> Tensor:
        self.require_epoch("sieving")
        losses, passed = sieved_losses(self.network(batch.images), batch.labels, self.prior, self.beta)
        if not self.sieving:
            return losses.mean()
        self.keep(batch.index, passed)
        return masked_mean(losses, passed)

    def end_epoch(self, epoch: Epoch) -> None:
        self.count_prior(epoch)

    def count_prior(self, epoch: Epoch) -> None:
        """The label frequencies of the epoch's samples, less those that the sieve has dropped."""
        passed = self.kept.cpu()[epoch.pool] != 0  # Before the sieve starts, `kept` is NaN and all pass.
        remaining = self.task.labels[epoch.pool][passed].bincount(minlength=self.task.classes)
        if remaining.any():
            self.prior.copy_(remaining / remaining.sum())
