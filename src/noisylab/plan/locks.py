"""The two Git-tracked files beside params.yaml: data.lock, of digests, and code.lock, of edits declared neutral."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from noisylab.datasets.source import AbsentError, Content
from noisylab.errors import DamagedError, NoisylabError
from noisylab.files import check_format, digest_value, read_json, write_json
from noisylab.plan.workspace import Workspace

FORMAT = 1
RELEASED_NEUTRAL_EDITS = Path(__file__).with_name("code.lock")


class _Lock:
    def __init__(self, path: Path) -> None:
        self.path = path

    def entries(self) -> dict[str, Any]:
        if not self.path.exists():
            return {}
        content = read_json(self.path)
        check_format(self.path, content.get("format") if isinstance(content, dict) else None, FORMAT)
        if not isinstance(content.get("entries"), dict):
            raise DamagedError(self.path, "it has no entries")
        return dict(content["entries"])

    def put(self, name: str, value: Any) -> None:
        if (entries := self.entries()).get(name) != value:
            write_json(self.path, {"format": FORMAT, "entries": dict(sorted((entries | {name: value}).items()))})


class DataLock(_Lock):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace.root / "data.lock")

    def content(self, name: str, paths: dict[str, str], measure: Callable[[], Content]) -> tuple[Content, str | None]:
        """What the files hold. If they are absent: what they held when last seen, and why they cannot be read.

        An entry serves only the paths that it was made for, so that a mistyped path never passes for the old data.
        """
        setting = digest_value(paths)[:16]
        try:
            content = measure()
        except AbsentError as error:
            entry = self.entries().get(name)
            if entry is None or entry["paths"] != setting:
                raise
            return Content(entry["digest"], entry["partial"]), str(error)
        if paths:
            self.put(name, {**asdict(content), "paths": setting})
        return content, None

    def pin(self, name: str, digest: str) -> None:
        """Hold fetched weights, which keys know by name, to the content that they first had."""
        if self.entries().get(name, {"digest": digest})["digest"] != digest:
            raise NoisylabError(
                f"the fetched {name} are not the ones in {self.path.name}, so runs with them would not be comparable."
                " To use them anyway, give their file as the recipe's `weights`."
            )
        self.put(name, {"digest": digest})


class CodeLock(_Lock):
    """For each unit of code, the fingerprints that count as an earlier one."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace.root / "code.lock")

    def standing_for(self, code: dict[str, str]) -> dict[str, str]:
        """The fingerprints that go into keys."""
        released, own = _Lock(RELEASED_NEUTRAL_EDITS).entries(), self.entries()
        resolved = {unit: released.get(unit, {}).get(value, value) for unit, value in code.items()}
        return {unit: own.get(unit, {}).get(value, value) for unit, value in resolved.items()}

    def declare(self, unit: str, now: str, earlier: str) -> None:
        now = _Lock(RELEASED_NEUTRAL_EDITS).entries().get(unit, {}).get(now, now)
        self.put(unit, self.entries().get(unit, {}) | {now: earlier})
