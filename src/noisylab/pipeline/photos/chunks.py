"""Splitting the photos that have no features yet into chunks, and the record of those that have.

Only a process with torch can ask the cache itself, because the name of a feature depends on the hardware. So jobs
record which photos they have scanned. The record only decides how work is split: if it is wrong, a chunk finds
nothing to do, or the audit computes what is missing.
"""

import hashlib
import shutil
from collections.abc import Container, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from noisylab.utils.files import write_file
from noisylab.utils.permissions import private_folder

_DIGEST_BYTES = 32


def split_into_chunks(digests: Mapping[str, str], done: Container[str], size: int) -> list[dict[str, str]]:
    """Chunks of up to `size` photos, each with the digests by path. Of identical files, only one is taken.

    Finished photos are taken out before the split, so a new photo never moves one of them into a chunk.
    """
    places = {digest: path for path, digest in sorted(digests.items(), reverse=True) if digest not in done}
    new = sorted((path, digest) for digest, path in places.items())
    return [dict(new[start : start + size]) for start in range(0, len(new), size)]


class ScanRecord:
    """The digests of the photos that were scanned in one way, which `key` names. It lies in the `cache` folder."""

    def __init__(self, cache: Path, key: str) -> None:
        self._database, self.folder = cache / "photos.sqlite", cache / "scans" / key

    def read(self) -> set[str]:
        digests: set[str] = set()
        for file in self.folder.glob("*.digests") if self._database.exists() else ():
            with suppress(OSError):
                data = file.read_bytes()
                digests.update(data[at : at + _DIGEST_BYTES].hex() for at in range(0, len(data), _DIGEST_BYTES))
        return digests

    def prepare(self) -> None:
        """Call this before the cache is opened. If the user has deleted the cache, all records of it are void."""
        if not self._database.exists():
            shutil.rmtree(self.folder.parent, ignore_errors=True)
        for folder in (self.folder.parent, self.folder):
            private_folder(folder)

    def add(self, digests: Iterable[str]) -> None:
        """Each call writes a file of its own, so jobs on several nodes need no lock."""
        if data := b"".join(map(bytes.fromhex, sorted(set(digests)))):
            write_file(self.folder / f"{hashlib.sha256(data).hexdigest()[:16]}.digests", data)
