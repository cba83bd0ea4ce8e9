"""Finding a label list's header, and in it the columns of the path and the label."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from noisylab.datasets.label_formats import label_studio
from noisylab.datasets.label_formats.grid import Cells, is_file_name
from noisylab.datasets.source import Reading
from noisylab.datasets.user import split_names as splits
from noisylab.datasets.user.label_lists import LabelList, NoLabels, find_header, matches, no_header, plain, show
from noisylab.datasets.user.lists import spaced_columns
from noisylab.errors import NoisylabError

FLAGS = "Name the columns by --path-column and --label-column (`path_column` and `label_column` in params.yaml)."
IsFile = Callable[[str], bool]


def find_columns(
    file: Path, candidates: list[LabelList], reading: Reading, exists: Sequence[IsFile]
) -> tuple[LabelList, int, int | None]:
    """The table, and the places of its path and its label. One-hot columns and columns of votes have no place.

    A list with no header is told by its first path. `exists` holds the tests for a path, from strict to loose.
    """
    given = {"path": reading.path_column, "label": reading.label_column}

    def places(names: Cells, column: str) -> list[int]:
        if (name := given[column]) is None:
            return matches(names, column)
        exact = [at for at, own in names.items() if own == name]
        return exact or [at for at, own in names.items() if plain(own) == plain(name)]

    def place(table: LabelList, column: str) -> int | None:
        taken = [at for other, name in given.items() if name for at in places(table.names, other)]
        return table.place(column, taken) if given[column] is None else places(table.names, column)[0]

    if exported := find_header(candidates, lambda names: label_studio.is_table(names.values())):
        given = _of_label_studio(exported, given)
    table = find_header(candidates, lambda names: places(names, "path") and places(names, "label"))
    if table is None and not given["label"]:
        table = find_header(candidates, lambda names: places(names, "path") and len(names) > 2)
    if table is not None:
        table = spaced_columns.widened(table, by_number=False) if place(table, "path") == 0 else table
        return table, place(table, "path") or 0, place(table, "label")
    if all(name is None or name.isdecimal() for name in given.values()):
        for is_file in (lambda cell: is_file_name(cell) or exists[0](cell), *exists[1:]):
            if first := _first_row(candidates, reading, is_file, exists[0]):
                return _without_header(first, reading, is_file)
    raise no_header(file, candidates, [name or column for column, name in given.items()], FLAGS)


def _of_label_studio(table: LabelList, given: dict[str, str | None]) -> dict[str, str | None]:
    """Its columns are named by the user's project, and its `id` numbers the tasks and not the files."""
    names = {at: name for at, name in table.names.items() if name not in label_studio.BOOKKEEPING}
    path = given["path"] or next((names[at] for at in matches(names, "path")), None)
    if path is None:
        columns = table.columns(0)
        path = next((name for at, name in names.items() if any(map(is_file_name, columns.counts(at)))), "image")
    rest = [name for name in names.values() if name != path and plain(name) not in ("split", "group", "truelabel")]
    likely = [name for name in rest if matches({0: name}, "label")] or rest
    if not given["label"] and len(likely) != 1:
        raise NoLabels(
            f"{table.path} is a Label Studio export with the columns {show(names)}. "
            "Name the one that holds the labels by --label-column (`label_column` in params.yaml)."
        )
    return {"path": path, "label": given["label"] or likely[0]}


def _first_row(candidates: list[LabelList], reading: Reading, is_file: IsFile, exists: IsFile) -> LabelList | None:
    """The first line that holds a path, unless a line above it looks like a header."""
    rows = [one for one in candidates if one.line and len(one.names) > 1]
    if (first := next((one for one in rows if any(map(is_file, one.names.values()))), None)) is None:
        return None
    above = [one for one in rows if one.grid is first.grid and one.line < first.line]
    if above and not (reading.path_column or reading.label_column):
        return None
    if first.grid.open_ended:  # A column for each word fits better where the path is not the first of them.
        by_words = (one for one in rows if one.line == first.line and one.grid.last_resort and one is not first)
        is_wider = int(reading.label_column or 0) > 2 or int(reading.path_column or 0) > 1
        if (words := next(by_words, None)) and (is_wider or not exists(first.names[0])):
            return words if any(map(exists, words.names.values())) else first
    return first


def _without_header(first: LabelList, reading: Reading, is_file: IsFile) -> tuple[LabelList, int, int]:
    """Columns then go by their numbers, from 1."""
    names = {at: f"column {at + 1}" for at in range(max(first.names) + 1)}
    table = replace(first, line=first.line - 1, names=names)
    table = spaced_columns.widened(table, by_number=bool(reading.label_column))
    row = first.names
    if table.grid is not first.grid and callable(table.grid.body):
        row = next(iter(table.grid.body(table.line, 0)))[1]
    path = int(reading.path_column) - 1 if reading.path_column else next(at for at in row if is_file(row[at]))
    labels = [int(reading.label_column) - 1] if reading.label_column else [at for at in row if at != path]
    if len(labels) > 1:
        labels = [at for at in labels if not splits.role_of(row[at])] or labels
    if len(labels) > 1 and table.grid.last_resort:
        labels = spaced_columns.label_among(table.columns(path), labels)
    if len(labels) != 1 or not {path, labels[0]} <= row.keys():
        raise NoisylabError(
            f"{first.path} has no header, and line {first.line} holds {show(row)}. "
            f"{FLAGS} Without a header they go by their numbers, from 1."
        )
    return table, path, labels[0]
