"""Ensembles within one set of weights. Row i of a batch is seen by member i mod M."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional


class _AlwaysDropout(nn.Module):
    """Drops the inputs of a layer in evaluation too, where the masks are the members."""

    def __init__(self, layer: nn.Module, rate: float) -> None:
        super().__init__()
        self.layer, self.rate = layer, rate

    def forward(self, x: Tensor) -> Tensor:
        return self.layer(functional.dropout(x, self.rate, training=True))


class _RankOne(nn.Module):
    """A layer whose inputs and outputs each member scales by vectors of its own, which start as random signs."""

    def __init__(self, layer: nn.Conv2d | nn.Linear, members: int) -> None:
        super().__init__()
        self.layer = layer
        self.spatial = isinstance(layer, nn.Conv2d)
        outputs, inputs = layer.weight.shape[0], layer.weight.shape[1] * getattr(layer, "groups", 1)
        self.before = nn.Parameter(torch.randn(members, inputs).sign())
        self.after = nn.Parameter(torch.randn(members, outputs).sign())

    def _scale(self, x: Tensor, factors: Tensor) -> Tensor:
        rows = factors.repeat(len(x) // len(factors) + 1, 1)[: len(x)].to(x.dtype)
        return x * (rows[:, :, None, None] if self.spatial else rows.view(len(x), *[1] * (x.ndim - 2), -1))

    def forward(self, x: Tensor) -> Tensor:
        return self._scale(self.layer(self._scale(x, self.before)), self.after)


def _wrap_layers(network: nn.Module, wrap: Callable[[nn.Conv2d | nn.Linear], nn.Module], skip: int) -> nn.Module:
    layers = [(name, layer) for name, layer in network.named_modules() if isinstance(layer, nn.Conv2d | nn.Linear)]
    for name, layer in layers[min(skip, len(layers) - 1) :]:
        network.set_submodule(name, wrap(layer))
    return network


def with_dropout(network: nn.Module, rate: float) -> nn.Module:
    """Monte Carlo dropout (Gal and Ghahramani, 2016) before every layer but the one that sees the image."""
    return _wrap_layers(network, lambda layer: _AlwaysDropout(layer, rate), skip=1)


def with_rank_one_members(network: nn.Module, members: int) -> nn.Module:
    """BatchEnsemble (Wen, Tran and Ba, 2020)."""
    return _wrap_layers(network, lambda layer: _RankOne(layer, members), skip=0)
