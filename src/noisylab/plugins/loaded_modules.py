"""Holding the modules that a run has loaded against those that its key covers."""

import inspect
import os
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path

from noisylab.errors import NoisylabError
from noisylab.pipeline.keys.roots import Root
from noisylab.pipeline.keys.sources import PACKAGE, Sources
from noisylab.pipeline.keys.units import in_library, module_of
from noisylab.pipeline.store.workspace import Workspace
from noisylab.plugins.loading import find_roots


class LoadedModules:
    """A key follows `import` statements, so it misses a helper that `importlib` or a changed `sys.path` brings in."""

    def __init__(self, workspace: Workspace, plugins: Sequence[str], *units: str) -> None:
        own, self._roots = dict.fromkeys(map(module_of, units)), find_roots(workspace, plugins)
        self._unit, sources = " or ".join(name for name in own if not in_library(name)), Sources(self._roots)
        self._watched = [*self._roots, Root(workspace.root)] if self._unit else self._roots
        self._keyed = {module.path.resolve() for name in own for module in sources.closure(name).values()}
        # These may lie in a plug-in's folder: this package, Python itself, and the modules that torch compiles.
        python = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "scripts")]
        caches = [
            os.getenv("TORCHINDUCTOR_CACHE_DIR"),
            os.getenv("TRITON_CACHE_DIR"),
            os.getenv("HOME", "") + "/.triton",
        ]
        self._foreign = [PACKAGE.resolve(), workspace.cache.resolve()]
        self._foreign += [Path(folder).resolve() for folder in (*python, *caches) if folder]
        self._passed: set[str] = set()

    def _is_unkeyed(self, file: Path) -> bool:
        # Some of torch's modules give a relative name that is no file.
        if not file.is_absolute() or not any(root.holds(file) for root in self._watched):
            return False
        real = file.resolve()
        foreign = [one for one in self._foreign if not any(root.folder.is_relative_to(one) for root in self._roots)]
        return real not in self._keyed and not any(map(real.is_relative_to, foreign))

    def check(self) -> None:
        """Refuse any module from the workspace or a plug-in's folder that is loaded and not in the key."""
        for name, module in list(sys.modules.items()) if self._roots else ():
            if name not in self._passed:
                file = inspect.getattr_static(module, "__file__", None)  # leaves a lazy module unloaded
                if isinstance(file, str) and self._is_unkeyed(Path(file)):
                    listed = f"`{name}`" if "." in name else "its file"
                    raise NoisylabError(
                        f"{self._unit} loads {file}, which noisylab cannot track, so an edit would rerun nothing."
                        f" Load it with an `import` statement. If it is not beside the plug-in, also list {listed}"
                        " under `plugins`."
                    )
                self._passed.add(name)
