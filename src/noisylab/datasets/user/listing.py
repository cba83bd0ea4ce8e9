"""A user's labelled images, from class folders or a list. The photo commands and `kind: folder` both read them here."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence, Sized
from dataclasses import dataclass, field, replace
from pathlib import Path

from noisylab.datasets.source import Reading, Role
from noisylab.datasets.user import class_checks, class_names
from noisylab.datasets.user import split_names as splits
from noisylab.datasets.user.layouts import FoundLabels, by_folder
from noisylab.datasets.user.leakage import require_distinct_groups
from noisylab.datasets.user.lists import sidecars, split_column
from noisylab.datasets.user.lists.listed_files import by_lists
from noisylab.datasets.user.packed.samples import LABELS_FOLDER, packed_labels
from noisylab.datasets.user.votes import Agreement, Vote, agreements
from noisylab.datasets.user.votes import describe as describe_votes
from noisylab.datasets.user.walk import folders_in, is_image, walk
from noisylab.errors import NoisylabError, abbreviate

Rejected = list[tuple[str, str]]
"""(path, reason)."""
AS_IT_IS = Reading()
_CLASSES_SHOWN = 20
_NO_LABEL = "it has no label"
_OTHER_COLUMN = "Put only the class in that column, or name another by --label-column (`label_column` in params.yaml)."


@dataclass(frozen=True)
class Listing:
    """Labelled files in the order of their paths. None has been decoded yet."""

    paths: list[str]
    """Relative to the root, with forward slashes."""
    labels: list[str]
    classes: list[str]
    """The labels that occur, sorted; by value if all are whole numbers."""
    rejected: Rejected
    warnings: list[str]
    splits: dict[str, Role] = field(default_factory=dict)
    """For every path if the user has splits, and otherwise empty."""
    groups: dict[str, str] = field(default_factory=dict)
    true_labels: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    """How the input was understood."""
    empty_folders: list[str] = field(default_factory=list)
    """Class folders without an image, by their paths."""
    unlabelled: dict[str, Role] = field(default_factory=dict)
    """Rejected test and validation rows, as with a blank label. Their copies and `groups` stay out of training."""
    votes: dict[str, list[Vote]] = field(default_factory=dict)
    """Every image's votes, including those for its label, if several annotators labelled the images. Otherwise empty.

    A vote may be for a label that won nowhere and so is not among `classes`.
    """
    label_source: str = ""
    """Where the labels come from, such as a column of a list."""

    @property
    def agreements(self) -> list[Agreement]:
        """How often each annotator agrees with the majority, lowest first."""
        return agreements(self.votes)

    @property
    def summary(self) -> list[str]:
        """Sentences that say how the data was understood: the columns, the classes with their counts, the splits."""
        if not self.label_source:
            return self.notes
        counts = Counter(self.labels)
        shown = self.classes
        if len(shown) > _CLASSES_SHOWN:
            by_size = sorted(shown, key=lambda name: -counts[name])
            shown = by_size[: _CLASSES_SHOWN // 2] + by_size[-_CLASSES_SHOWN // 2 :]
        sizes = ", ".join(f"{name[:60]!r} {counts[name]:,}" for name in shown)
        some = "" if shown is self.classes else ", of which the largest and smallest are"
        classes = f"{len(self.classes):,} classes" if len(self.classes) > 1 else "1 class"
        return [
            f"The labels come from {self.label_source}.",
            f"Found {len(self.paths):,} labelled images in {classes}{some}: {sizes}.",
            *self.notes,
            *([] if self.splits else ["No splits are marked among these images."]),
            *(describe_votes(self.votes) if self.votes else []),
        ]

    @property
    def by_path(self) -> dict[str, str]:
        return dict(zip(self.paths, self.labels, strict=True))

    @property
    def mentioned(self) -> set[str]:
        return {*self.paths, *(path for path, _ in self.rejected)}

    def with_validation_of(self, test: "Listing") -> "Listing":
        """The images that a test list marks for validation are not trained on, whatever labels them here."""
        held = [path for path in self.paths if test.splits.get(path) == "validation"]
        roles: dict[str, Role] = dict.fromkeys(self.paths, "train")
        roles |= self.splits | {path: splits.most_held((self.splits.get(path, "train"), "validation")) for path in held}
        return replace(self, splits=roles) if held else self


def require_folder(root: Path) -> None:
    if not root.is_dir():
        kinds = "a folder, a ZIP or tar archive, or a Parquet file"
        raise NoisylabError(f"{root} is not {kinds}." if root.exists() else f"{root} does not exist.")


def list_images(
    root: Path,
    labels: Path | None = None,
    reading: Reading = AS_IT_IS,
    *,
    leave_out: Collection[str] = (),
    expect_all: bool = True,
    is_test: bool = False,
) -> Listing:
    """The images under `root`, labelled by the list `labels` or else by their folders.

    `leave_out` holds relative paths to pass over, such as those of a test set. With `expect_all`, images that the list
    lacks get a warning. `is_test` says that the images are only scored, so one image of each class is enough.
    """
    require_folder(root)
    leave_out = set(leave_out)
    labels = labels or packed_labels(root)
    scope: split_column.Scope = "test" if is_test else "training" if leave_out else "whole"
    lists = [labels] if labels else sidecars.of_splits(root) if reading.splits else []
    found = (
        by_lists(root, lists, reading, scope, local=not labels)
        if lists
        else _by_folders(root, reading, leave_out, scope)
    )
    lists = found.lists
    if lists and lists[0].parent.name == LABELS_FOLDER:
        found.split_source = "the packed files"
    _set_unlabelled_apart(found)
    rejected = sorted((path, reason) for path, reason in found.rejected if path not in leave_out)
    paths = sorted(found.labels.keys() - leave_out)
    if not paths:
        none_left = bool(found.labels) or (not lists and bool(leave_out) and not rejected)
        raise NoisylabError(_explain_nothing(root, next(iter(lists), None), none_left, rejected, found.warnings))
    spellings = {label: class_names.spell(label) or label for label in {found.labels[path] for path in paths}}
    classes = class_names.in_order(spellings.values())
    given = [spellings[found.labels[path]] for path in paths]
    advice = _OTHER_COLUMN if lists else "Give each class one folder, or give a list of labels."
    class_checks.require_classes(given, found.label_source, advice, is_whole=scope == "whole")
    voted = {vote.label for cast in found.votes.values() for vote in cast}
    warnings, notes = found.warnings + class_names.doubts(class_names.in_order([*classes, *voted])), found.notes
    roles = sides = {path: found.splits.get(path, "train") for path in paths}
    if set(roles.values()) != {"train"}:
        notes.append(splits.describe(roles.values(), found.split_source))
    else:
        roles = {}
    all_tested = is_test and "test" not in roles.values()
    unlabelled: dict[str, Role] = {
        path: "test" if all_tested else role
        for path, role in found.unlabelled.items()
        if (all_tested or role != "train") and path not in found.labels
    }
    groups = {path: found.groups[path] for path in (*paths, *unlabelled) if found.groups.get(path)}
    truth = {path: found.true_labels[path] for path in paths if found.true_labels.get(path)}
    # The images of a test list keep the groups that they have here, since that list may lack the column.
    tested = {path: found.groups[path] for path in sorted(leave_out) if found.groups.get(path)}
    empty = [one for folder in found.class_folders for one in unused_folders(root, [*paths, *leave_out], folder)]
    no_classes = class_checks.meaning_no_label({*classes, *(one.rpartition("/")[2] for one in empty)})
    empty = [one for one in empty if one.rpartition("/")[2] not in no_classes]
    votes = {path: found.votes[path] for path in paths if path in found.votes}
    listing = Listing(
        paths,
        given,
        classes,
        rejected,
        warnings,
        roles,
        groups | tested,
        truth,
        notes,
        empty,
        unlabelled,
        votes,
        found.label_source,
    )
    if not all_tested:
        require_distinct_groups(groups, sides | unlabelled)
    if roles and (divided := _divided(groups, roles)):
        warnings.append(f"Groups that lie in more than one of your splits ({len(divided):,}): {abbreviate(divided)}.")
    if lists and expect_all:
        known = listing.mentioned | leave_out
        unlisted = sorted(path for path, problem in walk(root) if path not in known and not problem)
        if unlisted := [path for path in unlisted if is_image(root, path)]:
            warnings.append(f"Images not in {lists[0].name} are left out ({len(unlisted):,}): {abbreviate(unlisted)}.")
    return listing


def list_test_images(root: Path, labels: Path, reading: Reading) -> Listing:
    """Of a list that marks splits, only its test rows."""
    listing = list_images(root, labels, reading, expect_all=False, is_test=True)
    if "test" not in listing.splits.values():
        return listing
    tested = {path: label for path, label in listing.by_path.items() if listing.splits[path] == "test"}
    classes = class_names.in_order(tested.values())
    return replace(listing, paths=list(tested), labels=list(tested.values()), classes=classes)


def unused_folders(root: Path, paths: Iterable[str], within: str = "") -> list[str]:
    """The folders in `root / within` in which none of `paths` lies."""
    used = {path.removeprefix(within).partition("/")[0] for path in paths if path.startswith(within)}
    return [within + path.name for path in folders_in(root / within) if path.name not in used]


def require_some(root: Path | str, usable: Sized, rejected: Sequence[tuple[str, str]]) -> None:
    if not usable:
        path, reason = rejected[-1]
        raise NoisylabError(f"no image in {root} can be used. For example, {path!r}: {reason}.")


def _divided(groups: dict[str, str], roles: dict[str, Role]) -> list[str]:
    sides = Counter(group for group, _ in {(group, roles[path]) for path, group in groups.items() if path in roles})
    return sorted(group for group, count in sides.items() if count > 1)


def _by_folders(root: Path, reading: Reading, leave_out: set[str], scope: split_column.Scope) -> FoundLabels:
    """The labels by the class folders, or by the lists that lie among the images where the folders are no classes."""
    paths, others, rejected = [], [], []
    for path, problem in walk(root):
        if not problem and is_image(root, path):
            paths.append(path)
            continue
        others += [] if problem else [path]
        rejected += [(path, problem or "it is not an image")] if problem or "/" in path else []
    lists, apart = sidecars.among(root, others), _beside_labelled(paths)
    try:
        found = by_folder(root, paths, reading.splits, leave_out | apart)
    except NoisylabError:
        if lists and (listed := sidecars.in_place_of_folders(root, lists, {}, reading, scope)):
            return listed
        raise
    if lists and (listed := sidecars.in_place_of_folders(root, lists, found.labels, reading, scope)):
        return listed
    found.rejected += rejected + [(path, _NO_LABEL) for path in apart]
    has_classes = len(set(found.labels.values())) > 1
    if has_classes and not lists:
        found.warnings += sidecars.passed_over(root, others, found.labels, reading)
    else:
        found.warnings += sidecars.unread(sidecars.likely(root, others))
    if reading.splits and not leave_out and not found.splits:
        for file in lists:
            split_column.require_none(file, reading.encoding)
    return found


def _beside_labelled(paths: list[str]) -> set[str]:
    """The images in a folder such as `unlabeled/`, where one other folder holds all the class folders."""
    tops = {path.partition("/")[0] for path in paths if "/" in path}
    apart = {top for top in tops if class_checks.meaning_no_label([top])}
    if not apart or len(tops - apart) != 1:
        return set()
    inner = {path.split("/")[1] for path in paths if path.count("/") > 1 and path.partition("/")[0] not in apart}
    return {path for path in paths if path.partition("/")[0] in apart} if len(inner) > 1 else set()


def _set_unlabelled_apart(found: FoundLabels) -> None:
    """Rejects the images whose label says that they have none."""
    names = class_checks.meaning_no_label(set(found.labels.values()))
    if paths := [path for path, label in found.labels.items() if label in names]:
        shown = abbreviate(sorted({found.labels.pop(path) for path in paths}))
        found.unlabelled |= {path: found.splits.get(path, "train") for path in paths}
        found.rejected += [(path, _NO_LABEL) for path in paths]
        found.notes.append(f"The {len(paths):,} images under {shown} have no label, and are left out.")


def _explain_nothing(
    root: Path, labels: Path | None, all_left_out: bool, rejected: Rejected, warnings: list[str]
) -> str:
    if all_left_out:
        return f"No image in {labels or root} is left for training: all are in the test list."
    example = f" For example, {rejected[0][0]!r}: {rejected[0][1]}." if rejected else ""
    if labels is None:
        advice = " ".join(["Give each class a folder, or give a list of labels.", *warnings])
        return f"{root} has no images in class folders.{example} {advice}"
    if not rejected:
        return f"{labels} has a header but no rows."
    if "label" in rejected[0][1].partition(" (")[0]:
        return f"{labels} lists no usable image.{example}"
    if "could" in rejected[0][1].partition(" (")[0]:
        return f"{labels} lists no usable image.{example} Give the one folder that the list is about."
    return (
        f"{labels} lists no usable image.{example} Its paths must be relative to {root}, or end as the paths of the "
        "files there do. If another column holds them, name it by --path-column."
    )
