"""Losses with which several networks choose the samples to learn from. Each takes a list of the networks' logits."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from noisylab.losses.base import Loss, full_precision
from noisylab.methods import co_teaching, confidence, jocor
from noisylab.methods.common.objectives import masked_mean, pick, smallest
from noisylab.methods.common.small_loss import remembered


class _SmallLoss(Loss):
    def __init__(self, classes: int, *, noise_rate: float, **settings: Any) -> None:
        super().__init__(classes, noise_rate=self._share("noise_rate", noise_rate), **settings)

    def _chosen(self, losses: Tensor, ramp: float) -> Tensor:
        forget_rate = losses.new_full((), self.settings.noise_rate) * self._share("ramp", ramp)
        return smallest(losses, remembered(losses.shape[-1], forget_rate))


class CoTeaching(_SmallLoss):
    """Co-teaching (Han et al., 2018): each of two networks learns from the samples where the other's loss is small.

    Call it as `loss([logits_a, logits_b], labels, ramp=1.0)`. It drops the fraction `ramp` × `noise_rate` of the batch.
    """

    method, accepts = co_teaching.CoTeaching, ("noise_rate",)

    def forward(self, logits: Tensor | Sequence[Tensor], labels: Tensor, *, ramp: float = 1.0) -> Tensor:
        """Drop the fraction `ramp` × `noise_rate` of the batch that has the largest losses."""
        log_probs, labels = self._checked_members(logits, labels, 2)
        with full_precision(log_probs):
            losses = -pick(log_probs, labels)
            return co_teaching.exchanged_loss(losses, self._chosen(losses, ramp))


class JoCoR(_SmallLoss):
    """JoCoR (Wei et al., 2020): two networks learn from the samples that both fit, and on which they agree.

    Call it as `loss([logits_a, logits_b], labels, ramp=1.0)`. It drops the fraction `ramp` × `noise_rate` of the batch.
    """

    method, accepts = jocor.Jocor, ("noise_rate", "agreement_weight")

    def forward(self, logits: Tensor | Sequence[Tensor], labels: Tensor, *, ramp: float = 1.0) -> Tensor:
        """Drop the fraction `ramp` × `noise_rate` of the batch that has the largest losses."""
        log_probs, labels = self._checked_members(logits, labels, 2)
        with full_precision(log_probs):
            losses = jocor.joint_losses(log_probs, labels, self.settings.agreement_weight)
            return masked_mean(losses, self._chosen(losses, ramp))


class ConfidenceFilter(Loss):
    """Confidence-based filtering (Cui et al., 2022) for an ensemble of networks.

    The ensemble's confidence decides which labels and images to trust. On the other samples, the networks are trained
    to agree with each other. Call it with a list of the networks' logits, and with `warmup=True` in the first epochs.
    """

    method = confidence.ConfidenceLM
    accepts = (
        "label_threshold",
        "image_fraction",
        "image_threshold",
        "image_filter_among",
        "penalty",
        "penalty_weight",
    )

    def forward(self, logits: Tensor | Sequence[Tensor], labels: Tensor, *, warmup: bool = False) -> Tensor:
        """With `warmup`, nothing is filtered, and each network learns from all labels."""
        log_probs, labels = self._checked_members(logits, labels)
        with full_precision(log_probs):
            fit, settings = -pick(log_probs, labels), self.settings
            if warmup:
                return fit.sum(0).mean()
            log_consensus = confidence.log_mean(log_probs.detach())
            trusted = confidence.passes_filters(log_consensus.exp(), labels, settings.label_threshold, settings)
            penalty = confidence.disagreement(log_probs, log_consensus) / len(log_probs)
            return confidence.filtered_loss(fit, penalty, trusted, settings)
