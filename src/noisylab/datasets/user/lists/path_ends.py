"""Finding the files of a list whose paths start elsewhere: on another machine, in a bucket, or in an annotation tool.

A path is matched by its end. It is rejected, and never guessed, where two files fit it or two paths fit one file.
"""

import filecmp
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache, cached_property
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from noisylab.datasets.label_formats.grid import trim
from noisylab.datasets.user.split_names import role_of
from noisylab.datasets.user.walk import ABSENT, OUTSIDE, fold, is_image, walk
from noisylab.errors import abbreviate

Found = tuple[str, str | None]
"""(the relative path, what is wrong with it or None)."""
_MAX_PARTS = 50
_URL = re.compile(r"[a-z][a-z0-9+.-]+://[^/]*|/data/(?=upload/|local-files/)", re.IGNORECASE)
_UPLOADED = re.compile(r"^[0-9a-f]{8}(?:(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})?-")
"""What Label Studio puts before the name of an uploaded file."""


def _as_stored(name: str) -> str:
    """Label Studio turns the spaces in a file's name into underscores, and drops other punctuation."""
    return re.sub(r"[^-\w.]", "", name.replace(" ", "_"))


def _without_upload(name: str) -> str:
    return _UPLOADED.sub("", name) if _UPLOADED.match(name) else ""


def _stem(name: str) -> str:
    return name.rpartition(".")[0]


_SPELLINGS: tuple[tuple[Callable[[str], str], Callable[[str], str], bool], ...] = (
    (str, str, True),
    (str, _stem, True),
    (_without_upload, _as_stored, False),
    (_as_stored, _without_upload, False),
)
"""What to compare of the name in the list and of the file's name, and whether the folders count too. The first wins."""


class _Match(NamedTuple):
    files: list[str]
    """Those that fit equally well."""
    length: int
    """The number of parts that agree."""
    is_partial: bool = False
    """Whether the path in the list and the file's path both go on, with different folders."""


def parts_of(written: str) -> list[str]:
    """The folders and the name in a path of any system, or in a URL."""
    text = trim(written).replace("\\", "/")
    if start := _URL.match(text):
        text, _, query = text[start.end() :].partition("?")
        # Label Studio serves a local file as /data/local-files/?d=PATH.
        text = unquote(query[2:].partition("&")[0] if query.startswith("d=") else text).replace("\\", "/")
    return [part for part in text.split("/") if part not in ("", ".", "..")]


class PathEnds:
    def __init__(self, root: Path, within: str = "") -> None:
        """Only the files in the folder `within`, which ends in a slash, are sought."""
        self._root, self._within, self._above = root, within, [fold(part) for part in root.resolve().parts]
        self._index = cache(self._build_index)

    def fits(self, written: str) -> bool:
        return len(self._match(parts_of(written)).files) == 1

    def settle(self, direct: Mapping[str, Found], *, is_joined: bool) -> dict[str, Found]:
        """Given what each written path means when it is taken as it is, this returns those that their ends settle.

        A list that `is_joined` from several annotators may give one file by a different path for each of them.
        """
        claimed = {path for path, problem in direct.values() if not problem}
        missing = {one: parts_of(one) for one, (_, problem) in direct.items() if problem in (ABSENT, OUTSIDE)}
        # Where most of the list's paths lead to files, a missing one is just missing, however like another it ends.
        if is_native := len(claimed) >= len(missing):
            missing = {one: own for one, own in missing.items() if self._starts_elsewhere(one, direct[one], own)}
        settled: dict[str, Found] = {}
        single: dict[str, _Match] = {}
        for one, parts in missing.items():
            if len((match := self._match(parts)).files) > 1:
                settled[one] = direct[one][0], f"it could be {abbreviate(match.files[:3])}; give more of its path"
            elif match.files and self._may_be(one, parts, match):
                single[one] = match
        # A folder that differs is accepted only where it is the rule, as when the files were moved.
        are_moved = not is_native and 2 * sum(match.is_partial for match in single.values()) >= len(single)
        claims: dict[str, dict[str, int]] = {}
        for one, match in single.items():
            if (are_moved or not match.is_partial) and (is_joined or match.files[0] not in claimed):
                claims.setdefault(match.files[0], {})[one] = self._agreeing(missing[one], match)
        for file, lengths in claims.items():
            enough = min(max(lengths.values()), file.count("/") + 2) if is_joined else max(lengths.values())
            best = [one for one, length in lengths.items() if length >= enough]
            is_one = is_joined or len({fold("/".join(missing[one])) for one in best}) == 1
            problem = f"it and another path in the list could both be {file!r}"
            settled |= {one: (file, None) if is_one else (direct[one][0], problem) for one in best}
        return settled

    def _starts_elsewhere(self, written: str, found: Found, parts: list[str]) -> bool:
        return found[1] == OUTSIDE or bool(_URL.match(trim(written))) or self._above[-1] in map(fold, parts[:-1])

    def _match(self, parts: list[str]) -> _Match:
        folded = [fold(part) for part in parts[-_MAX_PARTS:]]
        for in_list, on_disk, with_folders in _SPELLINGS if parts else ():
            own, index = [*(folded[:-1] if with_folders else []), in_list(folded[-1])], None
            for length in range(len(own), 0, -1) if own[-1] else ():
                index = index or self._index(on_disk)
                if files := index.get("/".join(own[-length:])):
                    # The shortest paths come first, and one that fits whole is better than any that goes on.
                    whole = [file for file in files[:3] if with_folders and file.count("/") + 1 == length]
                    return _Match(whole or files, length, with_folders and not whole and length < len(own))
        return _Match([], 0)

    def _agreeing(self, parts: list[str], match: _Match) -> int:
        """The number of parts that agree, counting the image folder and the folders above it."""
        if match.files[0].count("/") + 1 > match.length:
            return match.length
        pairs = zip(reversed(parts[: -match.length]), reversed(self._above), strict=False)
        return match.length + len(list(takewhile(lambda pair: fold(pair[0]) == pair[1], pairs)))

    def _may_be(self, written: str, parts: list[str], match: _Match) -> bool:
        """Whether nothing shows that the path means another file of the same name."""
        [file] = match.files
        dropped, added = parts[: -match.length], [*self._above, *file.split("/")[: -match.length]]
        if match.is_partial and fold(dropped[-1]) in self._folders:
            return False
        roles = [next(filter(None, map(role_of, reversed(side[-2:]))), None) for side in (dropped, added)]
        if all(roles) and roles[0] != roles[1]:
            return False
        with suppress(OSError, ValueError):  # The path leads nowhere on this machine, as is usual.
            return written.startswith(("\\\\", "//")) or filecmp.cmp(self._root / written, self._root / file, False)
        return True

    @cached_property
    def _files(self) -> list[str]:
        paths = (self._within + path for path, problem in walk(self._root / self._within) if not problem)
        return sorted((path for path in paths if is_image(self._root, path)), key=lambda path: (path.count("/"), path))

    @cached_property
    def _folders(self) -> set[str]:
        return {
            fold(name) for folder in {file.rpartition("/")[0] for file in self._files} for name in folder.split("/")
        }

    def _build_index(self, spelling: Callable[[str], str]) -> dict[str, list[str]]:
        """The files by each end of their paths."""
        index: dict[str, list[str]] = {}
        for file in self._files:
            *folders, name = map(fold, file.split("/"))
            for start in range(len(folders) + 1):
                index.setdefault("/".join([*folders[start:], spelling(name)]), []).append(file)
        return index
