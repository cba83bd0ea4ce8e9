"""Copies that lie in more than one of a user's splits, and so flatter a model's accuracy."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from noisylab.audit.findings import Finding
from noisylab.errors import abbreviate
from noisylab.utils.progress import Reporter
from noisylab.utils.spreadsheets import csv_text, path_cell

CROSSING = "across_splits.csv"
HELD_FIRST = ("test", "validation", "train")


class CopyAcrossSplits(NamedTuple):
    path: str
    split: str
    copy: str
    """In the split that is held out most strictly."""
    copy_split: str


def find_copies_across_splits(
    rows: Sequence[Finding], splits: Mapping[str, str], reporter: Reporter
) -> list[CopyAcrossSplits]:
    first: dict[str, str] = {}
    found = []
    for row in sorted(rows, key=lambda row: (HELD_FIRST.index(splits[row.path]), row.path)) if splits else ():
        if splits[copy := first.setdefault(row.duplicate_of or row.path, row.path)] != splits[row.path]:
            found.append(CopyAcrossSplits(row.path, splits[row.path], copy, splits[copy]))
    if found:
        names = abbreviate(one.path for one in found)
        reporter.warn(f"Images with a copy in another split ({len(found):,}): {names}. {CROSSING} has the pairs.")
    return found


def crossing_csv(found: Sequence[CopyAcrossSplits]) -> str:
    return csv_text(CopyAcrossSplits._fields, ([path_cell(cell) for cell in one] for one in found))
