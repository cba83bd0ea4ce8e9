"""Text with commas, semicolons, tabs or bars between its columns."""

import csv
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from noisylab.datasets.label_formats.grid import HEADER_WITHIN, INVISIBLE, Grid, Record, sparse, trim
from noisylab.errors import NoisylabError

_DELIMITERS = ",;\t|"


def grids(path: Path, lines: list[str]) -> list[Grid]:
    found = []
    for delimiter in _DELIMITERS:
        start = (line.lstrip(INVISIBLE)[:100_000] for line in lines[:HEADER_WITHIN])
        head = [sparse(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])) for line in start]
        advice = f"Put double quotes around a value that contains {delimiter!r}, or name the extra column."
        body = partial(_records, path, lines, delimiter)
        found.append(Grid(list(enumerate(head, 1)), body, advice=advice, delimiter=delimiter))
    return found


def _records(path: Path, lines: list[str], delimiter: str, header: int, path_at: int) -> Iterator[Record]:
    spaced = f"{delimiter} " in lines[max(header - 1, 0)]
    reader = csv.reader(lines[header:], delimiter=delimiter, skipinitialspace=spaced, strict=True)
    line = header + 1
    try:
        for cells in reader:
            last = header + reader.line_num
            if last > line and _are_rows(lines[line - 1], lines[last - 1], delimiter, len(cells), path_at):
                raise NoisylabError(
                    f"{path}, line {line}, has a double quote that is closed only on line {last}, so the rows between "
                    f"would be one cell: {lines[line - 1].strip()[:200]!r}. Remove both quotes."
                )
            yield line, sparse(cells)
            line = last + 1
    except csv.Error as error:
        if len(lines[line - 1]) > (limit := csv.field_size_limit()):
            raise NoisylabError(f"{path}, line {line}, has a cell past the limit of {limit:,} characters.") from error
        raise NoisylabError(
            f"{path}, line {line}, has a double quote that is not closed at the end of its cell: "
            f"{lines[line - 1].strip()[:200]!r}. Write a quote inside a quoted value twice."
        ) from error


def _are_rows(first: str, last: str, delimiter: str, width: int, path_at: int) -> bool:
    """Whether the first and last line of one record could each be a row, and not a note of several lines."""
    rows = [line.replace('"', "").split(delimiter) for line in (first, last)]
    if min(map(len, rows)) < max(path_at + 1, 2):
        return False
    names = [trim(row[path_at]) for row in rows]
    files = [re.search(r"\.[A-Za-z]{3,4}$", name) for name in names]
    whole = len(rows[1]) >= width
    return all(files) or (whole and not any(files) and all(re.fullmatch(r"[\w./\\-]+", name) for name in names))
