"""A plug-in's network, tried out before it trains."""

import copy
import weakref

import torch
from torch import Tensor, nn

from noisylab.errors import NoisylabError
from noisylab.plugins.definitions import Definition

_built: weakref.WeakSet[nn.Module] = weakref.WeakSet()


@torch.no_grad()
def plugged_network(definition: Definition, channels: int, side: int, classes: int) -> nn.Module:
    network = definition(channels, side, classes)
    if not isinstance(network, nn.Module):
        raise NoisylabError(f"{definition} must return an nn.Module, and returns {type(network).__name__}")
    if network in _built:
        raise NoisylabError(f"{definition} returns the same module twice. Build a new one in each call.")
    _built.add(network)
    images, modes = torch.zeros(2, channels, side, side), {part: part.training for part in network.modules()}
    try:
        logits = network.cpu().eval()(images)  # This also gives lazy layers their weights.
    except Exception as error:  # whatever the user's code raises
        raise definition.failure(error, f"cannot take images of shape {tuple(images.shape)}") from error
    if not isinstance(logits, Tensor) or logits.shape != (2, classes):
        given = f"the shape {tuple(logits.shape)}" if isinstance(logits, Tensor) else f"a {type(logits).__name__}"
        raise NoisylabError(f"{definition} must give only logits, of shape (2, {classes}) for 2 images, not {given}")
    if not _takes_channels_last(network, images):
        network.needs_contiguous = True  # type: ignore[assignment]
        # A copy, since grey images count as contiguous whatever their strides.
        network.register_forward_pre_hook(lambda _, inputs: inputs[0].clone(memory_format=torch.contiguous_format))
    for part, mode in modes.items():
        part.training = mode
    return network


def _takes_channels_last(network: nn.Module, images: Tensor) -> bool:
    """One that flattens a feature map by `view` does not."""
    try:
        copy.deepcopy(network).to(memory_format=torch.channels_last)(images.clone(memory_format=torch.channels_last))
    except (RuntimeError, TypeError):
        return False
    return True
