"""Copies that lie in more than one of a user's splits, and so flatter a model's accuracy."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from noisylab.audit.findings import Finding
from noisylab.datasets.source import Role
from noisylab.datasets.user.leakage import pair_up
from noisylab.errors import abbreviate
from noisylab.utils.progress import Reporter
from noisylab.utils.spreadsheets import csv_text, path_cell

CROSSING = "across_splits.csv"


class CopyAcrossSplits(NamedTuple):
    path: str
    split: str
    copy: str
    """In the split that is held out most strictly."""
    copy_split: str


def find_copies_across_splits(
    rows: Sequence[Finding], splits: Mapping[str, Role], reporter: Reporter
) -> list[CopyAcrossSplits]:
    pairs = pair_up({row.path: row.duplicate_of or row.path for row in rows}, splits)
    found = [
        CopyAcrossSplits(one, splits[one], copy, splits[copy]) for one, copy in pairs if splits[one] != splits[copy]
    ]
    if found:
        names = abbreviate(one.path for one in found)
        reporter.warn(f"Images with a duplicate in another split ({len(found):,}): {names}. {CROSSING} has the pairs.")
    return found


def crossing_csv(found: Sequence[CopyAcrossSplits]) -> str:
    return csv_text(CopyAcrossSplits._fields, ([path_cell(cell) for cell in one] for one in found))
