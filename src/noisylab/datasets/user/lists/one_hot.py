"""Finding the columns of 0 and 1 that stand for the classes."""

from collections import Counter
from itertools import chain

from noisylab.datasets.label_formats.grid import Columns
from noisylab.datasets.user.label_lists import LabelList, plain
from noisylab.datasets.user.split_names import role_of

_BITS = dict.fromkeys(("", "0", "0.0", "0,0", "false"), False) | dict.fromkeys(("1", "1.0", "1,0", "true"), True)
_MOST_MARKS = 20
"""With more ones than this in the average row, the columns are attributes and not classes."""


def find(table: LabelList, columns: Columns, path_at: int, label_at: int | None) -> dict[int, list[int]]:
    """The rows that each column marks, by its place; or none. A column named as the label may be just a class."""

    def ones(at: int) -> int | None:
        counts = columns.counts(at)
        if not counts and at in columns.places:  # In Parquet, a column of vectors, bytes or nulls has no counts.
            return None
        if _marks_split(table.names[at]) or not all(cell.lower() in _BITS for cell in counts):
            return None
        return sum(count for cell, count in counts.items() if _BITS[cell.lower()])

    if label_at is not None and (label_at not in table.names or not ones(label_at)):
        return {}
    totals = {at: total for at in table.names if at != path_at and (total := ones(at)) is not None}
    rows = len(columns.lines)
    if not rows / 2 < sum(totals.values()) <= _MOST_MARKS * rows:
        return {}
    bits = {at: columns.rows_with(at, lambda cell: _BITS[cell.lower()]) if totals[at] else [] for at in totals}
    single = list(Counter(chain(*bits.values())).values()).count(1)
    if label_at is None:
        return bits if len(bits) > 1 and single > rows / 2 else {}
    return bits if sum(map(bool, totals.values())) > 2 and single == rows else {}


def _marks_split(name: str) -> bool:
    return plain(name).startswith("is") and role_of("true", name) is not None
