"""The places whose code counts as a plug-in's own, and the file that Python takes for a module."""

import importlib.util
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

INSTALLED = {"site-packages", "dist-packages"}
"""The names of the folders that packages are installed in."""


def source_of(module: str, folder: Path | None = None) -> Path | None:
    """The file that Python imports as `module`, or would if it searched `folder` alone. No code is run."""
    first, *rest = module.split(".")
    spec: ModuleSpec | None
    try:
        spec = importlib.util.find_spec(first) if folder is None else PathFinder.find_spec(first, [str(folder)])
    except ValueError:  # an empty name, or a module that was made in memory
        return None
    for part in rest:
        spec = spec and PathFinder.find_spec(part, list(spec.submodule_search_locations or []))
    return Path(spec.origin) if spec and spec.origin and spec.has_location else None


def same_file(first: Path | None, second: Path | None) -> bool:
    return first is not None and second is not None and first.resolve() == second.resolve()


@dataclass(frozen=True)
class Root:
    folder: Path
    """Where module names start, as in an entry of `sys.path`."""
    only: str | None = None
    """The one top-level name that counts, in a folder that is shared with other packages."""

    def source(self, module: str) -> Path | None:
        first = module.partition(".")[0]
        return source_of(module, self.folder) if first and self.only in (None, first) else None

    def holds(self, file: Path) -> bool:
        """Whether the file lies here, and not in an environment that is kept here."""
        for path, folder in ((file, self.folder), (file.resolve(), self.folder.resolve())):
            parts = path.relative_to(folder).parts if path.is_relative_to(folder) else ()
            if parts and self.only in (None, parts[0].partition(".")[0]) and INSTALLED.isdisjoint(parts):
                return True
        return False
