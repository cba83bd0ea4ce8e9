"""Finding the columns of 0 and 1 that stand for the classes."""

from collections import Counter
from contextlib import suppress
from itertools import chain

from noisylab.datasets.label_formats.grid import Columns
from noisylab.datasets.user.label_lists import LabelList, plain
from noisylab.datasets.user.split_names import role_of

_WORDS = {"": 0, "false": 0, "true": 1, "0,0": 0, "1,0": 1}
_MOST_MARKS = 20
"""With more ones than this in the average row, the columns are attributes and not classes."""


def count_in(cell: str) -> int | None:
    """The whole number from 0 to 999 that a cell holds, also as pandas or NumPy writes it: `4.0`, `4.00e+00`."""
    with suppress(ValueError):
        if (number := float(cell)).is_integer() and 0 <= number < 1000:
            return int(number)
    return _WORDS.get(cell.lower())


def find(table: LabelList, columns: Columns, path_at: int, label_at: int | None) -> dict[int, list[int]]:
    """The rows that each column marks, by its place; or none. A column named as the label may be just a class."""

    def ones(at: int) -> int | None:
        counts = columns.counts(at)
        if not counts and at in columns.places:  # In Parquet, a column of vectors, bytes or nulls has no counts.
            return None
        if _marks_split(table.names[at]) or not all(count_in(cell) in (0, 1) for cell in counts):
            return None
        return sum(count for cell, count in counts.items() if count_in(cell))

    def rows_of_ones(at: int) -> list[int]:
        return columns.rows_with(at, lambda cell: count_in(cell) == 1)

    def is_mostly_zero(at: int) -> bool:
        return 2 * len(columns.rows_with(at, lambda cell: count_in(cell) != 0)) < rows

    if label_at is not None and (label_at not in table.names or not ones(label_at)):
        return {}
    totals = {at: total for at in table.names if at != path_at and (total := ones(at)) is not None}
    rows = len(columns.lines)
    if not rows / 2 < sum(totals.values()) <= _MOST_MARKS * rows:
        return {}
    bits = {at: rows_of_ones(at) if totals[at] else [] for at in totals}
    marks = Counter(chain(*bits.values()))
    single = list(marks.values()).count(1)
    if label_at is None:
        # A class must not vanish because its column has one cell that is neither 0 nor 1.
        others = (at for at in table.names if at not in (path_at, *bits) and len(marks) < rows)
        mixed = (at for at in others if 1 in map(count_in, columns.counts(at)) and not _marks_split(table.names[at]))
        lacks_class = any(marks.keys().isdisjoint(rows_of_ones(at)) and is_mostly_zero(at) for at in mixed)
        return bits if len(bits) > 1 and single > rows / 2 and not lacks_class else {}
    return bits if sum(map(bool, totals.values())) > 2 and single == rows else {}


def _marks_split(name: str) -> bool:
    return plain(name).startswith("is") and role_of("true", name) is not None
