"""Tables as people and programs save them: finding the header and the rows in any of the formats.

Cells stay text, so `NA` and `007` are labels like any other.
"""

import re
import unicodedata
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

from noisylab.datasets.label_formats.grid import (
    MAX_VALUE_LENGTH,
    UNCOMPUTED,
    Cells,
    Columns,
    Grid,
    Record,
    count_trimmed,
    too_long,
    trim,
)
from noisylab.datasets.label_formats.opening import open_grids
from noisylab.errors import NoisylabError

ALIASES = {
    "path": (
        "file filename filepath image imagepath imagefile imagename img imgpath photo",
        "imageid imgid imagefilename imgname fname fileid",
        "id idcode name",
        "url uri imageurl imageuri imgurl fileurl gcsuri fileupload",
    ),
    "label": (
        "labels class classname category",
        "target classid labelname labelid categoryid classes",
        "choice choices cls vote votes answer annotation",
    ),
    "true_label": ("cleanlabel trueclass groundtruth",),
    "group": ("groupid",),
}
"""Other names for a column, in lower case without spaces, `_` or `-`. Each rank counts where the earlier are absent."""


class NoLabels(NoisylabError):
    """A list lacks a column that it needs."""


class Row(NamedTuple):
    line: int
    cells: dict[str, str]


class SparseColumns:
    """`Columns` from rows. Only filled cells are stored."""

    def __init__(self, records: Iterable[Record]) -> None:
        self.lines = array("q")
        self._rows: dict[int, array[int]] = defaultdict(partial(array, "i"))
        self._texts: dict[int, list[str]] = defaultdict(list)
        for row, (line, cells) in enumerate(records):
            self.lines.append(line)
            for at, text in cells.items():
                self._rows[at].append(row)
                self._texts[at].append(text)
        self.places = sorted(self._texts)

    def cells(self, at: int) -> list[str]:
        cells = [""] * len(self.lines)
        for row, text in zip(self._rows[at], self._texts[at], strict=True):
            cells[row] = text
        return cells

    def counts(self, at: int) -> Counter[str]:
        return count_trimmed(Counter(self._texts[at]).items())

    def rows_with(self, at: int, wanted: Callable[[str], bool]) -> list[int]:
        fitting = {cell for cell in set(self._texts[at]) if trim(cell) and wanted(trim(cell))}
        return [row for row, cell in zip(self._rows[at], self._texts[at], strict=True) if cell in fitting]


@dataclass(frozen=True)
class LabelList:
    path: Path
    grid: Grid
    line: int
    """The last before the rows."""
    names: Cells

    def name(self, at: int) -> str:
        return self.names.get(at, f"column {at + 1}")

    def place(self, column: str, taken: Collection[int] = ()) -> int | None:
        places = matches({at: name for at, name in self.names.items() if at not in taken}, column)
        if len(places) > 1:
            rivals = " and ".join(f"column {at + 1} ({self.names[at]!r})" for at in places[:5])
            flag = f", or choose one by --{column}-column" if column in ("path", "label") else ""
            raise NoisylabError(
                f"{self.path}, line {self.line or 1}: {rivals} could each be the {column}. "
                f"Name only one {column!r}{flag}."
            )
        return places[0] if places else None

    def columns(self, path_at: int) -> Columns:
        body = self.grid.body
        return SparseColumns(self._rows(body(self.line, path_at))) if callable(body) else body

    def cells(self, columns: Columns, at: int, *, verbatim: bool = False) -> list[str]:
        """A column that is used, with a cell for each row. Space around a cell is dropped unless it is `verbatim`."""
        cells = columns.cells(at)
        distinct = dict.fromkeys(cells)
        if UNCOMPUTED in distinct:
            raise NoisylabError(
                f"{self.path}, line {columns.lines[cells.index(UNCOMPUTED)]}: the formula under {self.name(at)!r} was "
                "saved without its result. Open the workbook in a spreadsheet program, and save it again."
            )
        if len(longest := max(distinct, key=len, default="")) > MAX_VALUE_LENGTH:
            raise too_long(self.path, columns.lines[cells.index(longest)], longest)
        return cells if verbatim else list(map({cell: trim(cell) for cell in distinct}.__getitem__, cells))

    def _rows(self, records: Iterable[Record]) -> Iterator[Record]:
        """Blank rows, comments and repeats of the header are passed over."""
        width = max(self.names) + 1
        for line, cells in records:
            filled = {at: text for at, cell in cells.items() if (text := trim(cell))}
            is_comment = len(filled) == 1 and cells.get(0, "").startswith(("# ", "```"))
            if not filled or is_comment or self._is_header(filled):
                continue
            if self.grid.advice and max(filled) >= width:
                raise NoisylabError(
                    f"{self.path}, line {line}, has more cells than the header's {width}: "
                    f"{show(cells)}. {self.grid.advice}"
                )
            yield line, cells

    def _is_header(self, filled: Cells) -> bool:
        """As in two lists that were joined."""
        return len(filled) == len(self.names) and all(
            filled.get(at, "")[:MAX_VALUE_LENGTH].casefold() == name.casefold() for at, name in self.names.items()
        )


