"""Sparse over-parameterisation: each sample has parameters that take up the noise of its label, and start near zero."""

from typing import Any, ClassVar, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from noisylab.methods.common.auto import MANY_CLASSES, fill_auto
from noisylab.methods.common.objectives import one_hot, pick
from noisylab.methods.contract import Batch, Group, Method, Task
from noisylab.settings import Positive, Weight

FLOOR = 1e-4
AUTHORS_BATCH = 128


def sop_losses(logits: Tensor, labels: Tensor, u: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
    """Each sample's loss, and the (B, C) probabilities with the noise added. u is (B, 1) and v is (B, C)."""
    given = one_hot(labels, logits.shape[1])
    added, taken = u.square().clamp(max=1) * given, v.square().clamp(max=1) * (1 - given)
    noisy = functional.normalize((logits.softmax(1) + added - taken.detach()).clamp(min=FLOOR), p=1).clamp(min=FLOOR)
    error = one_hot(logits.argmax(1), logits.shape[1]) + added - taken - given
    return error.square().sum(1) - pick(noisy, labels).log(), noisy


class Sop(Method):
    name = "sop"
    label = "SOP"
    citation = "Liu, Zhu, Qu and You, Robust Training under Label Noise by Over-parameterization, ICML 2022"
    authors_epochs: ClassVar[int] = 120

    class Settings(Method.Settings):
        u_lr: Positive | Literal["auto"] = "auto"
        """The constant rate of u, which raises the given label, at batch 128. auto is 1 from 100 classes up, or 10."""
        v_lr: Positive = 10.0
        """Likewise that of v, which lowers the other classes."""

    def __init__(self, settings: Settings, task: Task) -> None:
        super().__init__(settings, task)
        # They grow by a factor at each visit, so a shorter run must start them higher.
        deviation = min(10 ** (-8 * min(task.recipe.epochs / self.authors_epochs, 1)), 0.01)
        self.u = nn.Parameter(deviation * torch.randn(len(task.labels), 1))
        self.v = nn.Parameter(deviation * torch.randn(len(task.labels), task.classes))

    @classmethod
    def resolve(cls, settings: Any, classes: int) -> Any:
        return fill_auto(settings, u_lr=1.0 if classes >= MANY_CLASSES else 10.0)

    def groups(self, stage: str) -> list[Group]:
        rates = (self.u, self.settings.u_lr), (self.v, self.settings.v_lr)
        scale = min(self.task.recipe.batch_size, len(self.u)) / AUTHORS_BATCH
        return [*super().groups(stage), *(Group([one], "sgd", scale * lr, 0, 0, scheduled=False) for one, lr in rates)]

    def loss(self, batch: Batch) -> Tensor:
        return sop_losses(self.network(batch.images), batch.labels, self.u[batch.index], self.v[batch.index])[0].mean()


class SopPlus(Sop):
    name = "sop_plus"
    label = "SOP+"
    authors_epochs = 300
    strong_view = True

    class Settings(Sop.Settings):
        consistency_weight: Weight = 0.9
        """The weight of the strong view's KL divergence from the weak view's prediction."""
        balance_weight: Weight = 0.1
        """The weight of the term that keeps the batch's mean prediction uniform."""

    def loss(self, batch: Any) -> Tensor:
        weak, strong = self.network(torch.cat([batch.images, batch.strong])).chunk(2)
        losses, noisy = sop_losses(weak, batch.labels, self.u[batch.index], self.v[batch.index])
        teacher = weak.detach().log_softmax(1)
        consistency = functional.kl_div(strong.log_softmax(1), teacher, reduction="batchmean", log_target=True)
        balance = -noisy.mean(0).log().mean()
        return losses.mean() + self.settings.consistency_weight * consistency + self.settings.balance_weight * balance
