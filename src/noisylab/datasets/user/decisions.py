"""The decisions file, which the review page writes, and a person can too.

A row decides on an image (`keep`, `relabel`, `drop`) or on a class (`add`, `rename`, `merge`).
"""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from noisylab.datasets.user.class_names import doubts, in_order, spell
from noisylab.datasets.user.label_lists import Row, plain, read_table
from noisylab.datasets.user.walk import Finder
from noisylab.errors import NoisylabError, abbreviate, suggest
from noisylab.utils.files import check_format
from noisylab.utils.spreadsheets import cell_text, text_cell

FORMAT = 2
"""Only the rows on classes and those that fill `duplicate` need it. The page gives the others format 1."""
IMAGE_ACTIONS, CLASS_ACTIONS = ("keep", "relabel", "drop"), ("add", "rename", "merge")
DROPPED = "you decided to drop it"
Warn = Callable[[str], object]

_TYPE_IT = "For another class, type it in the column 'label'."
_ROWS = "{count:,} rows of {file}, the first on line {line}"
_SUGGESTED = f"Where 'relabel' stands beside the old label, 'suggested_label' is taken ({_ROWS}). {_TYPE_IT}"
_UNDECIDED = (
    f"The label was changed but no decision is given in {_ROWS}, so they change nothing. Write 'relabel' beside them."
)
_OUTDATED = f"'relabel' changes nothing in {_ROWS}, so it counts as confirming the label. {_TYPE_IT}"
_RENAMED = f"Your data already has the new names of the classes in {_ROWS}, so they change nothing."
_IGNORED = {
    "damage": f"The column 'damage' is ignored in {_ROWS}. It takes 'keep', beside the decision 'relabel'.",
    "duplicate": f"The column 'duplicate' is ignored in {_ROWS}. It takes 'no', beside 'keep' or 'relabel'.",
}


class Decision(NamedTuple):
    action: str
    label: str = ""
    """For `relabel`: the new class, by its name before any renaming."""
    damage: str = ""
    """For `relabel`: `keep` where the image's damage is accepted too."""
    duplicate: str = ""
    """`no` where the image is not the same picture as those that the audit calls its duplicates."""

    @property
    def is_distinct(self) -> bool:
        return self.duplicate == "no"

    @property
    def keeps_image(self) -> bool:
        return "keep" in (self.action, self.damage)


@dataclass(frozen=True)
class Decisions:
    """All that one file decides."""

    photos: dict[str, Decision] = field(default_factory=dict)
    renames: dict[str, str] = field(default_factory=dict)
    """The final names of the classes that were renamed or merged. It is applied once, so two can swap names."""
    added: list[str] = field(default_factory=list)

    @property
    def dropped(self) -> set[str]:
        return {path for path, decision in self.photos.items() if decision.action == "drop"}

    def renamed(self, label: str) -> str:
        return self.renames.get(label, label)

    def classes(self, given: Sequence[str]) -> list[str]:
        """The classes that the `given` ones become."""
        return in_order(map(self.renamed, [*given, *self.added])) if self.renames or self.added else list(given)

    def apply(self, given: Mapping[str, str]) -> tuple[dict[str, str], list[tuple[str, str]]]:
        """The labels that are left, by path, and (path, reason) of the images that were dropped."""
        dropped = self.dropped
        new = {path: decision.label for path, decision in self.photos.items() if decision.action == "relabel"}
        labels = {path: self.renamed(new.get(path, label)) for path, label in given.items() if path not in dropped}
        return labels, [(path, DROPPED) for path in sorted(dropped)]

    def on(self, paths: Collection[str]) -> "Decisions":
        """Without the decisions on other images."""
        return replace(self, photos={path: decision for path, decision in self.photos.items() if path in paths})


def class_cells(classes: Collection[str]) -> dict[str, str]:
    """How each class is written in a file that may come back with decisions.

    There, a cell that is a class's name means that class. So where both `+ve` and `'+ve` are classes, the first gets
    two spaces after its apostrophe, which no name has.
    """
    known, cells = set(classes), {name: text_cell(name) for name in classes}
    return {name: f"'  {name}" if cell != name and cell in known else cell for name, cell in cells.items()}


