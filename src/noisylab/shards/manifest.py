"""The manifest of an artefact's folder: its format version, the size and hash of each file, and what it holds."""

import hashlib
from pathlib import Path
from typing import Any

from noisylab.errors import DamagedError
from noisylab.utils.files import check_format, digest_file, digest_value, read_json, write_json

FORMAT = 1
NAME = "manifest.json"


def write_manifest(folder: Path, facts: dict[str, Any]) -> None:
    files = sorted(path for path in folder.iterdir() if path.name != NAME and not path.name.startswith("."))
    listing = {path.name: {"size": path.stat().st_size, "sha256": digest_file(path)} for path in files}
    content = {"format": FORMAT, **facts, "files": listing}
    write_json(folder / NAME, content | {"digest": digest_value(content)})


class Manifest:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        facts = read_json(folder / NAME)
        self.facts: dict[str, Any] = facts if isinstance(facts, dict) else {}
        self.digest: str = self.facts.pop("digest", "")
        if self.digest != digest_value(self.facts):
            raise DamagedError(folder / NAME, "its content does not match its checksum")
        check_format(folder / NAME, self.facts.get("format"), FORMAT)
        self.files: dict[str, dict[str, Any]] = self.facts["files"]

    def sized(self, name: str) -> Path:
        """The path of a file that is there in its full length."""
        path = self.folder / name
        if name not in self.files or not path.is_file():
            raise DamagedError(path, "it is missing")
        if (size := path.stat().st_size) != (expected := self.files[name]["size"]):
            raise DamagedError(path, f"it has {size} bytes, not {expected}")
        return path

    def read(self, name: str) -> bytes:
        content = self.sized(name).read_bytes()
        self._compare(name, hashlib.sha256(content).hexdigest())
        return content

    def verify(self, *names: str) -> None:
        """Check the named files, or all of them."""
        for name in names or self.files:
            self._compare(name, digest_file(self.sized(name)))

    def _compare(self, name: str, digest: str) -> None:
        if digest != self.files[name]["sha256"]:
            raise DamagedError(self.folder / name, "its content does not match its checksum")
