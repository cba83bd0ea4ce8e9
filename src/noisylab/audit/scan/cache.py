"""What has been computed from each image, stored under the digest of its bytes and shared by all commands."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np

from noisylab.errors import NoisylabError
from noisylab.utils.files import check_format, default_cache
from noisylab.utils.permissions import make_private, private_folder

FORMAT = 1
_SCHEMA = "CREATE TABLE IF NOT EXISTS records (kind TEXT, digest TEXT, value BLOB, UNIQUE (kind, digest))"
_WAIT_SECONDS = 120


class Cache:
    """A `kind` names a computation, its code and its settings. Each `put` is kept, however the process ends."""

    def __init__(self, folder: Path, connection: sqlite3.Connection) -> None:
        self.folder, self._connection = folder, connection

    def missing(self, kind: str, digests: Iterable[str]) -> set[str]:
        query = "SELECT 1 FROM records WHERE kind = ? AND digest = ?"
        return {digest for digest in digests if not self._connection.execute(query, (kind, digest)).fetchall()}

    def get(self, kind: str, digest: str) -> bytes | None:
        query = "SELECT value FROM records WHERE kind = ? AND digest = ?"
        rows = self._connection.execute(query, (kind, digest)).fetchall()
        return rows[0][0] if rows else None

    def rows(self, kind: str, digests: Sequence[str], dtype: type[np.generic]) -> np.ndarray:
        """One row for each digest. All must be there."""
        joined, lengths = bytearray(), set()
        for digest in digests:
            joined += (value := self.get(kind, digest) or b"")
            lengths.add(len(value))
        if len(lengths) != 1 or not joined:
            raise sqlite3.DatabaseError("a record is missing or truncated")
        return np.frombuffer(joined, dtype).reshape(len(digests), -1)

    def put(self, records: Iterable[tuple[str, str, bytes]]) -> None:
        """Store (kind, digest, value) records, all or none."""
        with self._connection:
            self._connection.executemany("INSERT OR REPLACE INTO records VALUES (?, ?, ?)", records)


def _keep_private(database: Path) -> None:
    """The cache holds private thumbnails. An existing folder may have other uses, so only our files are closed."""
    with suppress(OSError):  # It exists already, or SQLite will say why it cannot be made.
        database.touch(mode=0o600, exist_ok=False)
    for suffix in ("", "-journal", "-wal", "-shm"):  # SQLite gives a new journal the permissions of its database.
        make_private(database.with_name(database.name + suffix))
    for name in ("digests", "backbones"):
        private_folder(database.parent / name)


@contextmanager
def open_cache(folder: Path | None) -> Iterator[Cache]:
    folder = folder or default_cache()
    path = folder / "photos.sqlite"
    advice = "Choose another cache folder with --cache or NOISYLAB_CACHE."
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise NoisylabError(f"cannot make the cache folder {folder}: {error.strerror}. {advice}") from error
    try:
        _keep_private(path)
    except NoisylabError as error:
        raise NoisylabError(f"{error} {advice}") from error
    try:
        with closing(sqlite3.connect(path, timeout=_WAIT_SECONDS)) as connection:
            [(version,)] = connection.execute("PRAGMA user_version")
            check_format(path, version, FORMAT)
            if not version:
                connection.executescript(f"PRAGMA page_size = 16384; {_SCHEMA}; PRAGMA user_version = {FORMAT}")
            yield Cache(folder, connection)
    except sqlite3.OperationalError as error:
        raise NoisylabError(f"cannot use the cache {path}: {error}. {advice}") from error
    except sqlite3.DatabaseError as error:
        raise NoisylabError(f"the cache {path} is damaged ({error}). Delete it and run the command again.") from error
