"""The features of any network: the input of the last layer with weights that its forward pass runs."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from noisylab.errors import NoisylabError


class _LastInput(TorchFunctionMode):
    """Unlike a hook this leaves the network as it is, and sees the order of the calls, not that of the attributes."""

    def __init__(self) -> None:
        super().__init__()
        self.seen: Tensor | None = None
        self.is_map = False

    def __torch_function__(self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if args and (function is functional.linear or function is functional.conv2d):
            self.seen, self.is_map = args[0], function is functional.conv2d
        return function(*args, **(kwargs or {}))


def logits_and_features(network: nn.Module, images: Tensor) -> tuple[Tensor, Tensor]:
    """(B, C) and float32 (B, D) from one forward pass. Where the last layer sees many places, they are averaged."""
    watch = _LastInput()
    with watch:
        logits = network(images)
    if watch.seen is None:
        raise NoisylabError("the network has no features, since it runs no nn.Linear or nn.Conv2d")
    features = watch.seen.movedim(1, -1) if watch.is_map else watch.seen
    return logits, features.float().reshape(len(images), -1, features.shape[-1]).mean(1)


@contextmanager
def trial_images(network: nn.Module, input_shape: Sequence[int]) -> Iterator[Tensor]:
    """Blank images for a trial pass in the block, which changes neither the network nor the random state."""
    modes, device = {part: part.training for part in network.modules()}, next(network.parameters()).device
    network.eval()
    with torch.no_grad(), torch.random.fork_rng([device] if device.type == "cuda" else []):
        yield torch.zeros(2, *input_shape, device=device)
    for part, mode in modes.items():
        part.training = mode


def feature_width(network: nn.Module, input_shape: Sequence[int]) -> int:
    """D, found by a trial that changes neither the network nor the random state."""
    with trial_images(network, input_shape) as images:
        return logits_and_features(network, images)[1].shape[1]
