"""Where things are in a workspace."""

import os
import stat
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from noisylab.datasets.source import Location, Reading

PARAMS = "params.yaml"
RUNS = "runs"
SHARDS = "data/shards"
PRIVATE = "private"
RAW = "data/raw"
RESULTS = "results"
AUDITS, CLASSIFIERS = "audits", "classifiers"
STATE, LOGS = "state", "logs"
RESTRICTED = (PRIVATE, STATE, LOGS, ".snakemake")
"""The folders that may hold a private dataset's images, features or names."""


@dataclass(frozen=True)
class Workspace:
    root: Path
    home: Path
    """Holds the state and the downloads. In a queued DVC experiment `root` is a passing copy, and this the original."""

    @classmethod
    def here(cls) -> "Workspace":
        root, project = Path.cwd(), Path(os.environ.get("DVC_ROOT", ".")).resolve()
        if root.is_relative_to(project / ".dvc"):
            # The workspace may lie below the DVC project, and that below the Git repository which was copied.
            copy = next(folder for folder in (root, *root.parents) if (folder / ".dvc").is_dir())
            if ((home := project / root.relative_to(copy)) / PARAMS).exists():
                return cls(root, home)
        return cls(root, root)

    @classmethod
    def open(cls) -> "Workspace":
        """The workspace of a command. Even one that only looks writes under state/."""
        workspace = cls.here()
        if (workspace.root / PARAMS).exists():
            workspace.restrict_access(STATE)
        return workspace

    def restrict_access(self, *needed: str) -> None:
        """Close the restricted folders to the machine's other users. Those that are `needed` are made and closed too.

        A group keeps its rights where somebody chose that: in a team's folder, which has the setgid bit, and in one
        that is closed to everybody else already.
        """
        for folder in {place / name for place in (self.root, self.home) for name in (*RESTRICTED, *needed)}:
            with suppress(OSError):  # It is absent, or it is not ours to change.
                if folder.name in needed:
                    folder.mkdir(0o777 if folder.parent.stat().st_mode & stat.S_ISGID else 0o700, exist_ok=True)
                if (mode := stat.S_IMODE(folder.stat().st_mode)) & stat.S_IRWXO:
                    folder.chmod(mode & ~stat.S_IRWXO & ~(0 if mode & stat.S_ISGID else stat.S_IRWXG))

    @property
    def state(self) -> Path:
        return self.home / STATE

    @property
    def cache(self) -> Path:
        return self.state / "cache"

    @property
    def curves(self) -> Path:
        return self.home / LOGS / "tensorboard"

    def scratch(self, path: str) -> Path:
        """Where the finished run at `path` is trained again, apart from its stored result."""
        return self.state / "scratch" / path

    def work(self, path: str) -> Path:
        """The folder for the lock, the checkpoint and the result of the job that makes `path`."""
        return self.state / "work" / path

    @staticmethod
    def spec_name(path: str) -> str:
        return f"state/specs/{path}.json"

    def spec(self, path: str) -> Path:
        return self.root / self.spec_name(path)

    def log(self, path: str) -> Path:
        return self.home / LOGS / f"{path}.log"

    def locate(self, path: str) -> Path:
        """A path from params.yaml. Files that Git ignores are absent from an experiment's copy, so it looks home."""
        given = Path(os.path.expanduser(path))  # noqa: PTH111 (Path's own raises for a name such as ~photos)
        return self.root / given if (self.root / given).exists() else self.home / given

    def location(self, dataset: str, paths: dict[str, str], reading: Mapping[str, Any] = {}) -> Location:
        located = {key: self.locate(path) for key, path in paths.items()}
        return Location(located, self.home / RAW / dataset, self.cache, Reading(**reading))
