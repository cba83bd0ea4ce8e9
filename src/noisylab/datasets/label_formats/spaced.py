"""Lists with spaces between their columns: Caffe's `PATH LABEL`, and tables such as those of the Oxford pets."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from noisylab.datasets.label_formats.grid import HEADER_WITHIN, Grid, Record, grid_of, sparse, trim

_PATH_AND_REST = re.compile(r"(.+?\.[A-Za-z]{3,4}|\S+)\s+(\S.*)")
_COMMENT = re.compile(r"#(?! *\S*\.[A-Za-z]{3,4}\b)|# ")
"""A line such as `#1.jpg cat` is a row."""
_QUOTED = re.compile(r'(?:^| )"[^"]*"(?: |$)')
_ADVICE = "Put double quotes around a value that contains a space."


def grids(lines: list[str]) -> list[Grid]:
    """A path and the rest of its line; and a column for each word, if most lines have equally many."""
    two = replace(grid_of(partial(_path_and_rest, lines)), last_resort=True, open_ended=True, delimiter=" ")
    head = [(number, trim(line)[:10_000]) for number, line in enumerate(lines[:HEADER_WITHIN], 1)]
    rows = [line for _, line in head if line and not _COMMENT.match(line)]
    [(width, count)] = Counter(len(_words(line)) for line in rows).most_common(1) or [(0, 0)]
    is_quoted = any(map(_QUOTED.search, rows))
    if 2 * count <= len(rows) or width < (2 if is_quoted else 3):
        return [two]
    # A comment may be the header, as `#Image CLASS-ID SPECIES` is.
    fitting = [
        (number, sparse(words))
        for number, line in head
        if len(words := _words(line.removeprefix("# "))) == width or (line[:1] == "#" and line[1:2].isalpha())
    ]
    table = Grid(fitting, partial(_each_word, lines), advice=_ADVICE, last_resort=True, delimiter=" ")
    return [table, two] if is_quoted else [two, table]


def _path_and_rest(lines: list[str]) -> Iterator[Record]:
    for number, line in enumerate(map(trim, lines), 1):
        if not _COMMENT.match(line):
            parts = _PATH_AND_REST.fullmatch(line)
            yield number, sparse(parts.groups() if parts else [line])


def _each_word(lines: list[str], header: int, _: int) -> Iterator[Record]:
    for number, line in enumerate(map(trim, lines[header:]), header + 1):
        if not _COMMENT.match(line):
            yield number, sparse(_words(line))


def _words(line: str) -> list[str]:
    if '"' in line and len(line) <= csv.field_size_limit():
        return next(csv.reader([line], delimiter=" ", skipinitialspace=True))
    return line.split()
