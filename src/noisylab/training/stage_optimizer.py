"""The optimiser of one stage of a method, and the faults that would leave a part of the method untrained."""

from collections.abc import Iterator

import torch
from torch import nn

from noisylab.errors import NoisylabError, abbreviate
from noisylab.methods.contract import Method
from noisylab.methods.sample_table import SampleTable
from noisylab.models.depths import depths
from noisylab.training.device import Network
from noisylab.training.optimizer import Optimizer


def rate_factors(method: Method) -> dict[nn.Parameter, float]:
    """Each parameter's factor on the recipe's `lr`. What a method adds outside its networks counts as a head."""
    recipe = method.task.recipe
    if recipe.head_lr is None and recipe.layer_decay == 1:
        return {}
    found: dict[nn.Parameter, int] = {}
    for network in [*method.networks, *(part for part in method.modules() if isinstance(part, Network))]:
        if any(one.requires_grad and one not in found for one in network.parameters()):
            found = depths(network, method.task.input_shape) | found
    head = (recipe.head_lr or recipe.lr) / recipe.lr
    return {one: recipe.layer_decay ** found[one] if found.get(one) else head for one in method.parameters()}


class StageOptimizer(Optimizer):
    def __init__(self, method: Method, stage: str, *, staged: bool) -> None:
        """With one stage, a gradient that no group takes is kept, since the method may have a use for it."""
        groups = method.groups(stage)  # This comes first, since it may freeze or thaw parameters.
        cleared = method.parameters() if staged else ()
        super().__init__(groups, method.task.recipe, cleared, method.networks, rate_factors(method))
        self._method, self._stage, self._at_start = method, stage, set(method.parameters())
        self._in_some_stage: set[str] | None = None if staged else set()
        for table in _sample_tables(method).values():
            table.expects_commit = True

    def check_epoch(self) -> None:
        """Stop a run whose result would be wrong without a sign. Call it after the method's `end_epoch`."""
        method, name = self._method, type(self._method).__name__
        unused = {key: one for key, one in method.named_parameters() if self.drops_gradient(one)}
        if thawed := [key for key, one in unused.items() if one in self.listed]:
            raise NoisylabError(
                f"{name} unfreezes {abbreviate(thawed)} after the stage '{self._stage}' has begun, which is too late to"
                " be trained. Choose what a stage trains in `groups`, and begin a new stage where that changes."
            )
        if late := [key for key, one in unused.items() if one not in self._at_start]:
            raise NoisylabError(
                f"{name} makes {abbreviate(late)} after the stage '{self._stage}' has begun, which is too late to be"
                " trained. Make layers in __init__. To restart a network, load a new one's state_dict() into it."
            )
        if hidden := [key for key, one in _in_containers(method) if self.drops_gradient(one)]:
            raise NoisylabError(
                f"{name} keeps layers or parameters in the plain container '{hidden[0]}', where they get a gradient"
                " and are never trained. Use an nn.ModuleList or nn.ParameterList, and return them from `groups`."
            )
        if unused and (never := [key for key in unused if key not in self._grouped_in_some_stage()]):
            raise NoisylabError(
                f"{name} gives a gradient to parameters that are in no group, and so are never trained:"
                f" {abbreviate(never)}. Return them from `groups`, as in `[Group(self.parameters())]`, or freeze them"
                " with `requires_grad_(False)`."
            )
        if lost := [key for key, table in _sample_tables(method).items() if table.get_buffer("pending").any()]:
            raise NoisylabError(
                f"{name} writes to the SampleTable '{lost[0]}', and ends the epoch without a call of its commit()."
                " The writes would have no effect. Call it in `end_epoch`."
            )

    def _grouped_in_some_stage(self) -> set[str]:
        """A new instance is asked, since `groups` may change the one that is training."""
        if self._in_some_stage is None:
            with torch.random.fork_rng([]):
                twin = type(self._method)(self._method.settings, self._method.task)
                groups = [group for stage in twin.stages() for group in twin.groups(stage.name)]
            grouped = {parameter for group in groups for parameter in group.parameters}
            self._in_some_stage = {name for name, parameter in twin.named_parameters() if parameter in grouped}
        return self._in_some_stage


def _in_containers(method: Method) -> Iterator[tuple[str, nn.Parameter]]:
    """The parameters that only a plain list, tuple or dictionary of the method holds, with that attribute's name."""
    registered = set(method.parameters())
    for name, value in vars(method).items():
        for held in value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ():
            parameters = held.parameters() if isinstance(held, nn.Module) else [held]
            yield from ((name, one) for one in parameters if isinstance(one, nn.Parameter) and one not in registered)


def _sample_tables(method: Method) -> dict[str, SampleTable]:
    return {name: part for name, part in method.named_modules() if isinstance(part, SampleTable)}
