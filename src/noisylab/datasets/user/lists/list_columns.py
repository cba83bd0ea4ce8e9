"""What the columns of a label list mean: the path, the label in one column or one-hot, the split, group and truth."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from noisylab.datasets.label_formats.grid import Cells, Columns, trim
from noisylab.datasets.label_formats.opening import open_grids
from noisylab.datasets.source import Reading, Role
from noisylab.datasets.user import split_names as splits
from noisylab.datasets.user.label_lists import LabelList, find_header, first_lines, matches, no_header, plain, show
from noisylab.datasets.user.lists import one_hot, split_column, vote_columns
from noisylab.datasets.user.votes import Vote
from noisylab.errors import NoisylabError, abbreviate
from noisylab.utils.spreadsheets import cell_text

_FLAGS = "Name the columns by --path-column and --label-column (`path_column` and `label_column` in params.yaml)."


@dataclass(slots=True)
class Entry:
    line: int
    path: str
    """As it is written."""
    label: str
    split: Role | None = None
    unknown_split: str | None = None
    """The row's cell in the split column, if that names no split."""
    group: str = ""
    true_label: str = ""
    problem: str = ""
    """Why the row cannot be used."""
    annotator: str = ""
    votes: Sequence[Vote] = ()
    """Those of a row that holds several. They decide the label unless the row has one."""


@dataclass
class Entries:
    rows: list[Entry] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """How the list was understood."""
    warnings: list[str] = field(default_factory=list)
    label_source: str = ""
    has_boxes: bool = False


def read_entries(file: Path, reading: Reading, is_file: Callable[[str], bool], scope: split_column.Scope) -> Entries:
    """`is_file` tells a list with no header by its first path."""
    candidates = first_lines(file, open_grids(file, reading.encoding))
    table, path_at, label_at = _columns(file, candidates, reading, is_file)
    columns, found = table.columns(path_at), Entries()
    paths = table.cells(columns, path_at, verbatim=True)
    found.rows = [Entry(line, path, "") for line, path in zip(columns.lines, paths, strict=True)]
    taken = {path_at} if label_at is None else {path_at, label_at}
    known = set() if label_at is None else set(columns.counts(label_at))
    voters = vote_columns.of_each_annotator(table, columns, taken, known)
    if bits := {} if reading.label_column or voters else one_hot.find(table, columns, path_at, label_at):
        _add_one_hot(file, {table.names[at]: rows for at, rows in bits.items()}, found)
        taken, source = {path_at, *bits}, f"the one-hot columns {abbreviate(map(table.name, bits))}"
    elif label_at is not None:
        _add_labels(file, _names(table, columns, label_at), found)
        source = _called(table, label_at)
    elif voters:
        source = f"the votes in the columns {abbreviate(map(table.name, voters))}"
    else:
        raise no_header(file, [table], ["label"], f"{_FLAGS} One-hot columns must mark one class in most rows.")
    found.label_source = f"{source} of {file.name}, and the paths from {_called(table, path_at)}"
    taken |= _add_votes(table, columns, voters, taken, found)
    if reading.splits:
        taken |= _follow_splits(table, columns, taken, scope, found)
    for column, meaning in (("group", "keeps images on one side of a split"), ("true_label", "gives the true labels")):
        if (at := table.place(column, taken)) is not None and (reading.splits or column != "group"):
            for row, cell in zip(found.rows, _names(table, columns, at), strict=True):
                setattr(row, column, cell)
            taken.add(at)
            found.notes.append(f"The column {table.names[at]!r} of {file.name} {meaning}.")
    others = (at for at in columns.places if at not in taken)
    if bits and (unused := [table.name(at) for at in others if any(map(str.isalpha, columns.counts(at)))]):
        found.warnings.append(f"If the labels are in {abbreviate(unused)} and not one-hot, say so by --label-column.")
    return found


def _called(table: LabelList, at: int) -> str:
    return name if (name := table.name(at)) == f"column {at + 1}" else f"the column {name!r}"


def _add_votes(table: LabelList, columns: Columns, voters: list[int], taken: set[int], found: Entries) -> set[int]:
    """Gives each row its annotator or its votes, and returns the places of the columns that hold them."""
    found.has_boxes = vote_columns.has_boxes(table)
    if voters:
        names = [table.name(at) for at in voters]
        for row, *cells in zip(found.rows, *(_names(table, columns, at) for at in voters), strict=True):
            row.votes = [Vote(name, cell) for name, cell in zip(names, cells, strict=True) if cell]
        return set(voters)
    if listed := vote_columns.within_cells([row.label for row in found.rows]):
        for row in found.rows:
            row.label, row.votes = "", [Vote("", label) for label in listed[row.label]]
    elif (at := vote_columns.annotator_place(table, taken)) is not None:
        for row, cell in zip(found.rows, table.cells(columns, at), strict=True):
            row.annotator = cell
    return set()


def _names(table: LabelList, columns: Columns, at: int) -> list[str]:
    """A column of classes or groups, without the apostrophes that protect them from a spreadsheet."""
    cells = table.cells(columns, at)
    if not table.grid.escaped:
        return cells
    names = {cell: trim(cell_text(cell)) for cell in dict.fromkeys(cells)}
    for cell, name in names.items():
        if name != cell and names.get(name) == name:
            raise NoisylabError(
                f"{table.path}, line {columns.lines[cells.index(cell)]}, has {cell!r}, which is how {name!r} is kept "
                f"from running as a formula, and line {columns.lines[cells.index(name)]} has {name!r}. If both mean "
                "the same, spell them alike. If the apostrophe is part of the name, write it twice."
            )
    return [names[cell] for cell in cells]


