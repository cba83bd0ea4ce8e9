"""Writing the CSV files of `audit`, `train` and `predict`."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from noisylab.files import replacing
from noisylab.spreadsheets import path_cell, text_cell, write_rows


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    with (
        replacing(path) as scratch,
        scratch.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        write_rows(file, header, rows)


def write_rejected(path: Path, rejected: Iterable[tuple[str, str]]) -> None:
    write_csv(path, ("path", "reason"), ((path_cell(name), text_cell(reason)) for name, reason in sorted(rejected)))
