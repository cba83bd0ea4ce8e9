"""The results so far. They are stored under their identity, so that none can join those of other code or hardware."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from gpu_parts.needs import BENCHMARKS
from noisylab.errors import DamagedError, NoisylabError
from noisylab.pipeline.keys.sources import package_digest
from noisylab.utils.files import digest_file, digest_value, read_versioned, write_json

FORMAT = 1


def code_identity() -> dict[str, str]:
    files = [
        BENCHMARKS / "gpu.py",
        *(file for name in ("gpu_parts", "speed") for file in BENCHMARKS.glob(f"{name}/*.py")),
    ]
    return {"noisylab": package_digest()[:12], "benchmark": digest_value(sorted(map(digest_file, files)))[:12]}


def _read(path: Path) -> dict[str, Any]:
    stored = read_versioned(path, FORMAT)
    if not all(
        isinstance(stored.get(key), kind) for key, kind in (("identity", dict), ("items", dict), ("cells", list))
    ):
        raise DamagedError(path, "it does not hold this benchmark's results")
    return dict(stored)


class Ledger:
    """`items` has an entry for each item that was tried, whose `status` is passed, failed or paused."""

    def __init__(self, work: Path, identity: dict[str, Any]) -> None:
        self.identity, self.path = identity, work / "figures" / f"{digest_value(identity)[:12]}.json"
        stored = _read(self.path) if self.path.exists() else {"items": {}, "cells": []}
        self.items: dict[str, dict[str, Any]] = stored["items"]
        self.cells: list[dict[str, Any]] = stored["cells"]

    @classmethod
    def adopt(cls, work: Path, published: Path) -> "Ledger":
        """Add results, which may come from an earlier machine, to the ledger of their own identity."""
        stored = _read(published)
        ledger = cls(work, stored["identity"])
        # A pause counts only beside its checkpoint.
        finished = {name: entry for name, entry in stored["items"].items() if entry["status"] != "paused"}
        ledger.items |= {name: entry for name, entry in finished.items() if not ledger.is_finished(name)}
        ledger.cells = ledger.cells or stored["cells"]
        ledger.save()
        return ledger

    def is_finished(self, name: str) -> bool:
        return self.items.get(name, {}).get("status") in ("passed", "failed")

    def record(self, name: str, result: dict[str, Any], seconds: float) -> dict[str, Any]:
        if code_identity().items() - self.identity.items():
            raise NoisylabError("the code has changed during this slice. Run the same command again.")
        status = "failed" if result.get("problems") else "paused" if "paused" in result else "passed"
        seconds += self.items.get(name, {}).get("seconds", 0)
        when = datetime.now(UTC).isoformat(timespec="seconds")
        self.items[name] = {"status": status, "seconds": round(seconds, 2), "time": when, **result}
        self.save()
        return self.items[name]

    def content(self) -> dict[str, Any]:
        return {"format": FORMAT, "identity": self.identity, "cells": self.cells, "items": self.items}

    def save(self) -> None:
        write_json(self.path, self.content())
