"""What the columns of a label list mean: the path, the label in one column or one-hot, the split, group and truth."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from noisylab.datasets.label_formats import label_studio
from noisylab.datasets.label_formats.grid import CORRECTED, Columns, trim
from noisylab.datasets.label_formats.opening import open_grids
from noisylab.datasets.source import Reading, Role
from noisylab.datasets.user.class_names import outline, spell
from noisylab.datasets.user.label_lists import LabelList, first_lines, no_header
from noisylab.datasets.user.lists import one_hot, split_column, vote_columns
from noisylab.datasets.user.lists.header import FLAGS, IsFile, find_columns
from noisylab.datasets.user.packed.samples import LABELS_FOLDER
from noisylab.datasets.user.votes import Vote
from noisylab.errors import NoisylabError, abbreviate
from noisylab.utils.spreadsheets import cell_text

SEVERAL = "it has several labels"
_SEVERAL_COLUMNS = (
    "One-hot columns must mark one class in most rows, and columns of votes need names such as annotator_1."
)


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
    """A label list as it was understood."""

    table: LabelList
    columns: Columns
    path_at: int
    label_at: int | None
    one_hot: dict[str, int] = field(default_factory=dict)
    """The place of each class's column, if the labels are one-hot."""
    rows: list[Entry] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    label_source: str = ""
    """Names the columns or annotations that give the labels and the paths."""
    true_label_at: int | None = None


def read_entries(file: Path, reading: Reading, exists: Sequence[IsFile], scope: split_column.Scope) -> Entries:
    """`exists` is as in `find_columns`."""
    candidates = first_lines(file, open_grids(file, reading.encoding))
    table, path_at, label_at = find_columns(file, candidates, reading, exists)
    corrected = table.place(CORRECTED)  # The votes beside it must not overrule a person's decision.
    columns, label_at = table.columns(path_at), label_at if corrected is None else corrected
    paths, found = table.cells(columns, path_at, verbatim=True), Entries(table, columns, path_at, label_at)
    found.rows = [Entry(line, path, "") for line, path in zip(columns.lines, paths, strict=True)]
    taken, voters = {path_at} if label_at is None else {path_at, label_at}, []
    bits = {} if reading.label_column or corrected is not None else one_hot.find(table, columns, path_at, label_at)
    if bits:
        _add_one_hot(file, {table.names[at]: rows for at, rows in bits.items()}, found)
        found.label_at, found.one_hot = None, {table.names[at]: at for at in bits}
        taken, source = {path_at, *bits}, f"the one-hot columns {abbreviate(found.one_hot)}"
    elif label_at is not None:
        _add_labels(file, _names(table, columns, label_at), found)
        voters = vote_columns.of_each_annotator(table, columns, taken, {row.label for row in found.rows})
        source = _called(table, label_at)
    elif voters := vote_columns.of_each_annotator(table, columns, taken, set()):
        source = f"the votes in the columns {abbreviate(map(table.name, voters))}"
    elif counts := vote_columns.counted(table, columns, taken):
        votes = [Vote("", table.name(at)) for at in counts]
        for row, *numbers in zip(found.rows, *counts.values(), strict=True):
            row.votes = [vote for vote, number in zip(votes, numbers, strict=True) for _ in range(number)]
        taken, source = {path_at, *counts}, f"the counts of votes in the columns {abbreviate(map(table.name, counts))}"
    else:
        raise no_header(file, [table], ["label"], f"{FLAGS} {_SEVERAL_COLUMNS}")
    paths_from = "" if file.parent.name == LABELS_FOLDER else f" (with the paths in {_called(table, path_at)})"
    found.label_source = f"{source} of {file.name}{paths_from}"
    if table.grid.converted_from and label_at is not None and table.name(label_at) in label_studio.ONLY_ANSWER:
        found.label_source = f"{table.grid.converted_from} in {file.name}"
    if corrected is None:
        taken |= _add_votes(table, columns, voters, taken, found)
    if reading.splits:
        taken |= _follow_splits(table, columns, taken, scope, found)
    for column, meaning in (("group", "keeps images on one side of a split"), ("true_label", "gives the true labels")):
        if (at := table.place(column, taken)) is not None and (reading.splits or column != "group"):
            for row, cell in zip(found.rows, _names(table, columns, at), strict=True):
                setattr(row, column, cell)
            taken.add(at)
            found.true_label_at = at if column == "true_label" else None
            found.notes.append(f"The column {table.names[at]!r} of {file.name} {meaning}.")
    others = (at for at in columns.places if at not in taken)
    if bits and (unused := [table.name(at) for at in others if any(map(str.isalpha, columns.counts(at)))]):
        found.warnings.append(f"If the labels are in {abbreviate(unused)} and not one-hot, say so by --label-column.")
    return found


def _called(table: LabelList, at: int) -> str:
    return name if (name := table.name(at)) == f"column {at + 1}" else f"the column {name!r}"


def _add_votes(table: LabelList, columns: Columns, voters: list[int], taken: set[int], found: Entries) -> set[int]:
    """Gives each row its annotator or its votes, and returns the places of the columns that hold them."""
    labels = [row.label for row in found.rows]
    if voters:
        names, given = [table.name(at) for at in voters], [_names(table, columns, at) for at in voters]
        meant = vote_columns.meanings(table, set().union(*given), set(labels) - {""})
        for row, *cells in zip(found.rows, *given, strict=True):
            row.votes = [Vote(name, meant[cell]) for name, cell in zip(names, cells, strict=True) if meant[cell]]
        found.notes.append(f"The columns {abbreviate(names)} of {table.path.name} hold the annotators' votes.")
        return set(voters)
    if listed := vote_columns.within_cells(labels) or vote_columns.within_cells(labels, " "):
        for row in found.rows:
            row.label, row.votes = "", [Vote("", label) for label in listed[row.label]]
    elif (at := vote_columns.annotator_place(table, taken)) is not None:
        cells, first = table.cells(columns, at), dict[str, str]()
        people = {cell: first.setdefault(outline(spell(cell)), cell) for cell in dict.fromkeys(cells)}  # Ann is ann.
        for row, cell in zip(found.rows, cells, strict=True):
            row.annotator = people[cell]
        if len({(row.path, row.annotator) for row in found.rows}) > len({row.path for row in found.rows}):
            meant = vote_columns.meanings(table, set(labels), ())
            for row in found.rows:
                row.label = meant[row.label]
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
    answers = {cell: labels for cell in set(cells) if (labels := label_studio.labels_in(cell))}
    for row, cell in zip(found.rows, cells, strict=True):
        if cell in answers:
            row.label, *others = answers[cell]
            row.problem = f"{SEVERAL}: {abbreviate(answers[cell])}" if others else ""
            continue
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
            row.problem = f"{SEVERAL}: {abbreviate(names)}"
        elif names and names != ["Unlabeled"]:  # Roboflow's column for no class.
            row.label = names[0]
    if lines := [row.line for row, names in zip(found.rows, marked, strict=True) if len(names) > 1]:
        found.warnings.append(
            f"Rows of {file.name} with several labels are left out ({len(lines):,}), first on line {lines[0]}."
        )
