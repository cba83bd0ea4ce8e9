"""Digests of files, remembered for as long as the files do not change.

The memory is one file of fixed-width records for each folder and algorithm. It is replaced whole, so concurrent
processes can cost each other work but cannot make an answer wrong.
"""

import gzip
import hashlib
import os
import stat
import time
import zlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Literal

from noisylab.errors import NoisylabError
from noisylab.utils import system
from noisylab.utils.files import write_file

Algorithm = Literal["sha256", "sha1", "md5", "gunzip"]
"""`gunzip` is the SHA-256 of a gzip file's content."""

SETTLE_NS = 2_000_000_000
"""File times tick as coarsely as this. A younger file could change again and keep its times, so it is not cached."""

_FORMAT = b"noisylab digests 1\n"
_TAG = 16
_CHUNK = 256
_SAVE_SECONDS = 60


def file_digest(path: Path, cache: Path, algorithm: Algorithm = "sha256") -> str:
    [digest] = file_digests(path.parent, [path.name], cache, algorithm)
    if digest is None:
        problem = "it is damaged or may not be read" if path.exists() else "it does not exist"
        raise NoisylabError(f"cannot read {path}: {problem}")
    return digest


def file_digests(root: Path, names: Sequence[str], cache: Path, algorithm: Algorithm = "sha256") -> list[str | None]:
    """The hex digest of each file `root / name`, or None where it cannot be read."""
    prefix = f"{root.absolute()}{os.sep}"
    place = partial(os.path.join, prefix)  # A Path for each of a million names would be slow.
    store = cache / "digests" / f"{_tag(os.fsencode(prefix)).hex()}.{algorithm}"
    known = _load(store, 2 * _TAG + _hasher(algorithm).digest_size)
    digests: list[str | None] = [None] * len(names)
    pending = []
    for number, name in enumerate(names):
        if status := _status(place(name)):
            record = known.get(_tag(os.fsencode(name)))
            if record and record.startswith(_signature(status)):
                digests[number] = record[_TAG:].hex()
            else:
                pending.append(number)

    def measure(numbers: list[int]) -> dict[bytes, bytes]:
        records = {}
        for number in numbers:
            digest, signature = _measure(place(names[number]), algorithm)
            digests[number] = digest.hex() if digest else None
            if digest and signature:
                records[_tag(os.fsencode(names[number]))] = signature + digest
        return records

    unsaved, saved_at = False, time.monotonic()
    pool = ThreadPoolExecutor(min(8, 2 * (os.cpu_count() or 1)))
    try:
        for records in pool.map(measure, [pending[start : start + _CHUNK] for start in range(0, len(pending), _CHUNK)]):
            known.update(records)
            unsaved = unsaved or bool(records)
            if unsaved and time.monotonic() - saved_at > _SAVE_SECONDS:
                _save(store, known)
                unsaved, saved_at = False, time.monotonic()
    finally:
        pool.shutdown(cancel_futures=True)
        if unsaved:
            _save(store, known)
    return digests


def _measure(path: str, algorithm: Algorithm) -> tuple[bytes | None, bytes | None]:
    """A file's digest, and the signature under which it is safe to remember."""
    now, before = time.time_ns(), _status(path)
    try:
        with gzip.open(path) if algorithm == "gunzip" else open(path, "rb", buffering=0) as file:  # noqa: PTH123
            digest = hashlib.file_digest(file, lambda: _hasher(algorithm)).digest()
    except (OSError, EOFError, zlib.error):
        return None, None
    after = _status(path)
    # On Windows, `st_ctime` is the time of creation, so a file can get new content and keep its whole signature.
    if system.on_windows() or not before or not after or _signature(before) != _signature(after):
        return digest, None
    settled = all(abs(now - moment) >= SETTLE_NS for moment in (before.st_mtime_ns, before.st_ctime_ns))
    return digest, _signature(before) if settled else None


def _hasher(algorithm: Algorithm) -> "hashlib._Hash":
    return hashlib.new("sha256" if algorithm == "gunzip" else algorithm, usedforsecurity=False)


def _status(path: str) -> os.stat_result | None:
    # Plain strings, since a million Path objects cost more than the system calls.
    try:
        status = os.stat(path)  # noqa: PTH116
    except (OSError, ValueError):
        return None
    return status if stat.S_ISREG(status.st_mode) else None


def _signature(status: os.stat_result) -> bytes:
    return _tag(b"%d %d %d %d" % (status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino))


def _tag(data: bytes) -> bytes:
    return hashlib.blake2b(data, digest_size=_TAG).digest()


def _load(store: Path, width: int) -> dict[bytes, bytes]:
    """Tag of a name -> signature and digest. A damaged store is as good as none."""
    try:
        with store.open("rb") as file:
            header, body = file.read(len(_FORMAT) + _TAG), file.read()
    except OSError:
        return {}
    if header != _FORMAT + _tag(body):
        return {}
    return {body[at : at + _TAG]: body[at + _TAG : at + width] for at in range(0, len(body), width)}


def _save(store: Path, known: dict[bytes, bytes]) -> None:
    body = b"".join(name + record for name, record in known.items())
    with suppress(NoisylabError):  # A cache that cannot be written only costs time.
        write_file(store, _FORMAT + _tag(body) + body)
