"""Estimating the transition matrix from anchors: samples that almost surely belong to one class."""

import math
from typing import Any, Literal

import torch
from torch import Tensor

from noisylab.methods.common.auto import MANY_CLASSES, fill_auto
from noisylab.methods.common.predictions import pool_predictions
from noisylab.methods.common.staged import PREPARE, Staged
from noisylab.methods.contract import Epoch, Group, Method, Task
from noisylab.settings import Fraction, Positive, added


def anchor_matrix(probabilities: Tensor, labels: Tensor, quantile: float) -> Tensor:
    """Row i is the noisy posterior of the sample that is most like class i, short of the `quantile`."""
    count, classes = probabilities.shape
    anchors = probabilities.argmax(0)
    if quantile < 1:
        bars = probabilities.kthvalue(math.ceil(quantile * (count - 1) - 1e-9) + 1, dim=0).values
        highest, below = torch.where(probabilities < bars, probabilities, -1).max(0)
        # A class that is rarer than 1 - quantile would get its anchor from another class.
        usable = (highest >= 0) & (probabilities[below].argmax(1) == torch.arange(classes))
        anchors = torch.where(usable, below, anchors)
    labelled = labels.bincount(minlength=classes) > 0
    return torch.where(labelled[:, None], probabilities[anchors], torch.eye(classes))


class Anchored(Staged):
    class Settings(Method.Settings):
        first_stage: Positive = 2 / 7
        """The length of the cross-entropy stage, as a multiple of the recipe's epochs and on top of them."""
        plain_first_stage: bool = added(False, as_before=False)
        """Whether that stage has a constant learning rate and no momentum, as in the authors' code of T-Revision."""
        anchor_quantile: Fraction | Literal["auto"] = "auto"
        """Samples from this quantile up are outliers; 1 has none. auto is 1 from 100 classes up, and 0.97 below."""

    matrix: Tensor
    """Zero until it has been estimated."""

    def __init__(self, settings: Any, task: Task) -> None:
        super().__init__(settings, task)
        self.register_buffer("matrix", torch.zeros(task.classes, task.classes))

    @classmethod
    def resolve(cls, settings: Any, classes: int) -> Any:
        return fill_auto(settings, anchor_quantile=1.0 if classes >= MANY_CLASSES else 0.97)

    def groups(self, stage: str) -> list[Group]:
        return self.plain_groups() if stage == PREPARE and self.settings.plain_first_stage else super().groups(stage)

    def estimate(self, probabilities: Tensor, labels: Tensor) -> Tensor:
        return anchor_matrix(probabilities, labels, self.settings.anchor_quantile)

    def begin(self, epoch: Epoch) -> None:
        if not self.matrix.any():
            self.matrix.copy_(self.estimate(*pool_predictions(self.network, epoch, self.task)))

    def transition(self) -> Tensor | None:
        return self.matrix if self.matrix.any() else None
