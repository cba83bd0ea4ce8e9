"""The network that a recipe names."""

from pathlib import Path

from torch import nn

from noisylab.models.plugged import plugged_network
from noisylab.models.preact_resnet import preact_resnet18
from noisylab.models.resnet import resnet
from noisylab.models.small_cnn import compact_cnn, small_cnn
from noisylab.plugins.definitions import Definition
from noisylab.recipe import RESNETS, Recipe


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
    from noisylab.models.from_scratch import from_scratch

    return from_scratch(recipe.network, channels, side, classes)


def _head(kind: str, width: int, hidden: int, classes: int) -> nn.Module:
    """A small network on frozen features."""
    if kind == "linear":
        return nn.Sequential(nn.Linear(width, classes))
    return nn.Sequential(nn.Linear(width, hidden), nn.ReLU(inplace=True), nn.Linear(hidden, classes))
