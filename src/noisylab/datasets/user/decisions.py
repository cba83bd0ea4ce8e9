"""The decisions file: for some images, `keep`, `relabel` or `drop`. The review page writes it, and so can a person."""

import re
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from noisylab.datasets.user.class_names import spell
from noisylab.datasets.user.label_lists import Row, plain, read_table
from noisylab.datasets.user.walk import Finder
from noisylab.errors import NoisylabError, abbreviate, suggest
from noisylab.utils.files import check_format
from noisylab.utils.spreadsheets import text_cell

FORMAT = 1
ACTIONS = ("keep", "relabel", "drop")
DROPPED = "you decided to drop it"


class Decision(NamedTuple):
    action: str
    label: str = ""
    """The new label, for `relabel` alone."""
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
    warn: Callable[[str], object] = lambda warning: None,
) -> dict[str, Decision]:
    """By path under `root`. A row whose decision is empty is undecided. A path may name a file that has gone.

    `given` has the labels before any decision.
    """
    finder = Finder(root)
    names = {cell: name for name, cell in class_cells(classes).items()} | {name: name for name in classes}
    decisions: dict[str, Decision] = {}
    lines: dict[str, int] = {}
    suggested, outdated, undecided = [], [], []
    optional = "label", "suggested_label", "format", "damage"
    for row in read_table(
        file, ("path", "decision"), optional=optional, verbatim=("path",), encoding=encoding, may_be_ours=True
    ):
        line, cells = row
        where, action = f"{file}, line {line}", plain(cells["decision"]) or cells["decision"]
        if not action:
            if cells["label"] and (before := given.get(cells["path"])) and _differs(cells["label"], before, names):
                undecided.append(line)
            continue
        if version := re.fullmatch(r"([0-9]{1,9})([.,]0+)?", cells["format"]):
            check_format(file, int(version[1]), FORMAT)
        if action not in ACTIONS:
            raise NoisylabError(f"{where}: {cells['decision']!r} is not a decision. {suggest(action, ACTIONS)}")
        if not cells["path"].strip():
            raise NoisylabError(f"{where}: the decision {action!r} has no path.")
        path = finder.find(cells["path"])[0]
        decision, before = Decision(action), given.get(path)
        if action == "keep" and before and _differs(cells["label"], before, names):
            raise NoisylabError(
                f"{where}: 'keep' leaves {path!r} labelled {before!r}, but the row says {cells['label']!r}. "
                f"If that is right, write 'relabel'. If {before!r} is, empty the cell 'label'."
            )
        if action == "relabel":
            label = _class_of(cells["label"] or cells["suggested_label"], names, where)
            if label == before and version:  # The page wrote it, and the user's own labels have been mended since.
                outdated.append(line)
            elif label == before:
                label = _suggestion(row, path, before, names, where)
                suggested.append(line)
            decision = Decision(action, label, "keep" if cells["damage"].casefold() == "keep" else "")
        if decisions.setdefault(path, decision) != decision:
            raise NoisylabError(f"{where} and line {lines[path]} decide differently on {path!r}. Remove one of them.")
        lines[path] = line
    if suggested:
        warn(
            f"Where 'relabel' stands beside the old label, 'suggested_label' is taken ({len(suggested):,} rows of "
            f"{file.name}, the first on line {suggested[0]}). For another class, type it in the column 'label'."
        )
    if undecided:
        warn(
            f"{len(undecided):,} rows of {file.name} have another label but no decision, the first on line "
            f"{undecided[0]}, so they change nothing. Write 'relabel' beside them."
        )
    if outdated:
        warn(
            f"'relabel' changes nothing in {len(outdated):,} rows of {file.name}, the first on line {outdated[0]}, so "
            "it counts as confirming the label. For another class, type it in the column 'label'."
        )
    return decisions


def decide(
    file: Path,
    root: Path,
    classes: Collection[str],
    given: Mapping[str, str],
    encoding: str | None,
    warn: Callable[[str], object],
) -> dict[str, Decision]:
    """The decisions of `file` on the images in `given`."""
    decided = read_decisions(file, root, classes, given, encoding, warn)
    if strangers := sorted(decided.keys() - given.keys()):
        if len(strangers) == len(decided) and any(decision.action != "drop" for decision in decided.values()):
            raise NoisylabError(f"{file} decides on none of the labelled images in {root}: {abbreviate(strangers)}.")
        warn(f"Decisions on files that are not among the labelled images are ignored: {abbreviate(strangers)}.")
    return {path: decision for path, decision in decided.items() if path in given}


def applied(given: Mapping[str, str], decided: Mapping[str, Decision]) -> tuple[dict[str, str], list[tuple[str, str]]]:
    """The labels that are left, and (path, reason) of the images that were dropped."""
    dropped = {path for path, decision in decided.items() if decision.action == "drop"}
    new = {path: decision.label for path, decision in decided.items() if decision.action == "relabel"}
    labels = {path: new.get(path, label) for path, label in given.items() if path not in dropped}
    return labels, [(path, DROPPED) for path in sorted(dropped)]


def _differs(cell: str, label: str, names: dict[str, str]) -> bool:
    """Zeros that a spreadsheet dropped make no difference."""
    name = names.get(cell) or names.get(spell(cell), cell)
    return bool(cell) and name != label and (name in names or name.lstrip("0") != label.lstrip("0"))


def _suggestion(row: Row, path: str, before: str, names: dict[str, str], where: str) -> str:
    if row.cells["suggested_label"] and (label := _class_of(row.cells["suggested_label"], names, where)) != before:
        return label
    raise NoisylabError(
        f"{where}: 'relabel' changes nothing, since {path!r} is labelled {before!r} already. "
        "Type the new class in the column 'label', or write 'keep' if that one is right."
    )


def _class_of(cell: str, names: dict[str, str], where: str) -> str:
    if name := names.get(cell) or names.get(spell(cell)):
        return name
    if not cell:
        raise NoisylabError(f"{where}: 'relabel' needs the new class in the column 'label'.")
    if padded := [name for name in names if name.isdigit() and name.lstrip("0") == cell.lstrip("0")]:
        raise NoisylabError(
            f"{where}: there is no class {cell!r}, but there is {padded[0]!r}. "
            "A spreadsheet may have dropped the zeros: import the column as text."
        )
    raise NoisylabError(f"{where}: there is no class {cell!r}. {suggest(cell, set(names.values()))}")
