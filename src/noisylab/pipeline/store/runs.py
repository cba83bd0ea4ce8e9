"""Finding a whole copy of each run.

A run is kept twice: in runs/, which DVC versions and several DVC commands delete from, and in state/, which they
never touch. Either copy restores the other.
"""

import hashlib
import json
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from noisylab.errors import DamagedError, NoisylabError
from noisylab.pipeline.store import artefacts
from noisylab.pipeline.store.specs import DONE, DONE_WITH_WEIGHTS
from noisylab.pipeline.store.workspace import Workspace
from noisylab.utils.files import write_file

SETTLED_NS = 2 * 10**9
"""A file that is younger than this could change again within one tick of its file system's clock."""


class Found(NamedTuple):
    folder: Path | None = None
    """A whole copy, if there is one."""
    digest: str = ""
    damage: str = ""
    """What is wrong with a copy that was passed over."""


class Runs:
    """Verifies a folder again only when a file's size, inode or times have changed."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._file = workspace, workspace.cache / "verified-runs.json"
        self._verified: dict[str, list[str]] = {}
        self._unsaved = False
        with suppress(OSError, ValueError, TypeError):
            self._verified = dict(json.loads(self._file.read_bytes()))

    def _digest(self, folder: str, key: str, weights: bool) -> str | None:
        try:
            files = {entry.name: entry.stat() for entry in os.scandir(folder)}
        except (FileNotFoundError, NotADirectoryError):
            return None
        states = sorted(
            (name, one.st_size, one.st_ino, one.st_mtime_ns, one.st_ctime_ns) for name, one in files.items()
        )
        signature = hashlib.sha256(repr((states, weights)).encode()).hexdigest()[:16]
        if (known := self._verified.get(folder)) and known[0] == signature:
            return known[1]
        digest = artefacts.whole_digest(Path(folder), key, weights=weights)
        if digest and max(state[-1] for state in states) < time.time_ns() - SETTLED_NS:
            self._verified[folder], self._unsaved = [signature, digest], True
        return digest

    def find(self, path: str, *, weights: bool = False) -> Found:
        """This only looks."""
        damage = ""
        # As text, since thousands of Paths cost more than the looking.
        for folder in (f"{self._workspace.root}/{path}", f"{self._workspace.home}/state/work/{path}/result"):
            try:
                if digest := self._digest(folder, path.rpartition("-")[2], weights):
                    return Found(Path(folder), digest, damage)
            except DamagedError as error:
                damage = damage or str(error)
        return Found(damage=damage)

    def restore(self, path: str, whole: Path, *, weights: bool = False) -> None:
        """From the copy that `find` gave, make the published one, or else the second if that is missing."""
        published, kept = self._workspace.root / path, artefacts.kept_copy(self._workspace, path)
        marker = DONE_WITH_WEIGHTS if weights else DONE
        if whole == published and (published / marker).exists() and (kept / marker).exists():
            return
        with artefacts.lock_if_free(self._workspace, path) as free:
            if free:
                artefacts.mark(whole)
                if whole == kept or not (kept / marker).exists():
                    artefacts.copy(whole, published if whole == kept else kept)

    def save(self) -> None:
        with suppress(NoisylabError):  # Looking needs no right to write.
            if self._unsaved:
                write_file(self._file, json.dumps(self._verified))
        self._unsaved = False
