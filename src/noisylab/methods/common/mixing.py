"""Mixing samples within a subset of a batch, at fixed shapes."""

from typing import NamedTuple

import torch
from torch import Tensor

from noisylab.methods.common.objectives import masked_mean, mixup_weight, soft_cross_entropy

FMIX_DECAY = 3


class Mixture(NamedTuple):
    """The subset's rows come first. Copies of them fill the batch, so that batch norm sees nothing else."""

    images: Tensor
    targets: Tensor
    counts: Tensor
    """(B,) False for the copies."""

    def loss(self, logits: Tensor) -> Tensor:
        return masked_mean(soft_cross_entropy(logits, self.targets), self.counts)


def _pairs(subset: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    places = torch.arange(len(subset), device=subset.device)
    orders = (torch.rand(2, len(subset), device=subset.device) - subset.float()).argsort(1)
    rows, partners = orders[:, places % subset.sum().clamp(min=1)]
    return rows, partners, places < subset.sum()


def mixup_within(subset: Tensor, images: Tensor, targets: Tensor, alpha: float) -> Mixture:
    rows, partners, counts = _pairs(subset)
    weight = 0.5 + (mixup_weight(alpha, images) - 0.5).abs()
    blend = torch.lerp(images[partners], images[rows], weight)
    return Mixture(blend, torch.lerp(targets[partners], targets[rows], weight), counts)


def fmix_mask(height: int, width: int, share: Tensor) -> Tensor:
    """The `share` of the pixels at which a random image of low frequencies is highest (Harris et al., 2020)."""
    down, across = torch.fft.fftfreq(height, device=share.device), torch.fft.rfftfreq(width, device=share.device)
    amplitude = torch.hypot(down[:, None], across).clamp(min=1 / max(height, width)) ** -FMIX_DECAY
    spectrum = amplitude[..., None] * torch.randn(*amplitude.shape, 2, device=share.device)
    field = torch.fft.irfft2(torch.view_as_complex(spectrum), (height, width))
    return ((-field.flatten()).argsort().argsort() < (share * height * width).round()).view(height, width)


def fmix_within(subset: Tensor, images: Tensor, targets: Tensor) -> Mixture:
    rows, partners, counts = _pairs(subset)
    share = torch.rand((), device=images.device)
    patched = torch.where(fmix_mask(images.shape[2], images.shape[3], share), images[rows], images[partners])
    return Mixture(patched, torch.lerp(targets[partners], targets[rows], share), counts)
