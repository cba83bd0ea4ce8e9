"""What every format gives, and the limits that they share."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, Protocol

from noisylab.errors import NoisylabError

MAX_BYTES = 1_000_000_000
MAX_LINES = 10_000_000
MAX_LINE_BYTES = 1_000_000
MAX_VALUE_LENGTH = 4096
"""Of a cell that is used, such as a path or a label."""
HEADER_WITHIN = 50
INVISIBLE = "\ufeff\u200b\u200e\u200f\u2060"
_BLANK = "".join(filter(str.isspace, map(chr, range(0x3001)))) + INVISIBLE
_MARKUP = re.compile(rb"[\s\0\xef\xbb\xbf\xfe\xff]*(?:\{|\[[\s\0]*[{\[]|<\0*[?a])")
"""How JSON and XML start, after any byte-order mark and in any encoding."""
_IMAGE_SUFFIX = re.compile(r"\.(?:jpe?g|jfif|png|webp|avif|gif|bmp|tiff?|p[pg]m|hei[cf])(?:$|\?)", re.IGNORECASE)
UNCOMPUTED = "\0formula"
"""Stands for a workbook's formula that was saved without its result. No workbook or text file holds a zero byte."""
CORRECTED = "noisylab_label"
"""The column that `clean --keep-columns` adds to a list of votes. It then gives the labels in place of the votes."""
Cells = dict[int, str]
"""The cells of a row by their place, from 0. Empty cells are absent, so that a wide and sparse table costs little."""
Record = tuple[int, Cells]
"""The line, counted from 1 as an editor shows it, and its cells."""


class Columns(Protocol):
    """The rows below a header, by column. A column is built only when it is asked for."""

    @property
    def lines(self) -> Sequence[int]: ...

    @property
    def places(self) -> Iterable[int]:
        """Of the columns that may hold something."""

    def cells(self, at: int) -> list[str]:
        """One for each line, as it is written."""

    def counts(self, at: int) -> Counter[str]:
        """How often each trimmed value occurs, without blanks. It may be empty for a column of long or nested data."""

    def rows_with(self, at: int, wanted: Callable[[str], bool]) -> list[int]:
        """The rows, from 0, whose trimmed cell is filled and `wanted`."""


@dataclass(frozen=True)
class Grid:
    """One way to see a file as rows: a delimiter, or a sheet of a workbook."""

    head: list[Record]
    """The first lines, among which the header is sought."""
    body: Callable[[int, int], Iterable[Record]] | Columns
    """The records after the header's line, given that line and the place of the path column; or the file's columns."""
    sheet: str = ""
    advice: str = ""
    """For a row with more cells than the header."""
    last_resort: bool = False
    """Whether any title of two words would pass for its header."""
    escaped: bool = True
    """Whether spreadsheets open this format, so that an apostrophe may protect a value that looks like a formula."""
    delimiter: str = ""
    """Empty unless the file is delimited text."""
    open_ended: bool = False
    """Whether the second cell is all the rest of a line, and so may hold several columns."""
    converted_from: str = ""
    """What the rows were made from, such as `the COCO annotations`, if the file is no table."""


def grid_of(records: Callable[[], Iterator[Record]], sheet: str = "") -> Grid:
    head = list(islice(records(), HEADER_WITHIN))
    return Grid(head, lambda line, _: (record for record in records() if record[0] > line), sheet)


def grid_of_objects(path: Path, objects: Sequence[tuple[int, dict[str, Any]]], converted_from: str = "") -> Grid:
    """From rows that name their own cells, each with its line or number."""
    if len(objects) > MAX_LINES:
        raise past_the_limit(path)
    places = {name: at for at, name in enumerate(dict.fromkeys(chain.from_iterable(one for _, one in objects)))}

    def records(*_: int) -> Iterator[Record]:
        for number, one in objects:
            try:
                yield number, {places[name]: text for name, value in one.items() if (text := as_text(value))}
            except RecursionError:
                raise NoisylabError(f"{path}, line {number}, has lists that are nested too deeply.") from None

    return Grid([(0, sparse(places))], records, escaped=False, converted_from=converted_from)


def sparse(cells: Iterable[str]) -> Cells:
    return {at: cell for at, cell in enumerate(cells) if cell}


def trim(text: str) -> str:
    """Without the space and the invisible marks that pasting leaves around a value."""
    return text.strip(_BLANK)


def count_trimmed(counts: Iterable[tuple[str, int]]) -> Counter[str]:
    trimmed: Counter[str] = Counter()
    for text, count in counts:
        trimmed[trim(text)] += count
    del trimmed[""]
    return trimmed


def as_text(value: object) -> str:
    """A typed cell as its program shows it. Several values are joined as people would write them."""
    if isinstance(value, list):
        return ", ".join(map(as_text, value))
    if isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None or value != value else str(value)


def named(value: Any, classes: Sequence[Any] | None) -> Any:
    """A class number as its name. Hugging Face writes -1 where a test set's labels are withheld."""
    if classes and isinstance(value, list):
        return [named(one, classes) for one in value]
    if classes and isinstance(value, int) and value < len(classes):
        return classes[value] if value >= 0 else None
    return value


def is_file_name(value: object) -> bool:
    """Whether a value looks like the path or the URL of an image, by its suffix."""
    return isinstance(value, str) and bool(_IMAGE_SUFFIX.search(trim(value[:MAX_VALUE_LENGTH])))


def past_the_limit(path: Path) -> NoisylabError:
    return NoisylabError(f"{path} is past the limit of {MAX_BYTES:,} bytes or {MAX_LINES:,} lines.")


def check_unpacked(path: Path, size: int, unpacked: int, what: str, free: int, per_byte: int) -> None:
    """Refuses a compressed file of `size` bytes that holds far more than any real list of that size."""
    if unpacked > (limit := free + per_byte * size):
        raise NoisylabError(
            f"{path} unpacks to more than {limit:,} {what}, which is the limit for a file of {size:,} bytes. "
            "Save the columns that you need as CSV."
        )


def too_long(path: Path, line: int, cell: str) -> NoisylabError:
    return NoisylabError(
        f"{path}, line {line}, has a value past the limit of {MAX_VALUE_LENGTH:,} characters: {cell[:60]!r}."
    )


def read_list(path: Path, *, binary: tuple[bytes, ...] = ()) -> bytes:
    """The bytes of a list within the limits. It may come through a pipe, whose size is not known.

    A file that starts as one of `binary` does has no lines to count. Neither has JSON or XML, in which one line may
    hold the whole file or a single number.
    """
    blocks, lines, has_lines = [], 0, True
    try:
        with path.open("rb") as file:
            while block := file.read(MAX_LINE_BYTES):
                blocks.append(block)
                if len(blocks) == 1:
                    has_lines = not (block.startswith(binary) or _MARKUP.match(block))
                breaks = max(block.count(b"\n"), block.count(b"\r")) if has_lines else 1
                lines += breaks
                if max(path.stat().st_size, len(blocks) * MAX_LINE_BYTES) > MAX_BYTES or lines > MAX_LINES:
                    raise past_the_limit(path)
                if not breaks and len(block) == MAX_LINE_BYTES:
                    raise NoisylabError(f"{path}, line {lines + 1}, is past the limit of {MAX_LINE_BYTES:,} bytes.")
    except OSError as error:
        raise NoisylabError(f"cannot read {path}: {error.strerror}") from error
    return b"".join(blocks)
