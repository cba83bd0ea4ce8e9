"""A workspace's code in a process that lives long: a notebook outlives edits, and may open several workspaces."""

import sys
from collections.abc import Iterable
from contextlib import suppress

from noisylab.config.reading import read_params
from noisylab.errors import NoisylabError
from noisylab.pipeline.keys.fingerprints import Code
from noisylab.pipeline.keys.units import in_library, short_id
from noisylab.pipeline.store.locks import CodeLock
from noisylab.pipeline.store.workspace import PARAMS, Workspace
from noisylab.plugins.loading import find_roots, forget_plugins, import_plugins, plugin_digests
from noisylab.results.run import Run
from noisylab.settings import Settings

_folders: set[str] = set()
"""What the plug-ins in use have added to `sys.path`."""
_files: set[str] = set()


def use_plugins(workspace: Workspace, plugins: list[str]) -> None:
    """Make the next import read these files, and not an earlier version, or another workspace's of the same name."""
    if not plugins:
        return
    for name, module in list(sys.modules.items()):
        if getattr(module, "__dict__", {}).get("__file__") in _files:
            del sys.modules[name]
    before = sys.path[:] = [folder for folder in sys.path if folder not in _folders]
    _folders.clear()
    _files.clear()
    try:
        forget_plugins(workspace, plugins)
        _files.update(plugin_digests(workspace, plugins))
    finally:
        _folders.update(set(sys.path) - set(before))


def has_plugins(run: Run) -> bool:
    return not all(map(in_library, run.spec["code"]))


def settings_classes(workspace: Workspace, runs: Iterable[Run]) -> dict[str, type[Settings]]:
    """By method. One whose plug-in cannot be imported is left out."""
    from noisylab.methods.registry import find_methods  # imports torch

    methods = find_methods()
    if any(map(has_plugins, runs)):
        with suppress(NoisylabError):
            use_plugins(workspace, plugins := read_params(workspace).plugins)
            methods = find_methods(import_plugins(workspace, plugins))
    return {name: method.Settings for name, method in methods.items()}


def check_code(workspace: Workspace, plugins: list[str], run: Run) -> None:
    """Refuse code that would give the run another key. What `code.lock` counts as the same passes."""
    code = Code(find_roots(workspace, plugins))
    for unit, made_with in run.spec["code"].items():
        name = short_id(unit)
        try:
            now = code.fingerprint(unit)
        except NoisylabError as error:
            raise NoisylabError(
                f"{run.folder} needs the code of {name}: {error}. List its file under `plugins` in {PARAMS}."
            ) from None
        bare = {} if in_library(unit) or ":" in unit else {unit: code.fingerprint(unit, captions=False)}
        keyed = CodeLock(workspace).resolve_aliases({unit: now}, bare, remember=False)[unit]
        if now != made_with and keyed != run.spec["identity"][f"code.{unit}"]:
            commit = f" (the workspace was at commit {commit})" if (commit := run.provenance["commit"]) else ""
            raise NoisylabError(
                f"the code of {name} has changed since {run.folder} was trained, so its weights might predict"
                f" something else. Bring that code back{commit}, or, if the edit changes no result, run"
                f" `noisylab neutral {name} --as {run.spec['identity'][f'code.{unit}']}`."
            )
