"""From the rows of label lists to the files that they mean."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from noisylab.datasets.label_formats.grid import Columns
from noisylab.datasets.source import Reading, Role
from noisylab.datasets.user import class_names, votes
from noisylab.datasets.user import split_names as splits
from noisylab.datasets.user.class_checks import FEWEST_IMAGES
from noisylab.datasets.user.label_lists import LabelList, NoLabels
from noisylab.datasets.user.layouts import FoundLabels
from noisylab.datasets.user.leakage import unified_groups
from noisylab.datasets.user.lists import vote_columns
from noisylab.datasets.user.lists.list_columns import SEVERAL, Entries, Entry, read_entries
from noisylab.datasets.user.lists.path_ends import Found, PathEnds, parts_of
from noisylab.datasets.user.lists.split_column import Scope
from noisylab.datasets.user.votes import Vote
from noisylab.datasets.user.walk import ABSENT, Finder
from noisylab.errors import NoisylabError, abbreviate


class ListedRows(NamedTuple):
    """A label list as a table, for writing it back with corrections."""

    table: LabelList
    columns: Columns
    paths: list[str]
    """For each of the table's rows, the path that the listing has for it, or "" if it leads to no file."""
    path_at: int
    label_at: int | None
    """None if no column holds the image's one label, as where the label column holds votes."""
    true_label_at: int | None
    one_hot: dict[str, int]
    """The place of each class's column, if the labels are one-hot."""
    has_votes: bool


def listed_rows(root: Path, file: Path, reading: Reading) -> ListedRows:
    entries, files, _ = _read(root, Finder(root), file, reading, "test", local=False)
    _add_entries(file, entries, files, found := FoundLabels())
    paths = ["" if files[row.path][1] else files[row.path][0] for row in entries.rows]
    has_labels = not found.votes or any(row.label and row.votes for row in entries.rows)
    places = entries.path_at, entries.label_at if has_labels else None, entries.true_label_at
    return ListedRows(entries.table, entries.columns, paths, *places, entries.one_hot, bool(found.votes))


def _read(
    root: Path, finder: Finder, file: Path, reading: Reading, scope: Scope, *, local: bool
) -> tuple[Entries, dict[str, Found], dict[str, str]]:
    """The rows; what each written path means; and, by their files, the written paths that were found by their ends."""
    beside = _place_of(file, root)
    prefixes = [f"{beside}/", ""][:: 1 if local else -1] if beside else [""]
    find, ends = cache(partial(_find, finder, prefixes)), PathEnds(root, prefixes[0])
    entries = read_entries(file, reading, [partial(_exists, root, find), ends.fits], scope)
    direct = {row.path: find(row.path) for row in entries.rows}
    settled = ends.settle(direct, is_joined=len({row.annotator for row in entries.rows}) > 1)
    return entries, direct | settled, {path: one for one, (path, problem) in settled.items() if not problem}


