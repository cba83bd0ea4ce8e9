"""Losses on one network's logits that need no transition matrix."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from noisylab.losses.base import Loss, full_precision
from noisylab.methods import dmi, elr, gce, peer_loss, sl


class GCE(Loss):
    """Generalised cross-entropy (Zhang and Sabuncu, 2018)."""

    method, accepts = gce.Gce, ("q",)

    def forward(self, logits: Tensor, labels: Tensor) -> Tensor:
        logits, labels = self._checked(logits, labels)
        with full_precision(logits):
            return gce.gce_loss(logits, labels, self.settings.q)


class SL(Loss):
    """Symmetric cross-entropy (Wang et al., 2019)."""

    method, accepts = sl.SymmetricLearning, ("ce_weight", "reverse_weight", "log_zero")

    def forward(self, logits: Tensor, labels: Tensor) -> Tensor:
        logits, labels = self._checked(logits, labels)
        with full_precision(logits):
            return sl.symmetric_loss(logits, labels, self.settings)


class PeerLoss(Loss):
    """Peer loss (Liu and Guo, 2020)."""

    method, accepts = peer_loss.PeerLoss, ("peer_weight",)

    def forward(self, logits: Tensor, labels: Tensor, *, ramp: float = 1.0) -> Tensor:
        """`peer_weight` is multiplied by `ramp`, from 0 to 1, so that you can raise it gradually."""
        logits, labels = self._checked(logits, labels)
        with full_precision(logits):
            return peer_loss.peer_loss(logits, labels, self.settings.peer_weight * self._share("ramp", ramp))


class DMI(Loss):
    """L_DMI (Xu et al., 2019).

    Use it to fine-tune a network that is already trained. A batch should hold many samples of each class.
    """

    method = dmi.Dmi

    def forward(self, logits: Tensor, labels: Tensor) -> Tensor:
        logits, labels = self._checked(logits, labels)
        with full_precision(logits):
            return dmi.dmi_loss(logits, labels)


class ELR(Loss):
    """Early-learning regularisation (Liu et al., 2020).

    The loss keeps a running mean of each sample's predictions, so call it as `loss(logits, labels, index)`. `index`
    holds each sample's position in the training set.

    Args:
        classes: The number of classes.
        samples: The size of the training set.
    """

    method, accepts = elr.Elr, ("target_momentum", "target_weight")
    targets: Tensor
    """(N, C) the running mean of each sample's predictions. A call in training mode updates its rows."""

    def __init__(self, classes: int, *, samples: int, **settings: Any) -> None:
        super().__init__(classes, **settings)
        self.register_buffer("targets", torch.zeros(self._count("samples", samples, least=1), self.classes))

    def forward(self, logits: Tensor, labels: Tensor, index: Tensor | None = None) -> Tensor:
        """In evaluation mode you may leave out `index`, as for validation data. The loss is then cross-entropy."""
        logits, labels = self._checked(logits, labels)
        if index is None and self.training:
            raise self._error("training needs each sample's number: call it as loss(logits, labels, index)")
        if index is not None:
            index = self._numbers("sample numbers", index, logits, len(self.targets))
        with full_precision(logits):
            if index is None:
                return functional.cross_entropy(logits, labels)
            return elr.updating_elr_loss(logits, labels, index, self.targets, self.settings, update=self.training)
