"""The source files behind a module: itself, and all that it imports from this package or from a plug-in's folder."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import noisylab
from noisylab.errors import NoisylabError
from noisylab.pipeline.keys.pruning import EXTEND
from noisylab.pipeline.keys.roots import Root, same_file, source_of
from noisylab.pipeline.keys.syntax import Syntax, analyse
from noisylab.pipeline.keys.units import TABLE, id_of, in_library, is_followed, is_plumbing, module_of

PACKAGE = Path(noisylab.__file__).parent
_LIBRARY = Root(PACKAGE.parent, "noisylab")


class Module(NamedTuple):
    path: Path
    syntax: Syntax
    part: str | None = None
    """What it is pruned to, if it is."""


def library_file(module: str) -> Path | None:
    return _LIBRARY.source(module)


def _check_id_is_free(module: str) -> None:
    """Two modules under one id could hide each other's edits."""
    if (other := module_of(id_of(module))) != module:
        raise NoisylabError(f"the name {module} is the permanent id of {other}. Give it another id in {TABLE}.")


class Sources:
    """`roots` are the plug-ins' own places, as `find_roots` gives them."""

    def __init__(self, roots: Sequence[Root] = ()) -> None:
        self._roots = roots
        self._closures: dict[tuple[str, str | None], dict[str, Module]] = {}
        self._found: dict[tuple[str, Root | None], tuple[Root, Path] | None] = {}

    def _find(self, module: str, importer: Root | None) -> tuple[Root, Path] | None:
        if (module, importer) not in self._found:
            self._found[module, importer] = self._search(module, importer)
        return self._found[module, importer]

    def _search(self, module: str, importer: Root | None) -> tuple[Root, Path] | None:
        """The file that Python imports as `module`, if it counts. It must not hide one beside the importer."""
        if module == "noisylab" or is_plumbing(module):
            return None
        if in_library(module):
            return (_LIBRARY, path) if (path := library_file(module)) else None
        roots = () if importer == _LIBRARY else self._roots
        candidates = {root: path for root in roots if (path := root.source(module))}
        if not candidates:
            return None
        imported = source_of(module)
        if importer in candidates and not same_file(candidates[importer], imported):
            taken = imported or source_of(module.partition(".")[0]) or "a module of its own"
            raise NoisylabError(
                f"plugins: for `import {module}` Python loads {taken} instead of {candidates[importer]}."
                " Rename your module."
            )
        return next(((root, path) for root, path in candidates.items() if same_file(path, imported)), None)

    def closure(self, start: str, part: str | None = None) -> dict[str, Module]:
        if (start, part) not in self._closures:
            modules: dict[str, Module] = {}
            pending: list[tuple[str, Root | None]] = [(start, None)]
            seen = set(pending)
            while pending:
                module, importer = pending.pop()
                if (importer != _LIBRARY or is_followed(module, start)) and (found := self._find(module, importer)):
                    root, path = found
                    own = part if module == start else None
                    syntax = analyse(path, path.read_bytes(), module, own)
                    if root == _LIBRARY and syntax.is_empty:  # So that a new folder of modules changes no key.
                        continue
                    _check_id_is_free(module)
                    modules[module] = Module(path, syntax, own)
                    # Parents are looked at first, so that a hidden package is named rather than a module in it.
                    new = [(name, root) for name in reversed(syntax.imports) if (name, root) not in seen]
                    pending += new
                    seen.update(new)
            if start not in modules:
                raise NoisylabError(f"cannot find the source of the module {start}")
            self._closures[start, part] = modules
        return self._closures[start, part]

    def closure_of_part(self, start: str, part: str) -> dict[str, Module]:
        """Without what only the module's other definitions need, unless a helper could reach them by importing it."""
        whole = self.closure(start)
        is_imported = any(start in module.syntax.imports for name, module in whole.items() if name != start)
        return self.closure(start, part) if EXTEND in whole[start].syntax.imports and not is_imported else whole

    def outside_library(self, start: str) -> dict[str, Path]:
        """The file of each of a plug-in's own modules."""
        return {name: path for name, (path, *_) in self.closure(start).items() if not path.is_relative_to(PACKAGE)}


def package_files(folder: str = "") -> list[Path]:
    files: list[Path] = []
    for parent, folders, names in os.walk(PACKAGE / folder):
        folders[:] = set(folders) - {"__pycache__"}
        files += (Path(parent, name) for name in names if not name.startswith("."))
    return sorted(files, key=lambda path: path.parts)


def package_digest() -> str:
    """Changes with every byte of the package, which is quicker to find out than whether a fingerprint has."""
    files = (path for path in package_files() if path.suffix != ".npz")
    return hashlib.sha256(b"".join(path.name.encode() + path.read_bytes() for path in files)).hexdigest()
