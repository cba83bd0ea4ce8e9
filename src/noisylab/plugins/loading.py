"""Importing the user's own code from files or modules."""

import importlib
import sys
import traceback
from collections.abc import Iterable, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType

from pydantic import PydanticUserError

from noisylab.errors import NoisylabError
from noisylab.pipeline.keys.roots import INSTALLED, Root, same_file, source_of
from noisylab.pipeline.keys.sources import Sources
from noisylab.pipeline.store.workspace import Workspace
from noisylab.plugins.definitions import Definition, Kind, defined_by
from noisylab.utils.files import digest_file

_UNTYPED_SETTING = "model-field-missing-annotation", "model-field-overridden"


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
    sources = Sources(find_roots(workspace, plugins))
    files = {path for plugin in plugins for path in sources.outside_library(_module_name(plugin)).values()}
    return {str(path): digest_file(path) for path in sorted(files)}


class _FromSource(SourceFileLoader):
    """Finds and loads plug-ins without bytecode, which outlives an edit that keeps a file's size and its second."""

    files: dict[str, Path] = {}

    @classmethod
    def find_spec(cls, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in cls.files else None
        if spec is None or spec.origin != str(cls.files[name]) or not isinstance(spec.loader, SourceFileLoader):
            return None
        spec.loader = cls(name, spec.origin)
        return spec

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


def import_afresh(roots: Sequence[Root], module: str) -> ModuleType:
    own_files = Sources(roots).outside_library(module)
    _FromSource.files |= own_files
    if _FromSource not in sys.meta_path:
        sys.meta_path.insert(0, _FromSource)
    try:
        return importlib.import_module(module)
    except Exception as error:  # whatever the user's code raises
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if Path(frame.filename) in own_files.values()]
        where = f"{own[-1].filename}, line {own[-1].lineno}: " if own else ""
        problem = f"{type(error).__name__}: {error}"
        if isinstance(error, PydanticUserError) and error.code in _UNTYPED_SETTING:
            problem = f"each setting needs a type, as in `power: float = 1.0`. {error.message.partition('. ')[0]}."
        raise NoisylabError(f"plugins: cannot import {module}: {where}{problem}") from None


def forget_plugins(workspace: Workspace, plugins: Sequence[str]) -> None:
    """Makes the next import read their files again. A notebook outlives an edit, which the key would show."""
    sources = Sources(find_roots(workspace, plugins))
    for name in {name for plugin in plugins for name in sources.outside_library(_module_name(plugin))}:
        sys.modules.pop(name, None)


def import_plugins(workspace: Workspace, plugins: Sequence[str]) -> list[ModuleType]:
    roots = find_roots(workspace, plugins)
    return [import_afresh(roots, _module_name(plugin)) for plugin in plugins]


def import_definition(
    workspace: Workspace, plugins: Sequence[str], units: Iterable[str], kind: Kind
) -> Definition | None:
    """The definition of this kind among a job's units. A network that is registered with timm needs only the import."""
    for unit in units:
        module, _, part = unit.partition(":")
        if part.startswith(f"{kind}."):
            imported = import_afresh(find_roots(workspace, plugins), module)
            return defined_by([imported], kind).get(part.removeprefix(f"{kind}."))
    return None
