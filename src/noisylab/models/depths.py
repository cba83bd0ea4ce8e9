"""How far each parameter of a network lies from its head, for learning rates that differ by layer."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from noisylab.models.penultimate import trial_images
from noisylab.models.shared_ensembles import _RankOne

LAYERS = (nn.Linear, nn.Conv1d, nn.Conv2d, nn.Conv3d, nn.ConvTranspose2d, _RankOne)


class _FirstUses(TorchFunctionMode):
    """Sees the order in which a forward pass uses the parameters, which need not be that of the attributes."""

    def __init__(self) -> None:
        super().__init__()
        self.used: dict[nn.Parameter, None] = {}

    def __torch_function__(self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **(kwargs or {}))
        if isinstance(
            result[0] if isinstance(result, tuple) and result else result, Tensor
        ):  # Asking a shape is no use.
            self.used |= dict.fromkeys(one for one in tree_leaves((args, kwargs)) if isinstance(one, nn.Parameter))
        return result


def _in_order_of_use(network: nn.Module, input_shape: Sequence[int]) -> list[nn.Parameter]:
    with trial_images(network, input_shape) as images, _FirstUses() as watch:
        network(images)
    return list(watch.used)


def _layers(network: nn.Module) -> dict[nn.Parameter, Hashable]:
    """The layer of each parameter that marks one. Others, such as those of batch norm, join the layer before."""
    layers: dict[nn.Parameter, Hashable] = {one: id(one) for one in network.parameters() if one.ndim > 1}
    for part in reversed(list(network.modules())):  # An outer module has the last word.
        if isinstance(part, LAYERS):
            layers |= dict.fromkeys(part.parameters(), part)
        elif hasattr(part, "group_matcher") and hasattr(part, "get_classifier"):
            layers |= _timm_blocks(part)
    return layers


def _timm_blocks(model: Any) -> dict[nn.Parameter, Hashable]:
    """timm knows the blocks of its models."""
    from timm.models import group_parameters  # timm takes seconds to import

    blocks = group_parameters(model, model.group_matcher(coarse=False), reverse=True)
    classifiers = model.get_classifier()
    head = nn.ModuleList(classifiers if isinstance(classifiers, tuple | list) else [classifiers])
    layers: dict[nn.Parameter, Hashable] = {one: (model, blocks[name]) for name, one in model.named_parameters()}
    return layers | dict.fromkeys(head.parameters(), head)


def depths(network: nn.Module, input_shape: Sequence[int]) -> dict[nn.Parameter, int]:
    """For each parameter, the count of layers between it and the output: 0 in the head, which is the last to run.

    A layer is a block of a timm model, and elsewhere a convolution or linear layer with the norms that follow it.
    """
    layers, numbers = _layers(network), dict[Hashable, int]()
    positions: dict[nn.Parameter, int] = {}
    for parameter in _in_order_of_use(network, input_shape):
        if parameter in layers:
            positions[parameter] = numbers.setdefault(layers[parameter], len(numbers))
        else:
            positions[parameter] = max(len(numbers) - 1, 0)
    last, position, found = max(len(numbers) - 1, 0), 0, {}
    for parameter in network.parameters():  # One that the trial did not use goes with its layer or its neighbour.
        position = positions.get(parameter, numbers.get(layers.get(parameter), position))
        found[parameter] = last - position
    return found
