"""What a user's folders mean: classes, splits, or only a wrapper around them."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from noisylab.datasets.source import Role
from noisylab.datasets.user import split_names as splits
from noisylab.datasets.user.votes import Vote
from noisylab.errors import NoisylabError, abbreviate

Tree = dict[str, list[str]]
"""For each folder, the paths within it."""


@dataclass
class FoundLabels:
    """What folders or a list say of the images, by their paths."""

    labels: dict[str, str] = field(default_factory=dict)
    splits: dict[str, Role] = field(default_factory=dict)
    groups: dict[str, str] = field(default_factory=dict)
    true_labels: dict[str, str] = field(default_factory=dict)
    rejected: list[tuple[str, str]] = field(default_factory=list)
    """(path, reason)."""
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    unlabelled: dict[str, Role] = field(default_factory=dict)
    """The split of each listed file that is rejected for what its rows say, such as a blank label."""
    votes: dict[str, list[Vote]] = field(default_factory=dict)
    tied: set[str] = field(default_factory=set)
    """The images whose label won a tied vote."""
    lists: list[Path] = field(default_factory=list)
    """The files that give the labels. There are none if the folders do."""
    label_source: str = "the folders"
    split_source: str = ""
    class_folders: list[str] = field(default_factory=list)
    """The folders in which training's class folders lie."""


def _tree(paths: Iterable[str]) -> Tree:
    tree: Tree = {}
    for path in paths:
        folder, inside, rest = path.partition("/")
        if inside:
            tree.setdefault(folder, []).append(rest)
    return tree


def _unwrap(prefix: str, paths: list[str]) -> tuple[str, Tree]:
    """A lone folder that holds several folders is no class."""
    tree = _tree(paths)
    lone, inner = prefix, tree
    while len(inner) == 1:
        [(name, within)] = inner.items()
        lone, inner = f"{lone}{name}/", _tree(within)
    return (lone, inner) if inner else (prefix, tree)


def by_folder(root: Path, paths: list[str], follow_splits: bool, set_apart: Collection[str]) -> FoundLabels:
    """The images that are `set_apart` for a test list have no say in what the folders mean."""
    paths = [path for path in paths if path not in set_apart]
    found = FoundLabels()
    prefix, tree = _unwrap("", paths) if follow_splits else ("", _tree(paths))
    roles = splits.roles_of(tree) if follow_splits else {}
    filled = [name for name in roles if _tree(tree[name])]
    several = len(set(roles.values())) > 1 and (filled or len(roles) == len(tree))
    if several or 1 < len(filled) == len(tree):  # The second is one split in parts, as `train1` beside `train2`.
        _splits_then_classes(root, prefix, tree, roles, found)
    else:
        if follow_splits:
            _require_classes(tree, roles)
        _classes(prefix, tree, found, follow_splits)
        found.class_folders.append(prefix)
        if prefix:
            found.notes.append(f"The classes are the folders in {prefix.rstrip('/')!r}.")
    placed = found.labels.keys() | {path for path, _ in found.rejected}
    found.rejected += [(path, "it is not inside a class folder") for path in paths if path not in placed]
    return found


def _require_classes(tree: Tree, roles: dict[str, Role]) -> None:
    """Stops where the folders that would be taken for classes are splits with unusual names, or folds."""
    inner = {name: set(_tree(paths)) for name, paths in tree.items()}
    uses = Counter(chain(tree, *inner.values()))
    for name, folders in inner.items():
        is_training, shared = roles.get(name) == "train", sum(uses[folder] > 1 for folder in folders - {name})
        if is_training and folders and (others := list(filter(splits.is_other_split, tree))):
            raise splits.unclear_folders([name, *others])
        if shared > 1 and (name in roles or splits.is_fold(name)):
            raise splits.unclear_folders(
                one for one in tree if one == name or not folders.isdisjoint({one, *inner[one]})
            )


def _classes(prefix: str, tree: Tree, found: FoundLabels, follow_splits: bool = False) -> None:
    found.labels |= {f"{prefix}{name}/{path}": name for name, paths in tree.items() for path in paths}
    if follow_splits and (
        roles := splits.by_paths({path.removeprefix(prefix): one for path, one in found.labels.items()})
    ):
        found.splits = {prefix + path: role for path, role in roles.items()}
        found.split_source = "the folders in each class"
    elif nested := [
        f"{name}/{part}" for name in sorted(tree) if len(parts := _tree(tree[name])) > 1 for part in sorted(parts)
    ]:
        warning = (
            f"Folders within a class are merged into it: {abbreviate(nested)}. "
            "If they are classes of their own, move them up, or give a list of labels."
        )
        found.warnings += [] if any(one.startswith(warning[:30]) for one in found.warnings) else [warning]


def _splits_then_classes(root: Path, prefix: str, tree: Tree, roles: dict[str, Role], found: FoundLabels) -> None:
    inner = {name: _unwrap(f"{prefix}{name}/", tree[name]) for name in roles}
    taught = [name for name in roles if roles[name] == "train"] or list(roles)
    if not (classes := {label for name in taught for label in inner[name][1]}):
        raise NoisylabError(
            f"{root} has the split folders {abbreviate(sorted(roles))}, but {taught[0]!r} holds no class folders. "
            f"Give a list of labels. If those folders are the classes, say {splits.IGNORE}."
        )
    found.split_source, found.class_folders = "the folders", [inner[name][0] for name in taught]
    unlabelled = sorted(name for name in tree if name not in roles or classes.isdisjoint(inner[name][1]))
    for name in sorted(roles.keys() - set(unlabelled)):
        _classes(*inner[name], found)
        found.splits |= {full: roles[name] for path in tree[name] if (full := f"{prefix}{name}/{path}") in found.labels}
    for name in unlabelled:
        why = "it is unlabelled" if name in roles or not _tree(tree[name]) else "it is in no split"
        found.rejected += [(f"{prefix}{name}/{path}", why) for path in tree[name]]
        reason = "its images are unlabelled" if "unlabelled" in why else "it is not named as a split"
        found.warnings.append(f"The folder {prefix + name!r} is left out, since {reason} ({len(tree[name]):,}).")
