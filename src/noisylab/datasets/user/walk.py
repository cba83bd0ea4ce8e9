"""The files under a user's folder, without what operating systems and editors leave there."""

import os
import sys
import unicodedata
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import groupby
from pathlib import Path, PurePosixPath, PureWindowsPath

from noisylab.datasets.images.decoder import SUFFIXES, looks_like_image
from noisylab.datasets.label_formats.grid import trim
from noisylab.errors import NoisylabError

ABSENT = "the file does not exist"
OUTSIDE = "it is outside the image folder; give paths relative to that folder"
MAX_PATHS = 20
MAX_REPEATS = 20_000
"""Entries that may be listed again from folders that more than `MAX_PATHS` paths lead to."""
_ENCODING = sys.getfilesystemencoding()
_LITTER = frozenset({"__macosx", "__pycache__", "@eadir", "thumbs.db", "desktop.ini", "$recycle.bin", "icon\r"})


def is_litter(name: str) -> bool:
    return name.startswith(".") or name.lower() in _LITTER


def walk(root: Path) -> Iterator[tuple[str, str | None]]:
    """(relative path, what is wrong with it or None) of each file. Links are followed, but never in a circle."""
    pending = [("", [os.path.realpath(root)])]
    visits: Counter[str] = Counter()
    repeats = 0
    while pending:
        prefix, trail = pending.pop()
        try:
            entries = [entry for entry in os.scandir(root / prefix) if not is_litter(entry.name)]
        except OSError as error:
            yield prefix.rstrip("/") or ".", f"the folder cannot be read ({error.strerror})"
            continue
        visits[trail[-1]] += 1
        repeats += 1 + len(entries) if visits[trail[-1]] > MAX_PATHS else 0
        if repeats > MAX_REPEATS:
            raise NoisylabError(
                f"the links in {root} multiply: they lead to {trail[-1]} by more than the limit of {MAX_PATHS} paths, "
                f"such as {prefix!r}. Remove the links between its folders."
            )
        for entry in entries:
            # Tables and pages could not hold a name that is not text.
            name = os.fsencode(entry.name).decode(_ENCODING, "backslashreplace")
            if name != entry.name:
                yield prefix + name, f"its name is not valid {_ENCODING} text; rename it"
            elif entry.is_symlink() and not Path(entry).exists():
                yield prefix + name, "it is a link to a file that does not exist"
            elif not entry.is_dir():
                yield prefix + name, None
            elif (real := os.path.realpath(Path(trail[-1], name))) not in trail:
                pending.append((f"{prefix}{name}/", [*trail, real]))


def folders_in(root: Path) -> list[Path]:
    with suppress(OSError):
        return sorted(path for path in root.iterdir() if path.is_dir() and not is_litter(path.name))
    return []


def is_image(root: Path, path: str, *, by_name: bool = False) -> bool:
    return path[path.rfind(".") :].lower() in SUFFIXES or (not by_name and looks_like_image(root / path))


class Finder:
    """Finds the file that a list means, though Windows or macOS spelt its path differently, or it has no suffix."""

    def __init__(self, root: Path) -> None:
        self._root = root.absolute()
        self._bases = self._root.as_posix(), self._root.resolve().as_posix()
        self._names, self._folded, self._stems = cache(self._list), cache(self._list_folded), cache(self._list_stems)

    def find(self, written: str) -> tuple[str, str | None]:
        """(relative path, what is wrong with it or None)."""
        if exact := self._follow([part for part in written.split("/") if part != "."], exact=True):
            return exact, None
        text = trim(written).replace("\\", "/")
        path = PurePosixPath(os.path.normpath(text).replace(os.sep, "/"))
        for base in self._bases:
            if str(path).startswith(base) and path.is_relative_to(base):
                path = path.relative_to(base)
                break
        else:
            if PureWindowsPath(text).is_absolute():
                return text, OUTSIDE
        if path.is_absolute() or ".." in path.parts:
            return text, OUTSIDE
        found = self._follow(list(path.parts), exact=False)
        if not found and _ENCODING == "ascii" and not text.isascii():
            return text, "its name cannot be read in this ASCII locale; set PYTHONUTF8=1"
        return (found, None) if found else self._by_stem(path)

    def _by_stem(self, path: PurePosixPath) -> tuple[str, str | None]:
        folder = self._follow(list(path.parts[:-1]), exact=False)
        names = self._stems(folder).get(fold(path.name), []) if folder or len(path.parts) == 1 else []
        if len(names) == 1:
            return str(PurePosixPath(folder, names[0])), None
        return str(path), f"it could be {' or '.join(map(repr, names))}; give the suffix" if names else ABSENT

    def _follow(self, parts: list[str], *, exact: bool) -> str:
        """The path as it is on disk, or "" unless just one file fits."""
        path = ""
        for part in parts:
            if part not in self._names(path):
                if exact or len(fitting := self._folded(path).get(fold(part), [])) != 1:
                    return ""
                part = fitting[0]
            path = f"{path}/{part}" if path else part
        return path

    def _list(self, folder: str) -> set[str]:
        try:
            return set(os.listdir(self._root / folder))  # noqa: PTH208
        except OSError:
            return set()

    def _list_folded(self, folder: str) -> dict[str, list[str]]:
        return {key: list(names) for key, names in groupby(sorted(self._names(folder), key=fold), fold)}

    def _list_stems(self, folder: str) -> dict[str, list[str]]:
        stems: dict[str, list[str]] = {}
        for name in sorted(self._names(folder)):
            if is_image(self._root, name, by_name=True):
                stems.setdefault(fold(name.rpartition(".")[0]), []).append(name)
        return stems


def fold(name: str) -> str:
    """A name without what differs between systems: letter case, the kind of space and the encoding of accents."""
    return unicodedata.normalize("NFC", " ".join(trim(name).split())).casefold()
