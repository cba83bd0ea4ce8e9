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
"""How far a row's sum may be from 1, so that a matrix with rounded entries is accepted."""
_MATRIX_SETTINGS = ("matrix_start", "matrix_optimizer", "matrix_lr")


class Forward(Loss):
    """Forward correction (Patrini et al., 2017), for a transition matrix that you know.

    Args:
        matrix: The (C, C) matrix whose entry [i, j] is P(given label j | true class i). Each row must sum to 1.
    """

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
        """Return a copy of the transition matrix."""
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
        """Return the current estimate of the (C, C) transition matrix, without a gradient."""
        matrix = self.correction.transition()
        assert matrix is not None
        return matrix

    def optimizers(self) -> list[torch.optim.Optimizer]:
        """Return new optimisers for the matrices. Step them whenever you step the network's optimiser."""
        made: list[torch.optim.Optimizer] = []
        for group in self.correction.groups():
            assert group.lr is not None and group.momentum is not None
            if group.optimizer == "adam":
                made.append(torch.optim.Adam(group.parameters, group.lr, betas=(group.momentum, 0.999)))
            else:
                made.append(torch.optim.SGD(group.parameters, group.lr, group.momentum))
        return made


class VolMinNet(_Learnt):
    """VolMinNet (Li et al., 2021): forward correction with a learnt transition matrix, whose volume is kept small.

    `optimizers()` returns the optimiser for the matrix, and `transition()` returns the current estimate.
    """

    method, objective = volminnet.VolMinNet, volminnet.VolumeLoss
    accepts = ("volume_weight", *_MATRIX_SETTINGS)


class CCR(_Learnt):
    """Cycle-consistency regularisation (Cheng et al., 2022), which learns a forward and a backward matrix.

    `optimizers()` returns the optimisers for the matrices, and `transition()` returns the estimated transition matrix.
    Call the loss with `warmup=True` in the first epochs, to train the network alone.
    """

    method, objective = ccr.Ccr, CycleLoss
    accepts = ("cycle_weight", "targets", *_MATRIX_SETTINGS, "backward_start", "backward_lr")

    def forward(self, logits: Tensor, labels: Tensor, *, warmup: bool = False) -> Tensor:
        """With `warmup`, the loss is cross-entropy minus the prediction's entropy, and the matrices do not learn."""
        if not warmup:
            return super().forward(logits, labels)
        logits, labels = self._checked(logits, labels)
        with full_precision(logits):
            return warmup_loss(logits.log_softmax(1), labels).mean()
