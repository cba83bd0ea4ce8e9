"""From the rows of label lists to the files that they mean."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from noisylab.datasets.source import Reading, Role
from noisylab.datasets.user import class_names, group_names, votes
from noisylab.datasets.user import split_names as splits
from noisylab.datasets.user.label_lists import NoLabels
from noisylab.datasets.user.layouts import FoundLabels
from noisylab.datasets.user.lists.list_columns import Entry, read_entries
from noisylab.datasets.user.lists.split_column import Scope
from noisylab.datasets.user.votes import Vote
from noisylab.datasets.user.walk import ABSENT, Finder, is_image
from noisylab.errors import NoisylabError, abbreviate


def by_lists(root: Path, files: list[Path], reading: Reading, scope: Scope, *, local: bool) -> FoundLabels:
    """`local` lists were found beside their images, in split folders."""
    finder, found = Finder(root), FoundLabels(split_source=f"a column of {files[0].name}")
    for file in files:
        beside = _place_of(file, root)
        find = cache(partial(_find, finder, [f"{beside}/", ""][:: 1 if local else -1] if beside else [""]))
        try:
            own = scope if len(files) == 1 else "training"
            entries = read_entries(file, reading, partial(_is_file, root, find), own)
        except NoLabels:
            if not local or splits.role_of(file.parent.name) == "train":
                raise
            found.warnings.append(f"The folder {beside!r} is left out, since its {file.name} has no labels.")
            continue
        _add_entries(file, [(entry, *find(entry.path)) for entry in entries.rows], entries.has_boxes, found)
        found.label_source = entries.label_source
        found.notes += [note for note in entries.notes if note not in found.notes]
        found.warnings += entries.warnings
    found.groups = group_names.unified(found.groups)
    if local:
        found.notes.append(f"The labels are in {abbreviate(file.relative_to(root).as_posix() for file in files)}.")
    # Two lists are the user's own division, and so is a split column, whatever the folders are called.
    # A list that was found in a test folder, though, cannot make its images training images.
    by_folders = reading.splits and (local or (scope == "whole" and not found.splits))
    if by_folders and (roles := splits.by_paths(found.labels)):
        found.splits |= {path: splits.most_held((role, found.splits.get(path, role))) for path, role in roles.items()}
        found.split_source = "the folders"
    if by_folders and found.unlabelled:
        with suppress(NoisylabError):  # Folders that hold no usable image need no clear names.
            roles = splits.by_paths(dict.fromkeys(found.unlabelled, "") | found.labels)
            for path, role in found.unlabelled.items():
                found.unlabelled[path] = splits.most_held((role, roles.get(path, role)))
    _leave_tied_unscored(found, scope)
    return found


def _place_of(file: Path, root: Path) -> str:
    """The folder under `root` in which a list lies, if any."""
    own, root = file.absolute().parent.resolve(), root.resolve()
    return own.relative_to(root).as_posix() if root in own.parents else ""


def _find(finder: Finder, prefixes: list[str], written: str) -> tuple[str, str | None]:
    path, problem = finder.find(prefixes[0] + written)
    other = finder.find(prefixes[-1] + written) if problem == ABSENT else (path, problem)
    return (path, problem) if other[1] else other


def _is_file(root: Path, find: Callable[[str], tuple[str, str | None]], cell: str) -> bool:
    path, problem = find(cell)
    return is_image(root, path, by_name=True) or (not problem and (root / path).is_file())


def _add_entries(file: Path, entries: list[tuple[Entry, str, str | None]], boxes: bool, found: FoundLabels) -> None:
    """With `boxes`, each row is an object in an image."""
    rows: dict[str, list[Entry]] = {}
    problems: dict[str, str] = {}
    disputes: dict[str, str] = {}
    roles: dict[str, Role] = {}
    spell = cache(class_names.spell)
    for entry, path, problem in entries:
        entry.label, where = spell(entry.label), f"{file.name}, line {entry.line}"
        entry.votes = entry.votes and [Vote(vote.annotator, spell(vote.label)) for vote in entry.votes]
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
    labels = _settle_labels(file, rows, boxes, found)
    disputes |= {
        path: _conflict(file, own, "label") or "its votes contradict each other"
        for path, own in rows.items()
        if path not in labels
    }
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
    """The label of each image whose rows agree or whose votes decide."""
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