def read_decisions(
    file: Path,
    root: Path,
    classes: Collection[str],
    given: Mapping[str, str] = {},
    encoding: str | None = None,
    warn: Warn = lambda warning: None,
) -> Decisions:
    """Images go by their paths under `root`, and may have gone. A row whose decision is empty decides nothing.

    `classes` and `given`, which has the labels by path, are as before any decision.
    """
    optional = "label", "suggested_label", "format", "damage", "duplicate", "class"
    rows = read_table(
        file, ("path", "decision"), optional=optional, verbatim=("path",), encoding=encoding, may_be_ours=True
    )
    reader = _Reader(file, classes)
    actions = [reader.action(row) for row in rows]
    reader.read_classes(
        {one: [row for row, own in zip(rows, actions, strict=True) if own == one] for one in CLASS_ACTIONS}
    )
    reader.read_images(zip(rows, actions, strict=True), Finder(root), given)
    for remark, lines in reader.remarks.items():
        warn(remark.format(count=len(lines), file=file.name, line=lines[0]))
    if reader.decisions.renames or reader.decisions.added:
        for doubt in sorted({*doubts(reader.decisions.classes(list(classes)))} - {*doubts(list(classes))}):
            warn(doubt)
    return reader.decisions


def decide(
    file: Path, root: Path, classes: Collection[str], given: Mapping[str, str], encoding: str | None, warn: Warn
) -> Decisions:
    """The decisions of `file` on the classes and on the images in `given`."""
    decisions = read_decisions(file, root, classes, given, encoding, warn)
    if unknown := sorted(decisions.photos.keys() - given.keys()):
        if len(unknown) == len(decisions.photos) and len(decisions.dropped) < len(unknown):
            raise NoisylabError(
                f"the decisions in {file} match none of the labelled images in {root}: {abbreviate(unknown)}."
            )
        warn(f"Decisions on files that are not among the labelled images are ignored: {abbreviate(unknown)}.")
    return decisions.on(given)


def _by_cell(classes: Collection[str]) -> dict[str, str]:
    """The classes, by each cell that means one."""
    return {cell: name for name, cell in class_cells(classes).items()} | {name: name for name in classes}


