"""Excel's .xlsx. A formula counts as the value that was saved with it, and a merged cell fills its whole range."""

import io
import re
import warnings
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from noisylab.datasets.label_formats.grid import (
    MAX_BYTES,
    MAX_LINES,
    UNCOMPUTED,
    Cells,
    Grid,
    as_text,
    check_unpacked,
    grid_of,
    past_the_limit,
)
from noisylab.errors import NoisylabError

START = b"PK\x03\x04"
_FREE_BYTES, _BYTES_PER_BYTE = 10_000_000, 200
_FREE_TAGS, _TAGS_PER_BYTE = 500_000, 5
"""Reading time goes by the number of XML tags. Merged cells are held to the same limit."""


def grids(path: Path, data: bytes) -> list[Grid]:
    import openpyxl

    sheets, merged = {}, 0
    try:
        _check_size(path, data)
        with warnings.catch_warnings(action="ignore"):  # They are about styles.
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
            for sheet in (sheet for sheet in book.worksheets if sheet.sheet_state == "visible"):
                rows, ranges = _read(sheet)
                if max(rows, default=0) > MAX_LINES:
                    raise past_the_limit(path)
                for text, lines, places in _merged(rows, ranges):
                    merged += len(lines) * len(places)
                    check_unpacked(path, len(data), merged, "merged cells", _FREE_TAGS, _TAGS_PER_BYTE)
                    for line in lines:
                        rows[line].update(dict.fromkeys(places, text))
                sheets[sheet.title] = rows
    except NoisylabError:
        raise
    except Exception as error:  # The zip and XML readers have error types of their own.
        raise NoisylabError(
            f"{path} is an archive or a workbook, but not a complete .xlsx file. Save it as CSV."
        ) from error
    return [grid_of(partial(iter, sorted(rows.items())), title) for title, rows in sheets.items()]


def _check_size(path: Path, data: bytes) -> None:
    archive = ZipFile(io.BytesIO(data))
    if (unpacked := sum(part.file_size for part in archive.infolist())) > MAX_BYTES:
        raise past_the_limit(path)
    check_unpacked(path, len(data), unpacked, "bytes", _FREE_BYTES, _BYTES_PER_BYTE)
    tags = sum(archive.read(part).count(b"<") for part in archive.infolist())
    check_unpacked(path, len(data), tags, "XML tags", _FREE_TAGS, _TAGS_PER_BYTE)


def _read(sheet: Any) -> tuple[dict[int, Cells], list[Any]]:
    """The filled cells by line, and the merged ranges.

    This uses the parser behind openpyxl's public readers. The streaming one hides merged ranges and makes up every
    missing row and cell, and the other makes an object for each cell of a range, however large.
    """
    from openpyxl.cell.read_only import ReadOnlyCell
    from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser

    class Parser(WorkSheetParser):
        def parse_cell(self, element: Any) -> tuple[int, str]:
            cell = super().parse_cell(element)
            if cell["value"] is not None:
                return cell["column"] - 1, _shown(ReadOnlyCell(sheet, **cell))
            is_uncomputed = cell["data_type"] == "n" and element.find(FORMULA_TAG) is not None
            return cell["column"] - 1, UNCOMPUTED if is_uncomputed else ""

    book = sheet.parent
    with sheet._get_source() as source:
        parser = Parser(source, sheet._shared_strings, True, book.epoch, book._date_formats, book._timedelta_formats)
        rows = {line: cells for line, row in parser.parse() if (cells := {at: text for at, text in row if text})}
    return rows, list(parser.merged_cells.mergeCell) if parser.merged_cells else []


def _shown(cell: Any) -> str:
    if cell.data_type == "e":  # A failed formula, such as #N/A.
        return ""
    padded = isinstance(cell.value, int) and re.fullmatch("0{1,30}", cell.number_format)
    return as_text(cell.value).zfill(len(cell.number_format) if padded else 0)


def _merged(rows: dict[int, Cells], ranges: list[Any]) -> Iterator[tuple[str, list[int], list[int]]]:
    """The value of each merged range, and the lines and places that it covers. Empty rows and columns stay empty."""
    lines = sorted(rows)
    first_lines = {at: line for line in reversed(lines) for at in rows[line]}
    places, alone = sorted(first_lines), {line for line in lines if len(rows[line]) == 1}
    for merged in ranges:
        top, left = merged.min_row, merged.min_col - 1
        if text := rows.get(top, {}).get(left):
            # A title or a header stays one cell: it is alone in its row, or no column has started above it.
            beside = [] if top in alone else places[bisect_right(places, left) : bisect_left(places, merged.max_col)]
            covered = lines[bisect_left(lines, top) : bisect_right(lines, merged.max_row)]
            yield text, covered, [left, *(at for at in beside if first_lines[at] < top)]
