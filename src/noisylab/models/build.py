"""The network that a recipe names."""

import copy
import weakref
from pathlib import Path

import torch
from torch import Tensor, nn

from noisylab.errors import NoisylabError, abbreviate
from noisylab.models.resnet import preact_resnet18, resnet
from noisylab.models.sizes import from_scratch
from noisylab.models.small_cnn import compact_cnn, small_cnn
from noisylab.plugins.definitions import Definition
from noisylab.recipe import RESNETS, Recipe

_built: weakref.WeakSet[nn.Module] = weakref.WeakSet()


def build_network(
    recipe: Recipe, channels: int, side: int, classes: int, weights: Path | None = None, own: Definition | None = None
) -> nn.Module:
    """A new network from images to logits. A pretrained one takes three channels, and is random without `weights`.

    A head takes vectors of `channels` features. `own` is the plug-in's function, if the recipe names one.
    """
    if own is not None:
        return plugged_network(own, channels, side, classes)
    if recipe.features is not None:
        return _head(recipe.network, channels, recipe.hidden, classes)
    if weights is not None or recipe.pretrained:
        from noisylab.models.backbones.pretrained import backbone  # timm takes seconds to import

        return backbone(recipe.network, weights, classes, side, stretch=recipe.image_size is not None)
    if recipe.network == "small_cnn":
        return small_cnn(channels, side, classes, recipe.widths, recipe.downsample)
    if recipe.network == "compact_cnn":
        return compact_cnn(channels, classes, recipe.widths, recipe.depth, recipe.downsample)
    if recipe.network == "preact_resnet18":
        return preact_resnet18(channels, side, classes)
    if recipe.network in RESNETS:
        return resnet(recipe.network, channels, side, classes, recipe.initialization)
    return from_scratch(recipe.network, channels, side, classes)


def _head(kind: str, width: int, hidden: int, classes: int) -> nn.Module:
    """A small network on frozen features."""
    if kind == "linear":
        return nn.Sequential(nn.Linear(width, classes))
    return nn.Sequential(nn.Linear(width, hidden), nn.ReLU(inplace=True), nn.Linear(hidden, classes))


@torch.no_grad()
def plugged_network(definition: Definition, channels: int, side: int, classes: int) -> nn.Module:
    """A plug-in's network, tried out before it trains."""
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


@torch.no_grad()
def check_trainable(definition: Definition, channels: int, side: int, classes: int) -> None:
    """Refuse a plug-in's network that would train without an error, and give a wrong result."""
    with torch.random.fork_rng(devices=[]):
        first, second = (plugged_network(definition, channels, side, classes) for _ in range(2))
        outputs = first.eval()(torch.randn(2, channels, side, side))
    others = set(second.parameters())
    if shared := [name for name, one in first.named_parameters() if one.requires_grad and one in others]:
        raise NoisylabError(
            f"{definition} uses the same parameters in every call ({abbreviate(shared)}), so the run's seed would not"
            " decide their initial values. Create the layers inside the function."
        )
    if outputs.min() >= 0 and torch.allclose(outputs.sum(1), outputs.new_ones(2)):
        raise NoisylabError(f"{definition} gives probabilities, and must give logits. Remove its last softmax.")


def _takes_channels_last(network: nn.Module, images: Tensor) -> bool:
    """One that flattens a feature map by `view` does not."""
    try:
        copy.deepcopy(network).to(memory_format=torch.channels_last)(images.clone(memory_format=torch.channels_last))
    except (RuntimeError, TypeError):
        return False
    return True
