"""Losses through a transition matrix, T[i, j] = P(given label j | true class i)."""

from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from noisylab.errors import NoisylabError
from noisylab.losses.base import Loss, full_precision
from noisylab.methods import ccr, forward, volminnet
from noisylab.methods.common.cycle import CycleLoss, warmup_loss
from noisylab.methods.common.matrices import LearnsMatrices, TransitionLoss, forward_loss

ROW_TOLERANCE = 0.02
"""A matrix that was rounded for print still passes."""
_MATRIX_SETTINGS = ("matrix_start", "matrix_optimizer", "matrix_lr")


class Forward(Loss):
    """Forward correction (Patrini et al., 2017) through a given (C, C) matrix, whose rows sum to 1."""

    method = forward.Forward
    matrix: Tensor

    def __init__(self, matrix: Tensor | np.ndarray | list[list[float]]) -> None:
        try:
            given = matrix.detach() if isinstance(matrix, Tensor) else torch.tensor(np.array(matrix, np.float32))
        except (TypeError, ValueError) as error:
            raise NoisylabError(f"Forward: the matrix must be a table of numbers: {error}") from None
        if given.ndim != 2 or given.shape[0] != given.shape[1]:
            raise NoisylabError(f"Forward: the matrix must be of shape (classes, classes), not {tuple(given.shape)}")
        super().__init__(len(given))
        self.register_buffer("matrix", given.to(torch.float32, copy=True))
        if not (self.matrix >= 0).all():
            raise self._error("the matrix has an entry that is negative or not a number")
        sums = self.matrix.sum(1)
        if (off := (sums - 1).abs()).max() > ROW_TOLERANCE:
            raise self._error(
                f"row {int(off.argmax())} of the matrix sums to {float(sums[off.argmax()]):.3g}, not 1."
                " Rows are true classes and columns are given labels."
            )

    def forward(self, logits: Tensor, labels: Tensor) -> Tensor:
        logits, labels = self._checked(logits, labels)
        with full_precision(logits):
            return forward_loss(logits.softmax(1), self.matrix, labels).mean()

    def transition(self) -> Tensor:
        """A copy of the matrix."""
        return self.matrix.clone()


class _Learnt(Loss):
    method: ClassVar[type[LearnsMatrices]]
    objective: ClassVar[type[TransitionLoss]]

    def __init__(self, classes: int, **settings: Any) -> None:
        super().__init__(classes, **settings)
        self.correction = self.objective(self.settings, self.classes, self.method.terms)

    def forward(self, logits: Tensor, labels: Tensor) -> Tensor:
        logits, labels = self._checked(logits, labels)
        with full_precision(logits):
            return self.correction(logits.softmax(1), labels).mean()

    @torch.no_grad()
    def transition(self) -> Tensor:
        """The (C, C) estimate so far, with no gradient."""
        matrix = self.correction.transition()
        assert matrix is not None
        return matrix

    def optimizers(self) -> list[torch.optim.Optimizer]:
        """New optimisers for the matrices, like the method's. Step them along with the network's."""
        made: list[torch.optim.Optimizer] = []
        for group in self.correction.groups():
            assert group.lr is not None and group.momentum is not None
            if group.optimizer == "adam":
                made.append(torch.optim.Adam(group.parameters, group.lr, betas=(group.momentum, 0.999)))
            else:
                made.append(torch.optim.SGD(group.parameters, group.lr, group.momentum))
        return made


class VolMinNet(_Learnt):
    """The forward loss through a learnt matrix whose volume is kept small (Li et al., 2021)."""

    method, objective = volminnet.VolMinNet, volminnet.VolumeLoss
    accepts = ("volume_weight", *_MATRIX_SETTINGS)


class CCR(_Learnt):
    """Cycle-consistency regularisation (Cheng et al., 2022), which learns a forward and a backward matrix."""

    method, objective = ccr.Ccr, CycleLoss
    accepts = ("cycle_weight", "targets", *_MATRIX_SETTINGS, "backward_start", "backward_lr")

    def forward(self, logits: Tensor, labels: Tensor, *, warmup: bool = False) -> Tensor:
        """In the `warmup` the loss is cross-entropy less the prediction's entropy, and the matrices rest."""
        if not warmup:
            return super().forward(logits, labels)
        logits, labels = self._checked(logits, labels)
        with full_precision(logits):
            return warmup_loss(logits.log_softmax(1), labels).mean()