def _columns(
    file: Path, candidates: list[LabelList], reading: Reading, is_file: Callable[[str], bool]
) -> tuple[LabelList, int, int | None]:
    """The table, and the places of its path and its label. One-hot columns have no place."""
    given = {"path": reading.path_column, "label": reading.label_column}

    def places(names: Cells, column: str) -> list[int]:
        if (name := given[column]) is None:
            return matches(names, column)
        exact = [at for at, own in names.items() if own == name]
        return exact or [at for at, own in names.items() if plain(own) == plain(name)]

    def place(table: LabelList, column: str) -> int | None:
        taken = [at for other, name in given.items() if name for at in places(table.names, other)]
        return table.place(column, taken) if given[column] is None else places(table.names, column)[0]

    table = find_header(candidates, lambda names: places(names, "path") and places(names, "label"))
    if table is None and not given["label"]:
        table = find_header(candidates, lambda names: places(names, "path") and len(names) > 2)
    if table is not None:
        return table, place(table, "path") or 0, place(table, "label")
    rows = (one for one in candidates if len(one.names) > 1)
    first = next((one for one in rows if one.line and any(map(is_file, one.names.values()))), None)
    titled = first and any(
        one.grid is first.grid and one.line < first.line and len(one.names) > 1 for one in candidates
    )
    numbered = all(name is None or name.isdecimal() for name in given.values())
    if first is None or not numbered or (titled and not any(given.values())):
        raise no_header(file, candidates, [name or column for column, name in given.items()], _FLAGS)
    return _without_header(first, reading, is_file)


def _without_header(first: LabelList, reading: Reading, is_file: Callable[[str], bool]) -> tuple[LabelList, int, int]:
    """Columns then go by their numbers, from 1."""
    filled = list(first.names)
    paths = [int(reading.path_column) - 1] if reading.path_column else [at for at in filled if is_file(first.names[at])]
    labels = [int(reading.label_column) - 1] if reading.label_column else [at for at in filled if at != paths[0]]
    if len(labels) > 1:
        labels = [at for at in labels if not splits.role_of(first.names[at])]
    if len(labels) != 1 or not {paths[0], labels[0]} <= set(filled):
        raise NoisylabError(
            f"{first.path} has no header, and line {first.line} holds {show(first.names)}. "
            f"{_FLAGS} Without a header they go by their numbers, from 1."
        )
    names = {at: f"column {at + 1}" for at in range(filled[-1] + 1)}
    return replace(first, line=first.line - 1, names=names), paths[0], labels[0]


def _follow_splits(
    table: LabelList, columns: Columns, taken: set[int], scope: split_column.Scope, found: Entries
) -> set[int]:
    """Gives each row its split, and returns the place of the split column, if there is one."""
    labels = {row.label for row in found.rows}
    at, unused = split_column.find(table, columns, taken, labels, scope)
    if unused:
        found.notes.append(f"The splits do not follow {abbreviate(unused)} of {table.path.name}.")
    if at is not None:
        _add_splits(table.path, table.name(at), table.cells(columns, at), found)
        return {at}
    if table.grid.last_resort and split_column.ends_with_splits(labels):  # Lines such as `1.jpg cat test`.
        cells = [row.label.rpartition(" ")[2] for row in found.rows]
        for row in found.rows:
            row.label = row.label.rpartition(" ")[0]
        _add_splits(table.path, "last word", cells, found)
    return set()


def _add_splits(file: Path, name: str, cells: list[str], found: Entries) -> None:
    roles = split_column.roles(file, name, cells)
    for row, cell in zip(found.rows, cells, strict=True):
        row.split, row.unknown_split = roles[cell], None if roles[cell] else cell
    if unknown := [cell for cell in cells if not roles[cell]]:
        found.warnings.append(
            f"Rows of {file.name} whose {name!r} is {abbreviate(dict.fromkeys(unknown))} are left out "
            f"({len(unknown):,}). Write train, validation or test, or rename the column if it means something else."
        )


def _add_labels(file: Path, cells: list[str], found: Entries) -> None:
    joined = {cell for cell in set(cells) if re.search(r"[\r\n][^\r\n]*[,;\t]", cell)}
    for row, cell in zip(found.rows, cells, strict=True):
        if cell in joined:
            raise NoisylabError(
                f"{file}, line {row.line}, has a double quote that makes one label of several rows: {cell[:100]!r}. "
                "Remove both quotes."
            )
        row.label = cell


def _add_one_hot(file: Path, columns: dict[str, list[int]], found: Entries) -> None:
    """`columns` has the rows that each class marks."""
    marked: list[list[str]] = [[] for _ in found.rows]
    for name, rows in columns.items():
        for number in rows:
            marked[number].append(name)
    for row, names in zip(found.rows, marked, strict=True):
        if len(names) > 1:
            row.problem = f"it has several labels: {abbreviate(names)}"
        elif names and names != ["Unlabeled"]:  # Roboflow's column for no class.
            row.label = names[0]
    if lines := [row.line for row, names in zip(found.rows, marked, strict=True) if len(names) > 1]:
        found.warnings.append(
            f"Rows of {file.name} with several labels are left out ({len(lines):,}), first on line {lines[0]}."
        )
