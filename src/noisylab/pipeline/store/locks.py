"""The Git-tracked lock files beside params.yaml. Planning only notes what they lack; a command that builds adds it."""

import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from noisylab.datasets.source import AbsentError, Content
from noisylab.datasets.user.walk import is_litter
from noisylab.errors import DamagedError, NoisylabError
from noisylab.pipeline.store.workspace import Workspace
from noisylab.utils.files import digest_value, read_versioned, write_json

FORMAT = 1


def _entry_name(name: str, entry: Mapping[str, Any]) -> str:
    """Local weights are named by their path. Locks go into Git, so an absolute path gives way to its hash."""
    local = re.match("(weights|backbone) in [/~]", name)
    return f"{local[1]} at {entry['paths']}" if local else name


def _renamed(entries: Mapping[str, Any]) -> dict[str, Any]:
    return {_entry_name(name, entry): entry for name, entry in entries.items()}


class Lock:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.pending: dict[str, dict[str, Any]] = {}

    def entries(self) -> dict[str, Any]:
        return _renamed(self._stored())

    def _stored(self) -> dict[str, Any]:
        if not self.path.exists():
            return {}
        content = read_versioned(self.path, FORMAT)
        if not isinstance(content.get("entries"), dict):
            raise DamagedError(self.path, "it has no entries")
        return dict(content["entries"])

    def update(self, changes: Mapping[str, dict[str, Any]]) -> None:
        entries = _renamed(stored := self._stored())
        merged = entries | {name: entries.get(name, {}) | values for name, values in _renamed(changes).items()}
        if merged != stored:
            write_json(self.path, {"format": FORMAT, "entries": dict(sorted(merged.items()))})


def _is_present(path: Path) -> bool:
    """An empty folder, such as a mount point or one that Git keeps by a dot file, is not."""
    return any(not is_litter(inner.name) for inner in path.iterdir()) if path.is_dir() else path.exists()


class DataLock(Lock):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace.root / "data.lock")
        self._locate = workspace.locate

    def content(
        self,
        name: str,
        paths: dict[str, str],
        measure: Callable[[], Content],
        siblings: Iterable[str] = (),
        reading: Mapping[str, Any] = {},
    ) -> tuple[Content, str | None]:
        """What the files hold. If they and their `siblings` are absent: what they held, and why they cannot be read.

        An entry serves only the paths that it was made for, so that a mistyped path never passes for the old data.
        """
        setting = digest_value({**paths, **reading})[:16]
        try:
            content = measure()
        except AbsentError as error:
            entry = self.entries().get(_entry_name(name, {"paths": setting}))
            if entry is None or entry["paths"] != setting:
                raise
            if present := [path for path in (*paths.values(), *siblings) if _is_present(self._locate(path))]:
                raise NoisylabError(
                    f"{error} {self.path.name} is used only if all of a dataset's files are absent,"
                    f" and {present[0]} is here."
                ) from None
            return Content(entry["digest"], entry["partial"]), str(error)
        if paths:
            self.pending[name] = {"digest": content.digest, "partial": content.partial, "paths": setting}
        return content, None

    def pin(self, name: str, digest: str, instead: str = "their file as the recipe's `weights`") -> None:
        """Hold fetched weights, which keys know by name, to the content that they first had."""
        if self.entries().get(name, {"digest": digest})["digest"] != digest:
            raise NoisylabError(
                f"the fetched {name} are not the ones in {self.path.name}, so runs with them would not be comparable."
                f" To use them anyway, give {instead}."
            )
        self.update({name: {"digest": digest}})


class CodeLock(Lock):
    """code.lock: the fingerprints that a workspace counts as earlier ones, as `{fingerprint: the one in keys}` by unit.

    A plug-in's fingerprint covers its `label` and `citation`, as 0.1.0's did. So that these can change, its entry is
    under its fingerprint without them, and holds the first full one that was seen.
    """

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace.root / "code.lock")
        self._first_seen = Lock(workspace.state / "captions.json")  # for commands that write nothing else

    def resolve_aliases(
        self, fingerprints: dict[str, str], uncaptioned: dict[str, str], *, remember: bool = True
    ) -> dict[str, str]:
        """The fingerprints that go into keys. `uncaptioned` has the plug-ins' without their captions."""
        entries, seen, resolved = self.entries(), self._first_seen.entries(), {}
        for unit, fingerprint in fingerprints.items():
            aliases, bare = entries.get(unit, {}), uncaptioned.get(unit)
            if bare is None:
                resolved[unit] = aliases.get(fingerprint, fingerprint)
            elif bare in aliases:
                resolved[unit] = aliases[bare]
            else:
                first = seen.get(unit, {}).get(bare, fingerprint)
                if remember:
                    self._first_seen.update({unit: {bare: first}})
                resolved[unit] = aliases.get(first, first)
                self.pending[unit] = {bare: resolved[unit]}
        return resolved
