"""`kind: folder`: a user's own images as a dataset for tables. The files are never changed."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from noisylab.datasets.fetch.digests import file_digests
from noisylab.datasets.fetch.locate import user_path
from noisylab.datasets.images.duplicates import find_duplicates
from noisylab.datasets.images.folder_decoding import find_decoding
from noisylab.datasets.images.image_files import ImageFiles, files_content, files_dataset
from noisylab.datasets.source import AbsentError, Content, Dataset, Download, Location, Role
from noisylab.datasets.user import class_names
from noisylab.datasets.user.decisions import Decisions, decide
from noisylab.datasets.user.held_out import groups_of_both, only_in_test, require_shared_class, unlabelled_of_both
from noisylab.datasets.user.leakage import RANKS, Leak, describe_leaks, find_leaks, number_groups, pair_up
from noisylab.datasets.user.listing import Listing, Rejected, list_images, list_test_images
from noisylab.datasets.user.packed.unpacking import open_photos
from noisylab.errors import NoisylabError, abbreviate
from noisylab.utils.files import digest_value

_KEYS = ("path", "labels", "test_labels")


@dataclass(frozen=True)
class _Folder:
    classes: list[str]
    splits: dict[str, ImageFiles]
    facts: dict[str, dict[str, int]]
    """`true_labels` and `groups` of the training images, by path, where there are any. Copies share a group."""
    rejected: Rejected
    warnings: list[str]
    notes: list[str]


def downloads(name: str, location: Location) -> list[Download]:
    return []


def content(name: str, location: Location) -> Content:
    # Planning asks each time, so it does not walk the folder for images that the list lacks.
    folder = _open(name, location, expect_all=False)
    found = files_content(folder.classes, folder.splits, location.cache)
    # What 0.1.0 did not see joins the digest only where there is some, so that other folders keep their keys.
    decoding = find_decoding(folder.splits, found.digest, location)
    unseen = decoding.key | folder.facts
    digest = digest_value([found.digest, unseen]) if unseen else found.digest
    left_out = (f"{path!r} is left out: {why}" for path, why in dict(folder.rejected).items())
    notices = [*folder.notes, *decoding.notes, *folder.warnings, *decoding.warnings, *left_out]
    return replace(found, digest=digest, classes=len(folder.classes), notices=notices)


def read(name: str, location: Location) -> Dataset:
    folder = _open(name, location, expect_all=True)
    digest = files_content(folder.classes, folder.splits, location.cache).digest
    decoding = find_decoding(folder.splits, digest, location)
    splits, warnings = decoding.applied(folder.splits), [*folder.warnings, *decoding.warnings]
    dataset = files_dataset(folder.classes, splits, sorted(set(folder.rejected)), warnings)
    dataset = replace(dataset, value_range=decoding.value_range)
    train = dataset.splits["train"]
    facts = {fact: np.array([values[path] for path in train.origins]) for fact, values in folder.facts.items()}
    return replace(dataset, splits={**dataset.splits, "train": replace(train, facts=facts)})


def _open(name: str, location: Location, *, expect_all: bool) -> _Folder:
    """Training alone numbers the classes, so no test set changes what is learnt."""
    if (images := location.paths.get("path")) is None:
        raise NoisylabError(f"datasets.{name}.path is not set. Give the folder that holds the images.")
    photos, reading = open_photos(images, location.cache, location.reading), location.reading
    files = {key: photos.inside(path) or path for key, path in location.paths.items()} | {"path": photos.root}
    root, location = photos.root, replace(location, paths=files)
    _, labels, test_labels = (user_path(name, location, key) for key in _KEYS)
    if (decisions := files.get("decisions")) and not decisions.exists():
        raise AbsentError(
            f"datasets.{name}.decisions is {decisions}, which does not exist. Build audits/{name}/report.html and save "
            "your decisions under that name, or remove the key to make tables without them."
        )
    with photos.in_messages():
        test = list_test_images(root, test_labels, reading) if test_labels else Listing([], [], [], [], [])
        listing = list_images(root, labels, reading, leave_out=test.mentioned, expect_all=expect_all)
    listing = replace(listing, warnings=list(map(photos.shown, listing.warnings)))
    listing = listing.with_validation_of(test)
    warnings, empty = [*listing.warnings, *test.warnings], [path.rpartition("/")[2] for path in listing.empty_folders]
    if expect_all and empty:
        warnings.append(f"Class folders that hold no images: {abbreviate(empty)}.")
    given, known = listing.by_path, [*listing.classes, *empty]
    decided = decide(decisions, root, known, given, reading.encoding, warnings.append) if decisions else Decisions()
    given, dropped = decided.apply(given)
    listing = replace(listing, true_labels={path: decided.renamed(name) for path, name in listing.true_labels.items()})
    tested = {path: decided.renamed(name) for path, name in test.by_path.items()}

    parts: dict[Role, dict[str, str]] = {"train": {}, "validation": {}, "test": tested}
    for path, label in given.items():
        parts[listing.splits.get(path, "train")][path] = label
    if not parts["test"]:
        raise NoisylabError(
            f"datasets.{name}.test_labels is not set. Tables need a test set: give a list with the path and label "
            "of each test image, or mark them by a split column or a folder named test."
        )
    classes = class_names.in_order(parts["train"].values())
    if len(classes) < 2:
        raise NoisylabError(
            f"datasets.{name} needs at least two classes, but has only {abbreviate(classes) or 'none'}."
        )
    numbers, rejected = {label: number for number, label in enumerate(classes)}, [*listing.rejected, *test.rejected]
    groups = groups_of_both(listing, test)
    leaks, copies = _find_leaks(root, parts, unlabelled_of_both(listing, test), groups, location.cache)
    for leak in leaks:
        del parts[leak.role][leak.path]
    rejected, warnings = rejected + [(leak.path, leak.reason) for leak in leaks], warnings + describe_leaks(leaks)
    splits: dict[str, ImageFiles] = {}
    for role, part in ((role, part) for role, part in parts.items() if part):
        source = f"datasets.{name}.test_labels" if role == "test" and test_labels else f"the {role} split of {name}"
        require_shared_class(source, class_names.in_order(part.values()), classes)
        unseen, about_unseen = only_in_test(part.items(), classes, role)
        rejected, warnings = rejected + unseen, warnings + about_unseen
        paths = sorted(path for path, label in part.items() if label in numbers)
        splits[role] = ImageFiles(role, root, paths, [numbers[part[path]] for path in paths])
    # With the user's own validation set nothing more is held out, so copies among the training images do no harm.
    together = pair_up(groups, dict.fromkeys(parts["train"], "train")) + ([] if parts["validation"] else copies)
    facts = _facts(listing, list(parts["train"]), together, numbers, warnings)
    return _Folder(classes, splits, facts, rejected + dropped, warnings, [" ".join(listing.summary)])


def _find_leaks(
    root: Path, parts: dict[Role, dict[str, str]], unlabelled: dict[str, Role], groups: dict[str, str], cache: Path
) -> tuple[list[Leak], list[tuple[str, str]]]:
    """The images to leave out, and all pairs of copies. A file that is no image leaks nothing."""
    roles = {path: role for role, part in parts.items() for path in part} | unlabelled
    found = zip(roles, file_digests(root, list(roles), cache), strict=True)
    digests = {path: digest for path, digest in found if digest}
    copies = find_duplicates(root, digests, {path: RANKS[roles[path]] for path in digests}, cache)
    usable = {path: roles[path] for path in digests if path not in copies.unreadable}
    leaks = find_leaks(usable, parts["train"], copies.pairs, groups)
    return [leak for leak in leaks if leak.path not in unlabelled], copies.pairs


def _facts(
    listing: Listing, paths: list[str], together: list[tuple[str, str]], numbers: dict[str, int], warnings: list[str]
) -> dict[str, dict[str, int]]:
    facts, groups = {}, number_groups(paths, together)
    if len(set(groups.values())) < len(paths):
        facts["groups"] = groups
    if not (lacking := [path for path in paths if listing.true_labels.get(path) not in numbers]):
        facts["true_labels"] = {path: numbers[listing.true_labels[path]] for path in paths}
    elif not listing.true_labels.keys().isdisjoint(paths):
        warnings.append(
            f"The true labels are not used, since a table needs one of the classes for every training image, and "
            f"{len(lacking):,} lack that: {abbreviate(lacking)}."
        )
    return facts
