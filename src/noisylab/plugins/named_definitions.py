"""The networks, noises, datasets and metrics of the plug-ins, under names that hide nothing built in."""

from collections.abc import Collection, Sequence
from types import ModuleType

from noisylab.datasets.registry import SOURCES
from noisylab.errors import NoisylabError
from noisylab.noise.names import RESERVED
from noisylab.plugins.definitions import Definition, Kind, defined_by
from noisylab.recipe import HEADS, OWN_NETWORKS, Recipe
from noisylab.results.measures.catalogue import is_taken


def _checked(modules: Sequence[ModuleType], kind: Kind, taken: Collection[str]) -> dict[str, Definition]:
    found = defined_by(modules, kind)
    for name in sorted(found.keys() & set(taken)):
        raise NoisylabError(f"plugins: {found[name]} has a name that is built in. Give it another.")
    return found


class Plugged:
    def __init__(self, modules: Sequence[ModuleType] = ()) -> None:
        self.networks = _checked(modules, "network", (*OWN_NETWORKS, *HEADS))
        self.noises = _checked(modules, "label_noise", RESERVED)
        self.datasets = _checked(modules, "dataset", SOURCES)
        self.metrics = defined_by(modules, "metric")
        for name in filter(is_taken, self.metrics):
            raise NoisylabError(
                f"plugins: {self.metrics[name]} has a name that a built-in column uses. Give it another."
            )
        self._any = bool(modules)

    def network_unit(self, recipe: Recipe) -> str | None:
        """The user's code behind the recipe's network. It hides a network of timm, to which any release may add."""
        if recipe.network in self.networks:
            return self.networks[recipe.network].unit
        if recipe.features is not None or (recipe.network in OWN_NETWORKS and not recipe.pretrained):
            return None
        module = self.registrar(recipe.network)
        return module and f"{module}:network.{recipe.network.partition('.')[0]}"

    def registrar(self, network: str) -> str | None:
        """The module outside timm that has registered this network with it."""
        if not self._any:
            return None
        import timm  # timm takes seconds to import

        module = timm.models.model_entrypoint(network).__module__ if timm.is_model(network) else "timm."
        return None if module.startswith("timm.") else module
