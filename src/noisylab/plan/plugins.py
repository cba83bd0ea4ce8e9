"""Importing the user's own methods from files or modules."""

import importlib.util
import sys
import traceback
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from types import ModuleType

from noisylab.errors import NoisylabError
from noisylab.files import digest_file
from noisylab.plan.fingerprint import PACKAGE, Code
from noisylab.plan.roots import INSTALLED, Root, same_file, source_of
from noisylab.plan.workspace import Workspace


def _is_file(plugin: str) -> bool:
    return plugin.endswith(".py") or "/" in plugin


def _module_name(plugin: str) -> str:
    return Path(plugin).stem if _is_file(plugin) else plugin


def _put_on_path(folder: Path) -> Root:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    return Root(folder)


def _file_root(file: Path, plugin: str) -> Root:
    if not (file.is_file() and file.stem.isidentifier() and file.suffix == ".py"):
        problem = "needs a name that Python can import, such as my_method.py" if file.exists() else "does not exist"
        raise NoisylabError(f"plugins: {plugin} {problem}")
    root = _put_on_path(file.parent)
    if not same_file(origin := source_of(file.stem), file):
        raise NoisylabError(f"plugins: {plugin} has the name of another module ({origin or 'built in'}). Rename it.")
    return root


def _module_root(module: str) -> Root:
    if (source := source_of(module)) is None:
        raise NoisylabError(f"plugins: there is no module '{module}'. A file's name must end in .py.")
    folder = source.parents[module.count(".") + (source.stem == "__init__")]
    searched = any(same_file(Path(entry), folder) for entry in sys.path)
    return Root(folder, None if searched and folder.name not in INSTALLED else module.partition(".")[0])


def find_roots(workspace: Workspace, plugins: Sequence[str]) -> list[Root]:
    """Make the plug-ins importable, and give the places whose code counts as theirs."""
    importlib.invalidate_caches()
    roots = []
    for plugin in plugins:
        if _is_file(plugin):
            roots.append(_file_root(workspace.locate(plugin), plugin))
        else:
            roots += [_put_on_path(workspace.root), _module_root(plugin)]
    return list(dict.fromkeys(roots))


def plugin_digests(workspace: Workspace, plugins: Sequence[str]) -> dict[str, str]:
    """The digest of each file that the plug-ins would import now, those of this package apart."""
    code = Code(find_roots(workspace, plugins))
    files = {path for plugin in plugins for path in code.closure(_module_name(plugin))}
    return {str(path): digest_file(path) for path in sorted(files) if not path.is_relative_to(PACKAGE)}


def import_afresh(roots: Sequence[Root], module: str) -> ModuleType:
    """Import from the source. Cached bytecode outlives an edit that keeps a file's size and its time to the second."""
    files = {path for path in Code(roots).closure(module) if not path.is_relative_to(PACKAGE)}
    for path in files:
        if INSTALLED.isdisjoint(path.parts):
            with suppress(OSError):
                Path(importlib.util.cache_from_source(str(path))).unlink()
    try:
        return importlib.import_module(module)
    except Exception as error:  # whatever the user's code raises
        own = [frame for frame in traceback.extract_tb(error.__traceback__) if Path(frame.filename) in files]
        where = f"{own[-1].filename}, line {own[-1].lineno}: " if own else ""
        raise NoisylabError(f"plugins: cannot import {module}: {where}{type(error).__name__}: {error}") from None


def import_plugins(workspace: Workspace, plugins: Sequence[str]) -> list[ModuleType]:
    roots = find_roots(workspace, plugins)
    return [import_afresh(roots, _module_name(plugin)) for plugin in plugins]
