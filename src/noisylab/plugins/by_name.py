"""Finding a method or a plug-in's network by its name, outside a table."""

from noisylab.config.reading import read_params
from noisylab.errors import NoisylabError, suggest
from noisylab.methods.contract import Method
from noisylab.methods.registry import find_methods
from noisylab.pipeline.keys.fingerprints import Code
from noisylab.pipeline.store.locks import CodeLock
from noisylab.pipeline.store.workspace import PARAMS, Workspace
from noisylab.plugins.definitions import Definition
from noisylab.plugins.loading import find_roots, forget_plugins, import_plugins
from noisylab.plugins.named_definitions import Plugged
from noisylab.recipe import Recipe


def methods_with(name: str, plugins: list[str], workspace: Workspace) -> tuple[dict[str, type[Method]], Code]:
    """A method that is not built in is sought in `plugins`, or else in those of the workspace."""
    if not plugins and name not in find_methods() and (workspace.root / PARAMS).exists():
        plugins = list(read_params(workspace).plugins)
    forget_plugins(workspace, plugins)
    if name not in (methods := find_methods(import_plugins(workspace, plugins))):
        raise NoisylabError(f"there is no method '{name}'. {suggest(name, methods)} Give your own as --plugin.")
    return methods, Code(find_roots(workspace, plugins))


def own_network(workspace: Workspace, recipe: Recipe, trained_with: str) -> Definition | None:
    """From the workspace's plug-ins, if its code still has that fingerprint. One that timm holds is only imported."""
    plugins = read_params(workspace).plugins if (workspace.root / PARAMS).exists() else []
    forget_plugins(workspace, plugins)
    plugged = Plugged(import_plugins(workspace, plugins))
    if (unit := plugged.network_unit(recipe)) is None:
        raise NoisylabError(
            f"the network '{recipe.network}' comes from a plug-in, but no {PARAMS} in {workspace.root} lists it."
            " Run this in its workspace, or export it there as FILE.onnx, which needs no code."
        )
    now = Code(find_roots(workspace, plugins)).fingerprint(unit)
    if CodeLock(workspace).resolve_aliases({unit: now}, {})[unit] != trained_with:
        raise NoisylabError(
            f"the code of the network '{recipe.network}' has changed since these weights were trained."
            f" If that changes no result, say so with `noisylab neutral {unit}`."
        )
    return plugged.networks.get(recipe.network)


def network_here(recipe: Recipe, trained_with: str) -> Definition | None:
    """A model may come from anyone, so only the plug-ins of the present folder are imported for it."""
    return own_network(Workspace.here(), recipe, trained_with)
