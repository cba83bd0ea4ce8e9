"""Fitting a timm model to the size of the images that it gets."""

from contextlib import suppress
from typing import Any

import torch
from torch import nn
from torch.nn import functional

from noisylab.errors import NoisylabError


@torch.no_grad()
def let_take(model: Any, size: int, channels: int = 3) -> None:
    """A network that cannot take images of `size` gets them resized to its own. Only a trial tells which can."""
    try:
        model.eval()(torch.zeros(1, channels, size, size))
    except (AssertionError, RuntimeError, ValueError):
        model.own_size = model.pretrained_cfg["input_size"][-2:]
        model.register_forward_pre_hook(lambda network, images: at_own_size(network, *images))
    model.train()


def at_own_size(network: nn.Module, images: torch.Tensor) -> torch.Tensor:
    size = getattr(network, "own_size", None)
    if size is None or images.shape[-2:] == tuple(size):
        return images
    return functional.interpolate(images, size, mode="bilinear", antialias=images.shape[-1] > size[-1])


def stretched(model: Any, size: int) -> nn.Module:
    """Stretch a vision transformer's position embedding over images of `size`, as `transformers` does."""
    from timm.layers import PatchEmbed  # timm takes seconds to import
    from timm.models.vision_transformer import VisionTransformer

    if not isinstance(model, VisionTransformer) or not isinstance(cutter := model.patch_embed, PatchEmbed):
        return model
    if cutter.img_size == (size, size):
        return model
    if size % (patch := cutter.patch_size[0]) and not cutter.dynamic_img_pad:
        raise NoisylabError(f"the backbone cannot take images of {size} pixels with its patch size ({patch}).")
    if model.dynamic_img_size or model.pos_embed is None:
        return model
    grid: Any = cutter.grid_size
    positions = model.pos_embed.detach()
    model.set_input_size((size, size))
    prefix, patches = positions.tensor_split([positions.shape[1] - grid[0] * grid[1]], 1)
    wider = functional.interpolate(patches.mT.unflatten(2, grid), size // patch, mode="bicubic")
    model.pos_embed.data = torch.cat([prefix, wider.flatten(2).mT], 1)
    return model


def from_scratch(name: str, channels: int, side: int, classes: int) -> nn.Module:
    """Any of timm's architectures with random weights, built for the images that it gets."""
    import timm  # timm takes seconds to import

    if not timm.is_model(name):  # timm would also take the address of a model to fetch.
        raise NoisylabError(f"this timm does not have the network {name!r}.")
    model: Any = timm.create_model(name, num_classes=classes, in_chans=channels)
    if model.pretrained_cfg.get("fixed_input_size") and _fits_patches(model, side):
        # Whether a transformer can be built for a size shows only by trial.
        with suppress(AssertionError, RuntimeError, TypeError, ValueError, ZeroDivisionError), torch.no_grad():
            sized = timm.create_model(name, num_classes=classes, in_chans=channels, img_size=side)
            sized.eval()(torch.zeros(1, channels, side, side))
            return sized.train()
    let_take(model, side, channels)
    return model


def _fits_patches(model: nn.Module, side: int) -> bool:
    """Otherwise the pixels beyond the last whole patch would be dropped."""
    patch = getattr(getattr(model, "patch_embed", None), "patch_size", 1)
    return side % (patch if isinstance(patch, int) else patch[0]) == 0
