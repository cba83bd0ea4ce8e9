"""Importing the user's own methods from files or modules."""

import importlib
import importlib.util
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

from noisylab.errors import NoisylabError
from noisylab.plan.workspace import Workspace


def _is_file(plugin: str) -> bool:
    return plugin.endswith(".py") or "/" in plugin


def _module_name(plugin: str) -> str:
    return Path(plugin).stem if _is_file(plugin) else plugin


def find_roots(workspace: Workspace, plugins: Sequence[str]) -> list[Path]:
    """Make the plug-ins importable, and give the places whose code counts as theirs."""
    roots = []
    for plugin in plugins:
        file = workspace.locate(plugin)
        if _is_file(plugin) and not (file.is_file() and file.stem.isidentifier() and file.suffix == ".py"):
            problem = "needs a name that Python can import, such as my_method.py" if file.exists() else "does not exist"
            raise NoisylabError(f"plugins: {plugin} {problem}")
        folder = file.parent if _is_file(plugin) else workspace.root
        if str(folder) not in sys.path:
            sys.path.append(str(folder))
        found = importlib.util.find_spec(_module_name(plugin).partition(".")[0] or "_")
        if found is None:
            raise NoisylabError(f"plugins: there is no module '{plugin}'. A file's name must end in .py.")
        origin = Path(found.origin or next(iter(found.submodule_search_locations or [""])))
        if _is_file(plugin) and origin.resolve() != file.resolve():
            raise NoisylabError(f"plugins: {plugin} has the name of another module ({origin}). Rename it.")
        own = origin.parent if origin.name == "__init__.py" else origin
        roots.append(folder if own.parent == folder else own)
    return roots


def import_plugins(workspace: Workspace, plugins: Sequence[str]) -> list[ModuleType]:
    roots, modules = find_roots(workspace, plugins), []
    for plugin in plugins:
        try:
            modules.append(importlib.import_module(_module_name(plugin)))
        except Exception as error:  # whatever the user's code raises
            frames = traceback.extract_tb(error.__traceback__)
            own = [frame for frame in frames if any(Path(frame.filename).parent == root for root in roots)]
            line = f", line {own[-1].lineno}" if own else ""
            raise NoisylabError(f"plugins: cannot import {plugin}{line}: {type(error).__name__}: {error}") from None
    return modules
