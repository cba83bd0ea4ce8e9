"""Which format a file has. Its content tells, and not its name."""

import io
from pathlib import Path

from noisylab.datasets.label_formats import cvat, delimited, json_lines, parquet, spaced, workbook
from noisylab.datasets.label_formats.grid import MAX_LINE_BYTES, Grid, read_list, trim
from noisylab.datasets.label_formats.text import FLAG, contradicts, decode
from noisylab.errors import NoisylabError

_UNREAD = (b"\xd0\xcf\x11\xe0", b"\x1f\x8b")


def open_grids(path: Path, encoding: str | None, *, may_be_ours: bool = False) -> list[Grid]:
    """The ways to see the file as rows.

    One `encoding` serves all of a command's files, and it would garble those that noisylab wrote, which are UTF-8.
    So a file that contradicts it is refused, unless it `may_be_ours`, as a decisions file may.
    """
    data = read_list(path, binary=(parquet.START, workbook.START))
    for module in (parquet, workbook):
        if data.startswith(module.START):
            return module.grids(path, data)
    if data.startswith(_UNREAD):
        raise NoisylabError(f"{path} is an old workbook or an archive. Save it as CSV or .xlsx.")
    is_utf8 = encoding is not None and contradicts(data, encoding)
    if is_utf8 and not may_be_ours:
        raise NoisylabError(
            f"{path} reads as UTF-8, but {FLAG} says {encoding}. Omit that option. If another of your lists needs"
            " it, save that list as UTF-8."
        )
    text = decode(path, data, None if is_utf8 else encoding).rstrip("\x1a\0")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise NoisylabError(
            f"{path} is not a text file: line {line} holds a zero byte. Save it as CSV in UTF-8. If it is UTF-16 "
            f"without a byte-order mark, give utf-16-le or utf-16-be as {FLAG}."
        )
    if not trim(text):
        raise NoisylabError(f"{path} is empty.")
    for markup in (json_lines, cvat):
        if markup.START.match(text):
            return markup.grids(path, text)
    lines = io.StringIO(text, newline="").readlines()
    if len(longest := max(lines, key=len)) > 2 * MAX_LINE_BYTES:  # The file only started as JSON or XML does.
        raise NoisylabError(f"{path}, line {lines.index(longest) + 1}, is past the limit of {MAX_LINE_BYTES:,} bytes.")
    return delimited.grids(path, lines) + spaced.grids(lines)
