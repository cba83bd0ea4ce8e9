"""Terms that several methods share. Each gives one value for each sample unless it says otherwise."""

import math

import torch
from torch import Tensor


def pick(values: Tensor, classes: Tensor) -> Tensor:
    """From (..., B, C) values, the (..., B) at each row's class."""
    return values.gather(-1, classes.expand(values.shape[:-1])[..., None])[..., 0]


def smallest(values: Tensor, count: Tensor | int) -> Tensor:
    """A mask of the `count` smallest values along the last axis; of equal ones, the first."""
    return values.detach().argsort(stable=True).argsort() < count


def soft_cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    return -(targets * logits.log_softmax(1)).sum(1)


def one_hot(labels: Tensor, classes: int) -> Tensor:
    """(B, C) floats. On a CPU, torch's own reads the labels to check their range, which breaks a compiled graph."""
    return (labels[:, None] == torch.arange(classes, device=labels.device)).float()


def prior_penalty(logits: Tensor) -> Tensor:
    """A scalar: the KL divergence of the batch's mean prediction from the uniform distribution."""
    log_mean = logits.log_softmax(1).logsumexp(0) - math.log(len(logits))
    return -log_mean.mean() - math.log(logits.shape[1])


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    """A scalar: the mean of the values that the mask keeps, and zero if it keeps none."""
    return torch.where(mask, values, 0).sum() / mask.sum().clamp(min=1)


def mixup_weight(alpha: float, like: Tensor) -> Tensor:
    """From Beta(alpha, alpha), drawn on the device of `like`."""
    concentration = torch.full((), float(alpha), device=like.device)
    return torch.distributions.Beta(concentration, concentration, validate_args=False).sample()


def mixup_draw(alpha: float, like: Tensor) -> tuple[Tensor, Tensor]:
    """A weight and a permutation of the rows of `like`. Use both: compiled, an unused draw is skipped."""
    weight = mixup_weight(alpha, like)
    # The clamp changes nothing. Without it torch 2.11's Inductor fails on its own rewrite of `x[randperm(n)]`.
    return weight, torch.randperm(len(like), device=like.device).clamp(min=0)