class _Reader:
    """Fills `decisions` from the rows of one file: first those on classes, and then those on images."""

    def __init__(self, file: Path, classes: Collection[str]) -> None:
        self.decisions = Decisions()
        self.remarks: dict[str, list[int]] = {}
        """The lines that each warning is about."""
        self._file, self._classes, self._names = file, list(classes), _by_cell(classes)

    def action(self, row: Row) -> str:
        """Empty if the row decides nothing."""
        if action := plain(row.cells["decision"]) or row.cells["decision"]:
            if version := _version(row):
                check_format(self._file, version, FORMAT)
            if action not in (actions := (*IMAGE_ACTIONS, *CLASS_ACTIONS)):
                raise self._error(row, f"{row.cells['decision']!r} is not a decision. {suggest(action, actions)}")
        return action

    def read_classes(self, rows: Mapping[str, list[Row]]) -> None:
        """`rows` has those of each action. Their order in the file does not matter."""
        if self._classes == [""] and (some := [row for own in rows.values() for row in own]):
            raise self._error(some[0], "the images have no labels, so there are no classes to decide on.")
        added = (self._new_name(row, "add") for row in rows["add"])
        self.decisions.added.extend(dict.fromkeys(name for name in added if name not in self._classes))
        classes = [*self._classes, *self.decisions.added]
        self._names = _by_cell(classes)
        moves: dict[str, tuple[str, str, Row]] = {}
        outdated: dict[str, str] = {}
        for action, row in [(one, own) for one in ("rename", "merge") for own in rows[one]]:
            new, cell = self._new_name(row, action), self._old_name(row, action)
            if _version(row) and not self._find(cell) and new in classes:  # The user's data has been mended since.
                outdated[cell] = new
                self._remark(_RENAMED, row)
            elif (earlier := moves.setdefault(old := self._class(row, cell), (action, new, row)))[:2] != (action, new):
                raise self._clash(row, earlier[2].line, old)
        holders = self._rename(classes, moves)
        self._names = outdated | {cell: holders[name] for cell, name in _by_cell(holders).items()} | self._names

    def _rename(self, classes: list[str], moves: Mapping[str, tuple[str, str, Row]]) -> dict[str, str]:
        """Give the classes their final names. Returns, for each such name, a class that ends up with it."""
        holders, final = {name: name for name in classes if name not in moves}, {}
        for old, (action, new, row) in moves.items():  # The renames come first.
            if action == "rename" and holders.setdefault(new, old) != old:
                raise self._error(row, f"there is a class {new!r} already. To join {old!r} to it, write 'merge'.")
            passed = [old]
            while new not in holders and new in moves and new not in passed:
                passed.append(new)
                new = moves[new][1]
            if new in passed and new not in holders:
                raise self._error(row, f"{old!r} is merged into itself. Leave one class for the others to join.")
            if new not in holders:
                raise self._error(row, f"there is no class {new!r} to merge into. {suggest(new, holders)}")
            final[old] = new
        self.decisions.renames.update((old, new) for old, new in final.items() if old != new)
        return holders

    def _new_name(self, row: Row, action: str) -> str:
        if not (name := self._find(row.cells["label"]) or spell(cell_text(row.cells["label"]))):
            raise self._error(row, f"{action!r} needs a class's name in the column 'label'.")
        if re.search(r"[\x00-\x1f\x7f-\x9f]", name) and name not in self._classes:
            raise self._error(row, f"the name {name!r} has a character that cannot be printed.")
        return name

    def _old_name(self, row: Row, action: str) -> str:
        """A person may type it in place of a path, as it is often a folder's name."""
        if not (cell := row.cells["path"].strip().rstrip("/\\") or row.cells["class"]):
            raise self._error(row, f"{action!r} needs the class's present name in the column 'class'.")
        return cell

    def read_images(self, rows: Iterable[tuple[Row, str]], finder: Finder, given: Mapping[str, str]) -> None:
        lines: dict[str, int] = {}
        for row, action in rows:
            if action in IMAGE_ACTIONS:
                if not row.cells["path"].strip():
                    raise self._error(row, f"the decision {action!r} has no path.")
                path = finder.find(row.cells["path"])[0]
                decision = self._on_image(row, action, path, given.get(path))
                if self.decisions.photos.setdefault(path, decision) != decision:
                    raise self._clash(row, lines[path], path)
                lines[path] = row.line
            elif not action and (before := given.get(row.cells["path"])) is not None:
                if self._differs(row.cells["label"], before):
                    self._remark(_UNDECIDED, row)
                if row.cells["duplicate"]:
                    self._remark(_IGNORED["duplicate"], row)

    def _on_image(self, row: Row, action: str, path: str, before: str | None) -> Decision:
        if action == "drop":
            return Decision(action)
        duplicate = self._keyword(row, "duplicate", "no")
        if action == "keep":
            if before and self._differs(row.cells["label"], before):
                raise self._error(
                    row,
                    f"'keep' leaves {path!r} labelled {before!r}, but the row says {row.cells['label']!r}. "
                    f"If that is right, write 'relabel'. If {before!r} is, empty the cell 'label'.",
                )
            return Decision(action, duplicate=duplicate)
        if not (cell := row.cells["label"] or row.cells["suggested_label"]):
            raise self._error(row, "'relabel' needs the new class in the column 'label'.")
        if (label := self._class(row, cell)) == before and _version(row):
            self._remark(_OUTDATED, row)  # The page wrote it, and the user's own labels have been mended since.
        elif label == before:
            if (label := self._class(row, row.cells["suggested_label"] or cell)) == before:
                raise self._error(
                    row,
                    f"'relabel' changes nothing, since {path!r} is labelled {before!r} already. "
                    "Type the new class in the column 'label', or write 'keep' if that one is right.",
                )
            self._remark(_SUGGESTED, row)
        return Decision(action, label, self._keyword(row, "damage", "keep"), duplicate)

    def _keyword(self, row: Row, column: str, keyword: str) -> str:
        if plain(row.cells[column]) == keyword:
            return keyword
        if row.cells[column]:
            self._remark(_IGNORED[column], row)
        return ""

    def _find(self, cell: str) -> str | None:
        return self._names.get(cell) or self._names.get(spell(cell))

    def _class(self, row: Row, cell: str) -> str:
        if name := self._find(cell):
            return name
        if padded := [name for name in self._names if name.isdigit() and name.lstrip("0") == cell.lstrip("0")]:
            advice = (
                f", but there is {padded[0]!r}. A spreadsheet may have dropped the zeros: import the column as text."
            )
        else:
            advice = f". {suggest(cell, {*self._names.values(), *self.decisions.renames.values()})}"
            advice += " A new class needs a row of its own, with the decision 'add'."
        raise self._error(row, f"there is no class {cell!r}{advice}")

    def _differs(self, cell: str, label: str) -> bool:
        """Neither a class's new name nor the zeros that a spreadsheet dropped make a difference."""
        if name := self._find(cell):
            return self.decisions.renamed(label) not in (name, self.decisions.renamed(name))
        return bool(cell) and cell.lstrip("0") != label.lstrip("0")

    def _remark(self, remark: str, row: Row) -> None:
        self.remarks.setdefault(remark, []).append(row.line)

    def _error(self, row: Row, problem: str) -> NoisylabError:
        return NoisylabError(f"{self._file}, line {row.line}: {problem}")

    def _clash(self, row: Row, line: int, subject: str) -> NoisylabError:
        return NoisylabError(
            f"{self._file}, line {row.line} and line {line} decide differently on {subject!r}. Remove one of them."
        )


def _version(row: Row) -> int:
    """The row's format, which the page writes and a person usually does not. Otherwise it is 0."""
    found = re.fullmatch(r"([0-9]{1,9})([.,]0+)?", row.cells["format"])
    return int(found[1]) if found else 0
