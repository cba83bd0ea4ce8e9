"""Finding a user's copy of a dataset, and saying what is wrong with it."""

import io
from collections.abc import Iterable, Iterator
from pathlib import Path

from noisylab.datasets.fetch.digests import file_digest
from noisylab.datasets.label_formats.grid import read_list
from noisylab.datasets.label_formats.text import decode
from noisylab.datasets.source import AbsentError, Download, Location
from noisylab.errors import DamagedError, NoisylabError


def user_path(name: str, location: Location, key: str = "path") -> Path | None:
    """The path that params.yaml gives under `key`, if it gives one."""
    path = location.paths.get(key)
    if path is not None and not path.exists():
        raise AbsentError(f"datasets.{name}.{key} is {path}, which does not exist.")
    return path


def required_path(name: str, location: Location, key: str, advice: str) -> Path:
    """The path of data that cannot be downloaded. `advice` says where to get it."""
    path = user_path(name, location, key)
    if path is None:
        raise AbsentError(f"{advice} Then set datasets.{name}.{key} in params.yaml.")
    return path


def first_existing(root: Path, names: Iterable[str]) -> Path | None:
    return next((root / name for name in names if (root / name).exists()), None)


def find_copy(name: str, location: Location, archive: Download, key: str = "path") -> Path:
    """The archive comes before a folder beside it, since only the archive has a published hash."""
    given = user_path(name, location, key)
    return (first_existing(given, [archive.name]) or given) if given else location.downloads / archive.name


def is_published(name: str, location: Location, archive: Download, key: str = "path") -> bool:
    """Whether the copy is the download, or the same archive. One of its size with another hash is an error."""
    if key not in location.paths:
        return True
    copy = find_copy(name, location, archive, key)
    if not copy.is_file() or copy.stat().st_size != archive.size:
        return False
    if file_digest(copy, location.cache) != archive.sha256:
        raise mismatch(name, copy, key)
    return True


def not_found(name: str, key: str, path: Path, expected: str) -> NoisylabError:
    return NoisylabError(f"datasets.{name}.{key} is {path}, but {expected} is not there.")


def mismatch(name: str, path: Path, key: str = "path") -> NoisylabError:
    return NoisylabError(
        f"{path} has the full size but not the published content, so it is damaged or is other data. "
        f"Replace it, or set datasets.{name}.{key} to null to download it."
    )


def locate(root: Path, marker: str) -> Path | None:
    """The folder that holds `marker`: `root`, or one up to two levels down, as archives wrap their content."""
    found = (path for depth in ("", "*/", "*/*/") for path in sorted(root.glob(depth + marker)))
    return next((path.parents[marker.count("/")] for path in found), None)


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """The lines of a dataset's own list that are not blank, each with its number."""
    lines = io.StringIO(decode(path, read_list(path), advice="Save it as UTF-8, or unpack it again."), newline=None)
    return ((number, line) for number, line in enumerate(map(str.strip, lines), 1) if line)


def read_pairs(path: Path, limit: int) -> Iterator[tuple[str, int]]:
    """The lines `PATH NUMBER` of a dataset's own list, with numbers from 0 to below `limit`."""
    numbers = {str(number): number for number in range(limit)}
    for number, line in read_lines(path):
        *key, value = line.rsplit(None, 1)
        if not key or value not in numbers:
            raise DamagedError(path, f"line {number} is not a path and a number from 0 to {limit - 1}: {line[:200]!r}")
        yield key[0], numbers[value]
