"""Transition matrices. T[i, j] = P(given label j | true class i), so rows sum to 1 and the noisy posterior is p @ T."""

import math
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor, nn

from noisylab.errors import NoisylabError
from noisylab.methods.common.auto import MANY_CLASSES, fill_auto
from noisylab.methods.common.objectives import pick
from noisylab.methods.contract import Group, Method
from noisylab.settings import Number, Positive

FLOOR = 1e-12
Term = Literal["forward", "backward", "cycle"]
SETTING_OF_TERM = {"forward": "matrix_start", "backward": "backward_start", "cycle": "cycle_weight"}


def safe_log(probabilities: Tensor) -> Tensor:
    return probabilities.clamp(min=FLOOR).log()


def forward_loss(probabilities: Tensor, matrix: Tensor, labels: Tensor) -> Tensor:
    """Each sample's cross-entropy between its noisy posterior and its given label."""
    return -safe_log(pick(probabilities @ matrix, labels))


def default_start(classes: int) -> float:
    """The authors' values at 10 and 100 classes. Elsewhere above 10, the one that puts the diagonal at a half."""
    if classes <= 10:
        return -2.0
    return -4.5 if classes == 100 else -math.log(classes - 2)


class MatrixSettings(Method.Settings):
    matrix_optimizer: Literal["auto", "sgd", "adam"] = "auto"
    """auto is Adam for the forward matrix from 100 classes up, and otherwise SGD."""
    matrix_lr: Positive = 0.01
    """The matrices' learning rate. It follows the recipe's schedule."""


class ForwardSettings(MatrixSettings):
    matrix_start: Number | Literal["auto"] = "auto"
    """The forward matrix's initial weights. auto is -2 up to 10 classes, -4.5 at 100, and else -ln(classes - 2)."""


def resolve_matrices(settings: Any, classes: int, terms: tuple[Term, ...]) -> Any:
    """The optimiser stays auto where it is Adam for the forward matrix and SGD for a backward one."""
    optimizer = "sgd"
    if classes >= MANY_CLASSES and "forward" in terms:
        optimizer = "auto" if "backward" in terms else "adam"
    return fill_auto(settings, matrix_start=default_start(classes), matrix_optimizer=optimizer)


class LearnsMatrices(Method):
    terms: ClassVar[tuple[Term, ...]] = ("forward",)
    """The terms of its loss."""

    @classmethod
    def resolve(cls, settings: Any, classes: int) -> Any:
        for term, setting in SETTING_OF_TERM.items():
            if (term in cls.terms) != hasattr(settings, setting):
                raise NoisylabError(f"{cls.__name__} needs both or neither of '{term}' in `terms` and `{setting}`")
        return resolve_matrices(super().resolve(settings, classes), classes, cls.terms)


class LearntMatrix(nn.Module):
    """Ones on the diagonal and sigmoids elsewhere, with normalised rows. The diagonal is always a row's largest."""

    def __init__(self, classes: int, start: float, optimizer: Literal["sgd", "adam"], lr: float) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.full((classes, classes), start))
        self.optimizer, self.lr = optimizer, lr

    def forward(self) -> Tensor:
        diagonal = torch.eye(len(self.weights), dtype=torch.bool, device=self.weights.device)
        entries = torch.where(diagonal, 1.0, self.weights.sigmoid())
        return entries / entries.sum(1, keepdim=True)

    def group(self) -> Group:
        # Weight decay would drag every sigmoid towards a half.
        return Group([self.weights], self.optimizer, self.lr, momentum=0.9, weight_decay=0.0)


class TransitionLoss(nn.Module):
    """A loss with learnt matrices: from (..., B, C) probabilities and (B,) given labels to (..., B) losses."""

    def __init__(self, settings: Any, classes: int, terms: tuple[Term, ...] = ("forward",)) -> None:
        super().__init__()
        self.forward_matrix: LearntMatrix | None = None
        if "forward" in terms:
            settings = resolve_matrices(settings, classes, terms)
            optimizer: Literal["sgd", "adam"] = "sgd" if settings.matrix_optimizer == "sgd" else "adam"
            self.forward_matrix = LearntMatrix(classes, settings.matrix_start, optimizer, settings.matrix_lr)

    def groups(self) -> list[Group]:
        return [matrix.group() for matrix in self.children() if isinstance(matrix, LearntMatrix)]

    def transition(self) -> Tensor | None:
        return None if self.forward_matrix is None else self.forward_matrix()