def by_lists(root: Path, files: list[Path], reading: Reading, scope: Scope, *, local: bool) -> FoundLabels:
    """`local` lists were found beside their images, and not named by the user."""
    finder, found, foreign = (
        Finder(root),
        FoundLabels(lists=files, split_source=f"a column of {files[0].name}"),
        dict[str, str](),
    )
    for file in files:
        try:
            entries, meant, by_end = _read(
                root, finder, file, reading, scope if len(files) == 1 else "training", local=local
            )
        except NoLabels:
            if not local or not splits.may_be_held_out(file.parent.name) or file.parent == root:
                raise
            folder = _place_of(file, root)
            found.warnings.append(f"The folder {folder!r} is left out, since its {file.name} has no labels.")
            continue
        _add_entries(file, entries, meant, found)
        found.label_source, foreign = entries.label_source, foreign | by_end
        found.notes += [note for note in entries.notes if note not in found.notes]
        found.warnings += entries.warnings
    if foreign:
        path, written = next(iter(foreign.items()))
        found.notes.append(f"{len(foreign):,} paths were matched by their ends, such as {written!r} to {path!r}.")
    found.groups = unified_groups(found.groups)
    if local:
        found.notes.append(f"The labels are in {abbreviate(file.relative_to(root).as_posix() for file in files)}.")
    # Two lists are the user's own division, and so is a split column, whatever the folders are called.
    # A list that was found in a test folder, though, cannot make its images training images.
    by_folders = reading.splits and (local or (scope == "whole" and not found.splits))
    if by_folders and (roles := splits.by_paths(found.labels) or _splits_as_written(found.labels, foreign)):
        found.splits |= {path: splits.most_held((role, found.splits.get(path, role))) for path, role in roles.items()}
        found.split_source = "the folders"
    if by_folders and found.unlabelled:
        with suppress(NoisylabError):  # Folders that hold no usable image need no clear names.
            roles = splits.by_paths(dict.fromkeys(found.unlabelled, "") | found.labels)
            for path, role in found.unlabelled.items():
                found.unlabelled[path] = splits.most_held((role, roles.get(path, role)))
    _leave_tied_unscored(found, scope)
    return found


def _splits_as_written(labels: dict[str, str], foreign: dict[str, str]) -> dict[str, Role]:
    """The splits by the folders that the list's paths have, and that the files on this machine lack."""
    written = {"/".join(parts_of(one)): path for path, one in foreign.items() if path in labels}
    roles = splits.by_paths({one: labels[path] for one, path in written.items()})
    return {written[one]: role for one, role in roles.items()} if "train" in roles.values() else {}


def _place_of(file: Path, root: Path) -> str:
    """The folder under `root` in which a list lies, if any."""
    own, root = file.absolute().parent.resolve(), root.resolve()
    return own.relative_to(root).as_posix() if root in own.parents else ""


def _find(finder: Finder, prefixes: list[str], written: str) -> Found:
    path, problem = finder.find(prefixes[0] + written)
    other = finder.find(prefixes[-1] + written) if problem == ABSENT else (path, problem)
    return (path, problem) if other[1] else other


def _exists(root: Path, find: Callable[[str], Found], cell: str) -> bool:
    path, problem = find(cell)
    return not problem and (root / path).is_file()


def _add_entries(file: Path, listed: Entries, meant: dict[str, Found], found: FoundLabels) -> None:
    entries = [(entry, *meant[entry.path]) for entry in listed.rows]
    rows: dict[str, list[Entry]] = {}
    problems: dict[str, str] = {}
    disputes: dict[str, str] = {}
    roles: dict[str, Role] = {}
    spell = cache(class_names.spell)
    spelt = cache(lambda vote: Vote(vote.annotator, spell(vote.label)))
    for entry, path, problem in entries:
        entry.label, where = spell(entry.label), f"{file.name}, line {entry.line}"
        entry.votes = entry.votes and list(map(spelt, entry.votes))
        if entry.split:  # One held-out row keeps an image out of training, even if that row cannot be used.
            roles[path] = splits.most_held((entry.split, roles[path])) if path in roles else entry.split
        if not entry.path.strip():
            problems[f"({where})"] = f"the label {entry.label[:200]!r} has no path"
        elif entry.unknown_split is not None and not problem:
            disputes[path] = f"its split is {entry.unknown_split!r} ({where})"
        elif problem or entry.problem or not (entry.label or entry.votes):
            problems[path] = f"{problem or entry.problem or 'it has no label'} ({where})"
        else:
            rows.setdefault(path, []).append(entry)
    for path, own in rows.items():
        if len(own) > 1 and (conflict := _conflict(file, own, "group")):
            disputes[path] = conflict
    rows = {path: own for path, own in rows.items() if path not in disputes}
    labels = _settle_labels(file, rows, vote_columns.has_boxes(listed.table), found)
    disputes |= {
        path: _conflict(file, own, "label") or "its votes contradict each other"
        for path, own in rows.items()
        if path not in labels
    }
    several = {path: why for path, why in problems.items() if why.startswith(SEVERAL) and path not in labels}
    several |= {path: disputes[path] for path in rows if path not in labels}
    if len(several) > max(len(labels), FEWEST_IMAGES):
        path, why = next(iter(several.items()))
        raise NoisylabError(
            f"{file} gives several labels to most of its images, and an image can have only one class. For example, "
            f"{path!r}: {why}. If the rows are votes, add a column 'annotator'."
        )
    found.labels |= labels
    found.splits |= {path: role for path, role in roles.items() if path in labels}
    found.groups |= {path: next((row.group for row in rows[path] if row.group), "") for path in labels}
    for entry, path, problem in entries:
        if entry.path.strip() and not problem and path not in labels:
            found.unlabelled[path] = roles.get(path, "train")
            found.groups[path] = found.groups.get(path) or entry.group
    found.true_labels |= {
        path: spell(next((row.true_label for row in rows[path] if row.true_label), "")) for path in labels
    }
    found.rejected += [(path, problem) for path, problem in (problems | disputes).items() if path not in labels]


