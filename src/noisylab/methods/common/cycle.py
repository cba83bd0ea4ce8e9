"""The three terms of cycle-consistency regularisation. A method declares which of them it has."""

from typing import Any, Literal

import torch
from pydantic import field_validator
from torch import Tensor

from noisylab.methods.common.matrices import (
    ForwardSettings,
    LearnsMatrices,
    LearntMatrix,
    MatrixSettings,
    Term,
    TransitionLoss,
    forward_loss,
    safe_log,
)
from noisylab.methods.common.objectives import one_hot, pick
from noisylab.methods.contract import Group, Task
from noisylab.settings import Number, Positive, Weight


class BackwardSettings(MatrixSettings):
    targets: Literal["hard", "soft"] = "soft"
    """What the backward term is scored against: the network's top class, or its whole prediction."""
    backward_start: Number = -2.0
    """The backward matrix's initial weights."""


class BackwardOnlySettings(BackwardSettings):
    @field_validator("targets")
    @classmethod
    def _reaches_the_network(cls, targets: str) -> str:
        if targets == "hard":
            raise ValueError("with hard targets the backward term alone gives the network no gradient; use soft")
        return targets


class BothSettings(BackwardSettings, ForwardSettings):
    backward_lr: Positive | None = None
    """If set, the backward matrix's learning rate in place of `matrix_lr`."""


class CycleSettings(BothSettings):
    targets: Literal["hard", "soft"] = "hard"
    """What the backward and cycle terms are scored against: the network's top class, or its whole prediction."""
    cycle_weight: Weight = 0.3
    """λ: the weight of the cycle term."""


def target_form(terms: tuple[Term, ...], settings: Any) -> str:
    return f"{settings.targets} targets" if "backward" in terms else ""


def warmup_loss(log_probs: Tensor, labels: Tensor) -> Tensor:
    """Each sample's cross-entropy, less the entropy of its prediction."""
    return (log_probs.exp() * log_probs).sum(-1) - pick(log_probs, labels)


class CycleLoss(TransitionLoss):
    def __init__(self, settings: Any, classes: int, terms: tuple[Term, ...]) -> None:
        super().__init__(settings, classes, terms)
        self.backward_matrix: LearntMatrix | None = None
        self.cycle_weight: float | None = settings.cycle_weight if "cycle" in terms else None
        if "backward" in terms:
            self.hard = settings.targets == "hard"
            own_lr = getattr(settings, "backward_lr", None)
            optimizer: Literal["sgd", "adam"] = "adam" if settings.matrix_optimizer == "adam" else "sgd"
            self.backward_matrix = LearntMatrix(
                classes, settings.backward_start, optimizer, own_lr or settings.matrix_lr
            )

    def mismatch(self, probabilities: Tensor, estimate: Tensor) -> Tensor:
        """The cross-entropy of another estimate of the true class against the network's own."""
        targets = probabilities
        if self.hard:
            targets = torch.zeros_like(probabilities).scatter(-1, probabilities.argmax(-1, keepdim=True), 1.0)
        return -(targets * safe_log(estimate)).sum(-1)

    def terms(self, probabilities: Tensor, labels: Tensor) -> dict[str, Tensor]:
        """The terms that apply, before weighting."""
        terms, forward_matrix = {}, self.transition()
        if forward_matrix is not None:
            terms["forward"] = forward_loss(probabilities, forward_matrix, labels)
        if self.backward_matrix is not None:
            backward_matrix = self.backward_matrix()
            # As published, this is the softmax of a one-hot vector, and so nearly uniform.
            terms["backward"] = self.mismatch(
                probabilities, one_hot(labels, len(backward_matrix)).softmax(1) @ backward_matrix
            )
            if forward_matrix is not None and self.cycle_weight is not None:
                terms["cycle"] = self.mismatch(
                    probabilities, probabilities @ forward_matrix.detach() @ backward_matrix.detach()
                )
        return terms

    def forward(self, probabilities: Tensor, labels: Tensor) -> Tensor:
        terms = self.terms(probabilities, labels)
        if self.cycle_weight is not None:
            terms["cycle"] = self.cycle_weight * terms["cycle"]
        return torch.stack(list(terms.values())).sum(0)


class CycleCorrected(LearnsMatrices):
    """A method whose networks share one correction."""

    def __init__(self, settings: Any, task: Task) -> None:
        super().__init__(settings, task)
        self.correction = CycleLoss(settings, task.classes, self.terms)

    @classmethod
    def form(cls, settings: Any) -> str:
        return target_form(cls.terms, settings)

    def groups(self, stage: str) -> list[Group]:
        return super().groups(stage) + self.correction.groups()

    def transition(self) -> Tensor | None:
        return self.correction.transition()
