"""From the rows of label lists to the files that they mean."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from noisylab.datasets.source import Reading, Role
from noisylab.datasets.user import class_names, group_names
from noisylab.datasets.user import split_names as splits
from noisylab.datasets.user.label_lists import NoLabels
from noisylab.datasets.user.layouts import FoundLabels
from noisylab.datasets.user.list_columns import Entry, read_entries
from noisylab.datasets.user.split_column import Scope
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
        _add_entries(file, [(entry, *find(entry.path)) for entry in entries.rows], found)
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


def _add_entries(file: Path, entries: list[tuple[Entry, str, str | None]], found: FoundLabels) -> None:
    first: dict[str, Entry] = {}
    problems: dict[str, str] = {}
    disputes: dict[str, str] = {}
    roles: dict[str, Role] = {}
    repeated, spell = set(), cache(class_names.spell)
    for entry, path, problem in entries:
        entry.label, where = spell(entry.label), f"{file.name}, line {entry.line}"
        if entry.split:  # One held-out row keeps an image out of training, even if that row cannot be used.
            roles[path] = splits.most_held((entry.split, roles[path])) if path in roles else entry.split
        if not entry.path.strip():
            problems[f"({where})"] = f"the label {entry.label[:200]!r} has no path"
        elif entry.unknown_split is not None and not problem:
            disputes[path] = f"its split is {entry.unknown_split!r} ({where})"
        elif problem or entry.problem or not entry.label:
            problems[path] = f"{problem or entry.problem or 'it has no label'} ({where})"
        elif (earlier := first.setdefault(path, entry)).label != entry.label:
            disputes[path] = f"it has two labels: {earlier.label!r} (line {earlier.line}) and {entry.label!r} ({where})"
        elif earlier.group and entry.group and spell(earlier.group) != spell(entry.group):
            disputes[path] = f"it has two groups: {earlier.group!r} (line {earlier.line}) and {entry.group!r} ({where})"
        elif earlier is not entry:
            repeated.add(path)
            earlier.group = earlier.group or entry.group
    problems |= disputes
    usable = {path: entry for path, entry in first.items() if path not in disputes}
    found.labels |= {path: entry.label for path, entry in usable.items()}
    found.splits |= {path: role for path, role in roles.items() if path in usable}
    found.groups |= {path: entry.group for path, entry in usable.items()}
    for entry, path, problem in entries:
        if entry.path.strip() and not problem and path not in usable:
            found.unlabelled[path] = roles.get(path, "train")
            found.groups[path] = found.groups.get(path) or entry.group
    found.true_labels |= {path: spell(entry.true_label) for path, entry in usable.items()}
    found.rejected += [(path, problem) for path, problem in problems.items() if path not in usable]
    if repeated:
        found.warnings.append(f"Images that {file.name} repeats count once: {abbreviate(sorted(repeated))}.")