def _conflict(file: Path, rows: list[Entry], column: str) -> str:
    """Says how two of an image's rows differ in the `column`, if any do."""
    filled = [(row.line, cell) for row in rows if (cell := getattr(row, column))]
    for line, cell in filled[1:]:
        if class_names.spell(cell) != class_names.spell(filled[0][1]):
            return (
                f"it has two {column}s: {filled[0][1]!r} (line {filled[0][0]}) and {cell!r} ({file.name}, line {line})"
            )
    return ""


def _settle_labels(file: Path, rows: dict[str, list[Entry]], boxes: bool, found: FoundLabels) -> dict[str, str]:
    """The label of each image whose rows agree or whose votes decide. With `boxes`, a row is an object, and no vote."""
    repeated = {path: own for path, own in rows.items() if len(own) > 1}
    agreed = {
        path: own[0].label
        for path, own in rows.items()
        if own[0].label and (path not in repeated or len({row.label for row in own}) == 1)
    }
    has_cells = any(row.votes for own in rows.values() for row in own)
    is_signed = any(len({row.annotator for row in own}) > 1 for own in repeated.values())
    has_majority = any(
        len(votes.leaders(row.label for row in own)) == 1 for path, own in repeated.items() if path not in agreed
    )
    if boxes or not (has_cells or is_signed or has_majority):
        if not boxes and (twice := sorted(repeated.keys() & agreed.keys())):
            found.warnings.append(f"Images that {file.name} repeats count once: {abbreviate(twice)}.")
        return agreed
    cast = {}
    for path, own in rows.items():
        given = [vote for row in own for vote in row.votes or [Vote(row.annotator if is_signed else "", row.label)]]
        # Two unsigned rows that differ are more likely a mistake, or an image with two labels, than a tied vote.
        is_vote = has_cells or is_signed or len(votes.leaders(vote.label for vote in given)) == 1
        if is_vote and (counted := votes.one_per_annotator(given)):
            cast[path] = counted
    elected, tied = votes.elect(cast)
    found.votes |= cast
    found.tied |= tied - agreed.keys()
    return elected | agreed


def _leave_tied_unscored(found: FoundLabels, scope: Scope) -> None:
    """A label that won a tie can be audited and trained on, but it is too doubtful to score a model by."""
    for path in sorted(found.tied):
        if (role := found.splits.get(path, "test" if scope == "test" else "train")) != "train":
            del found.labels[path]
            found.unlabelled[path] = role
            found.rejected.append((path, f"its votes are tied, so it has no label for the {role} set"))
    if kept := sorted(found.tied & found.labels.keys()):
        found.warnings.append(
            f"The votes are tied for {len(kept):,} images, which take the label of the annotators who agree more often "
            f"with the majority: {abbreviate(kept)}."
        )