@lru_cache(maxsize=20_000)
def plain(name: str) -> str:
    """A keyword without what its typist may vary: letter case, full-width letters, spaces, `_` and `-`."""
    return re.sub(r"[\s_-]", "", unicodedata.normalize("NFKC", trim(name)).lstrip("#").casefold())


def matches(names: Cells, column: str) -> list[int]:
    ranks = ([plain(column)], *map(str.split, ALIASES.get(column, ())))
    return next(filter(None, ([at for at, name in names.items() if plain(name) in rank] for rank in ranks)), [])


def show(cells: Cells) -> str:
    return ", ".join(repr(cells[at][:60]) for at in sorted(cells)[:12])


def first_lines(path: Path, grids: list[Grid]) -> list[LabelList]:
    """Each line that might be the header, in their order."""
    tables = (
        LabelList(path, grid, line, {at: name for at in sorted(cells) if (name := trim(cells[at][:MAX_VALUE_LENGTH]))})
        for grid in grids
        for line, cells in grid.head
    )
    return sorted((table for table in tables if table.names), key=lambda table: (table.grid.last_resort, table.line))


def find_header(candidates: list[LabelList], fits: Callable[[Cells], object]) -> LabelList | None:
    """The first that fits. It also settles the delimiter, or the sheet."""
    fitting = [table for table in candidates if fits(table.names)]
    if len(sheets := dict.fromkeys(table.grid.sheet for table in fitting)) > 1:
        names = " and ".join(map(repr, sheets))
        raise NoisylabError(
            f"{fitting[0].path} has a list on the sheets {names}. Hide all but one, or join them with a `split` column."
        )
    return next(iter(fitting), None)


def no_header(path: Path, candidates: list[LabelList], columns: Sequence[str], advice: str) -> NoisylabError:
    if not candidates:
        return NoisylabError(f"{path} is empty.")
    nearest = max(
        candidates, key=lambda table: (sum(bool(matches(table.names, one)) for one in columns), len(table.names) > 1)
    )
    missing = " or ".join(repr(column) for column in columns if not matches(nearest.names, column))
    return NoLabels(f"{path} has no {missing} column: line {nearest.line or 1} holds {show(nearest.names)}. {advice}")


def read_table(
    path: Path,
    columns: Sequence[str],
    *,
    optional: Sequence[str] = (),
    verbatim: Collection[str] = (),
    encoding: str | None = None,
    may_be_ours: bool = False,
) -> list[Row]:
    """The rows below the header that names all `columns`, of which the path is the first. Others are ignored.

    A missing cell, or one of an `optional` column that is absent, is "". Space around a cell is dropped except in the
    `verbatim` columns. `may_be_ours` is as in `open_grids`.
    """
    candidates = first_lines(path, open_grids(path, encoding, may_be_ours=may_be_ours))
    table = find_header(candidates, lambda names: all(matches(names, column) for column in columns))
    if table is None:
        raise no_header(path, candidates, columns, f"It needs a header line such as: {','.join(columns)}")
    places = {column: table.place(column) for column in (*columns, *optional)}
    body = table.columns(places[columns[0]] or 0)
    cells = (
        [""] * len(body.lines) if at is None else table.cells(body, at, verbatim=column in verbatim)
        for column, at in places.items()
    )
    return [Row(line, dict(zip(places, row, strict=True))) for line, *row in zip(body.lines, *cells, strict=True)]
