"""SGD, Adam and AdamW over a method's groups.

This calls torch's functional optimisers. The classes around them import the compiler, which costs each job more than a
second, and their state would need translating for a checkpoint without pickles.
"""

from collections.abc import Iterable, Mapping, Sequence

import torch
from torch import Tensor, nn
from torch.optim.adam import adam
from torch.optim.sgd import sgd

from noisylab.methods.contract import Group
from noisylab.recipe import Recipe


class _Updater:
    def __init__(self, group: Group, recipe: Recipe, factors: Mapping[nn.Parameter, float]) -> None:
        self.listed = list(group.parameters)
        self.parameters = [parameter for parameter in self.listed if parameter.requires_grad]
        self.optimizer = group.optimizer or recipe.optimizer
        self.lr = recipe.lr if group.lr is None else group.lr
        self.by_factor: dict[float, list[int]] = {}
        for position, parameter in enumerate(self.parameters):
            self.by_factor.setdefault(factors.get(parameter, 1.0) if group.lr is None else 1.0, []).append(position)
        self.own_momentum = group.momentum is not None
        self.momentum = recipe.momentum if group.momentum is None else group.momentum
        self.weight_decay = recipe.weight_decay if group.weight_decay is None else group.weight_decay
        self.nesterov = recipe.nesterov and group.optimizer is None and self.momentum > 0
        # A decay that was chosen for AdamW would swamp the gradient in a group that has plain Adam.
        self.decoupled = self.optimizer == "adamw" or (recipe.optimizer == "adamw" and group.weight_decay is None)
        self.scheduled = group.scheduled
        self.state: dict[str, list[Tensor]] = {"mean": [torch.zeros_like(p) for p in self.parameters]}
        if self.optimizer != "sgd":
            self.state["square"] = [torch.zeros_like(p) for p in self.parameters]
            self.state["steps"] = [torch.zeros((), device=p.device) for p in self.parameters]

    def step(self, decay: float) -> None:
        lr = self.lr * decay if self.scheduled else self.lr
        for factor, positions in self.by_factor.items():
            if live := [i for i in positions if self.parameters[i].grad is not None]:
                self._update(live, lr * factor)

    def _update(self, live: list[int], lr: float) -> None:
        parameters: list = [self.parameters[i] for i in live]
        gradients = [parameter.grad for parameter in parameters]
        state: dict[str, list] = {name: [tensors[i] for i in live] for name, tensors in self.state.items()}
        fused = parameters[0].is_cuda
        if self.optimizer == "sgd":
            sgd(
                parameters, gradients, state["mean"], foreach=not fused, fused=fused, lr=lr, momentum=self.momentum,
                weight_decay=self.weight_decay, dampening=0, nesterov=self.nesterov, maximize=False,
            )  # fmt: skip
        else:
            adam(
                parameters, gradients, state["mean"], state["square"], [], state["steps"], foreach=False, fused=fused,
                lr=lr, beta1=self.momentum, beta2=0.999, eps=1e-8, weight_decay=self.weight_decay, amsgrad=False,
                maximize=False, decoupled_weight_decay=self.decoupled,
            )  # fmt: skip
        for parameter in parameters:
            parameter.grad = None


def _clip(gradients: list[Tensor], longest: float) -> None:
    if gradients:
        length = torch.linalg.vector_norm(torch.stack(torch._foreach_norm(gradients)))
        torch._foreach_mul_(gradients, (longest / (length + 1e-6)).clamp(max=1))


class Optimizer:
    def __init__(
        self,
        groups: Sequence[Group],
        recipe: Recipe,
        cleared: Iterable[Tensor] = (),
        networks: Iterable[nn.Module] = (),
        factors: Mapping[nn.Parameter, float] = {},
    ) -> None:
        """A step drops the gradients of `cleared` too, where no group holds them. Each network is clipped by itself.

        `factors` multiply the recipe's learning rate, in the groups that have none of their own.
        """
        self._recipe, self._updaters = recipe, [_Updater(group, recipe, factors) for group in groups]
        self.listed = {parameter for updater in self._updaters for parameter in updater.listed}
        self._left_out = [parameter for parameter in cleared if parameter not in self.listed]
        self._dropped: set[Tensor] = set()
        self._stepped = {parameter for parameter in self.listed if parameter.requires_grad}
        self._clip_norm = recipe.clip_norm
        self._clipped = [[one for one in network.parameters() if one in self.listed] for network in networks]

    def start_epoch(self, index: int, count: int) -> None:
        """Set the momentum for the epoch `index` (from 0) of the stage's `count`."""
        for updater in self._updaters:
            if not updater.own_momentum:
                updater.momentum = self._recipe.momentum_in(index, count)

    @torch.no_grad()
    def step(self, decay: float) -> None:
        """Update what has a gradient, at `decay` times its group's rate, and clear the gradients."""
        if self._clip_norm is not None:
            for parameters in self._clipped:
                _clip([one.grad for one in parameters if one.grad is not None], self._clip_norm)
        for updater in self._updaters:
            updater.step(decay)
        # Or they would add up until a later stage steps them, and no checkpoint holds that sum.
        for parameter in self._left_out:
            if parameter.grad is not None:
                self._dropped.add(parameter)
                parameter.grad = None

    def drops_gradient(self, parameter: Tensor) -> bool:
        """Whether it has got a gradient that no step has used, and that nobody else has cleared."""
        if parameter in self._stepped:
            return False
        return parameter in self._dropped or (parameter.grad is not None and bool(parameter.grad.any()))

    def tensors(self) -> dict[str, Tensor]:
        """The live state, by name."""
        return {
            f"{group}.{name}.{position}": tensor
            for group, updater in enumerate(self._updaters)
            for name, tensors in updater.state.items()
            for position, tensor in enumerate(tensors)
        }
