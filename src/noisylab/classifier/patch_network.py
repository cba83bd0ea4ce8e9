"""A network that scores each patch of a picture, so that a small detail can decide the class.

A backbone's own head sees the average of the patches, in which a small defect counts for less than the look of the part
that has it. B images have P patches of D features each.
"""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from noisylab.models.sizes import at_own_size


class Patches(nn.Module):
    """From a timm model's last feature map to (B, P, D), with each patch normalised."""

    def __init__(self, backbone: nn.Module) -> None:
        super().__init__()
        self._prefix = getattr(backbone, "num_prefix_tokens", 0)
        self._channels_last = getattr(backbone, "output_fmt", "") == "NHWC"

    def forward(self, maps: Tensor | list[Tensor]) -> Tensor:
        maps = maps if isinstance(maps, Tensor) else maps[-1]
        if maps.ndim == 4:
            maps = maps.flatten(1, 2) if self._channels_last else maps.flatten(2).transpose(1, 2)
        else:
            maps = maps[:, self._prefix :] if maps.ndim == 3 else maps[:, None]
        return functional.layer_norm(maps, maps.shape[-1:])


class PatchHead(nn.Linear):
    """One linear layer for all patches. An image's logit is the log-mean-exp of theirs, which the highest ones lead."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, width: int, classes: int) -> None:
        super().__init__(width, classes)
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("deviation", torch.ones(width))

    def reset_parameters(self) -> None:
        nn.init.zeros_(self.weight)
        nn.init.zeros_(self.bias)

    def forward(self, patches: Tensor) -> Tensor:
        weight = self.weight / self.deviation  # This standardises the patches without a pass over them.
        logits = functional.linear(patches, weight).float().logsumexp(1) - math.log(patches.shape[1])
        return logits + self.bias - (weight * self.mean).sum(1)


class PatchNetwork(nn.Module):
    def __init__(self, backbone: nn.Module, size: int, classes: int) -> None:
        super().__init__()
        self.backbone: Any = backbone.eval()
        self.patches = Patches(backbone)
        with torch.no_grad():
            self.head = PatchHead(self.patches_of(torch.zeros(1, 3, size, size)).shape[-1], classes)

    def patches_of(self, images: Tensor) -> Tensor:
        return self.patches(self.backbone.forward_features(at_own_size(self.backbone, images)))

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self.patches_of(images))
