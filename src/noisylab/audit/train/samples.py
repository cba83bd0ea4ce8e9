"""From a user's lists to the training, validation and test samples."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from noisylab.audit.outcome.rules import outcomes
from noisylab.audit.outcome.wording import explain, surprises
from noisylab.audit.photos import Labelled
from noisylab.audit.scan.copies import find_copies
from noisylab.audit.scan.scanner import Scanner
from noisylab.audit.train.suspects import Screening, audit_photos
from noisylab.datasets.images.duplicates import find_duplicates
from noisylab.datasets.source import Role
from noisylab.datasets.user.held_out import only_in_test
from noisylab.datasets.user.leakage import RANKS, Leak, describe_leaks, find_leaks, number_groups, pair_up
from noisylab.datasets.user.listing import require_some
from noisylab.datasets.user.split_names import IGNORE
from noisylab.errors import NoisylabError, abbreviate
from noisylab.training.data.hold_out import hold_out_by_content, joined
from noisylab.utils.files import digest_value
from noisylab.utils.progress import Reporter

Pairs = list[tuple[str, str]]


@dataclass(frozen=True)
class Samples:
    paths: Sequence[str]
    digests: Sequence[str]
    labels: np.ndarray
    groups: np.ndarray
    """A number that duplicates share."""
    scenes: np.ndarray
    """A number that all share which belong on one side of a split: duplicates, shots of a scene, a user's group."""

    @property
    def content(self) -> str:
        return digest_value([list(self.digests), self.labels.tolist()])

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, rows: np.ndarray) -> "Samples":
        """By a mask or by row numbers."""
        rows = np.arange(len(self))[rows]
        paths, digests = ([names[row] for row in rows] for names in (self.paths, self.digests))
        return Samples(paths, digests, self.labels[rows], self.groups[rows], self.scenes[rows])

    def __add__(self, other: "Samples") -> "Samples":
        numbers = (np.concatenate([vars(self)[name], vars(other)[name]]) for name in ("labels", "groups", "scenes"))
        return Samples([*self.paths, *other.paths], [*self.digests, *other.digests], *numbers)

    @property
    def files(self) -> dict[str, str]:
        return dict(zip(self.paths, self.digests, strict=True))


@dataclass(frozen=True)
class Splits:
    classes: list[str]
    train: Samples
    suspects: Samples
    """The photos that are left out for a finding on their label or their image."""
    mislabelled: np.ndarray
    """A mask of the `suspects` whose image is sound."""
    held: dict[str, Samples]
    """`validation` and `test`."""
    drawn: bool
    """Whether the validation set was drawn from the training photos, since the user gave none."""
    rejected: list[tuple[str, str]]
    duplicates: int = 0
    """How many of `rejected` are duplicates of other training photos."""

    @property
    def unscreened(self) -> Samples:
        """What would be trained on without an audit."""
        return (
            self.train
            + self.suspects[~np.isin(self.suspects.scenes, self.held["validation"].scenes) | (not self.drawn)]
        )


def split_samples(labelled: Labelled, scanner: Scanner, seed: int, mirror: bool, screening: Screening) -> Splits:
    """Training alone numbers the classes. No split holds a duplicate or a group of another."""
    listing, labels, reporter = labelled.listing, labelled.labels, scanner.reporter
    own = listing.splits
    given = listing.by_path  # With the dropped photos, since the audit's findings ignore all decisions.
    digests, unreadable = scanner.scan(list(given), own)
    rejected = [*labelled.rejected, *(one for one in unreadable if one[0] in labels)]
    if own and all(own.get(path, "train") != "train" for path in labels):
        raise NoisylabError(f"none of your splits is for training. Mark one as train, or ignore them by {IGNORE}.")
    paths, roles = list(digests), {path: own.get(path, "train") for path in digests}
    require_some(scanner.root, [path for path in paths if roles[path] == "train" and path in labels], rejected)
    copies = find_copies(scanner, digests, given, mirror)
    leaks, same_pixels = _find_leaks(labelled, labels, digests, roles, copies.groups, scanner)
    reporter.warn(*describe_leaks(leaks))
    leaked = {leak.path: leak.reason for leak in leaks}

    photos = audit_photos(labelled, digests, copies, scanner, screening)
    found = outcomes(photos, labelled.decisions, labelled.renames, screening.keep_suspects)
    reporter.warn(*surprises(photos, found, labelled.decisions))
    reasons = {
        photo.path: outcome.reason
        for photo, outcome in zip(photos, found, strict=True)
        if roles[photo.path] == "train" and photo.path not in leaked
    }
    # A class may be left with suspects alone, as when its other photos were relabelled.
    # Its suspects then stay, except for the duplicates.
    learnt = {labels[path] for path, reason in reasons.items() if not reason}
    for photo, outcome in zip(photos, outcomes(photos, labelled.decisions, labelled.renames, True), strict=True):
        if photo.path in reasons and reasons[photo.path] in ("label", "image") and outcome.label not in learnt:
            reasons[photo.path] = outcome.reason
    explained = explain(photos, found, labelled.decisions)
    if duplicates := [one for one in explained.items() if reasons.get(one[0]) == "duplicate"]:
        reporter.say(f"Duplicates of other training images are left out ({len(duplicates):,}); see rejected.csv.")
    rejected += [*leaked.items(), *duplicates]

    classes = _classes_to_learn(labelled, {labels[path] for path, reason in reasons.items() if not reason}, reporter)
    numbers = {name: number for number, name in enumerate(classes)}
    numbered = np.array([numbers.get(labels.get(path, ""), -1) for path in paths])
    groups = joined(copies.groups, np.array(list(number_groups(paths, same_pixels).values())))
    names = [f" {listing.groups[path]}" if path in listing.groups else path for path in paths]
    scenes = joined(joined(groups, copies.scenes), np.unique(names, return_inverse=True)[1])
    samples = Samples(paths, list(digests.values()), numbered, groups, scenes)
    pool, held = samples[np.array([reasons.get(path) == "" for path in paths])], {}
    suspects = samples[np.array([reasons.get(path) in ("label", "image") for path in paths])]
    for role in ("validation", "test"):
        part = samples[np.array([roles[path] == role and path in labels and path not in leaked for path in paths])]
        unseen, warnings = only_in_test(((path, labels[path]) for path in part.paths), classes, role)
        rejected += unseen
        reporter.warn(*warnings)
        held[role] = part[part.labels >= 0]
        if role in own.values() and not len(held[role]):
            reporter.warn(f"No {role} image can be used; see rejected.csv.")
    if drawn := not len(held["validation"]):
        pool, held["validation"] = _draw_validation(pool, listing.groups, scanner, seed)
    pictures = Counter(label for label, _ in set(zip(pool.labels.tolist(), pool.groups.tolist(), strict=True)))
    if single := [name for number, name in enumerate(classes) if pictures[number] == 1]:
        reporter.warn(
            f"Classes with only one picture: {abbreviate(single)}. What the model learns of such a class describes "
            "that picture, so add more before you share the model."
        )
    sound = {photo.path for photo in photos if not photo.problem}
    mislabelled = np.array([path in sound for path in suspects.paths], bool)
    return Splits(classes, pool, suspects, mislabelled, held, drawn, rejected, len(duplicates))


def _classes_to_learn(labelled: Labelled, present: set[str], reporter: Reporter) -> list[str]:
    classes, splits = [name for name in labelled.classes if name in present], labelled.listing.splits
    tested = set(labelled.labels.values()) - {
        one for path, one in labelled.labels.items() if splits.get(path) != "test"
    }
    if len(classes) < 2:
        raise NoisylabError(
            f"training needs two classes with usable images, but there is {abbreviate(classes) or 'none'}."
        )
    if absent := [name for name in labelled.classes if name not in present and name not in tested]:
        reporter.warn(f"Classes with no usable image are not in the model: {abbreviate(absent, 20)}.")
    return classes


def _find_leaks(
    labelled: Labelled,
    labels: dict[str, str],
    digests: dict[str, str],
    roles: dict[str, Role],
    groups: np.ndarray,
    scanner: Scanner,
) -> tuple[list[Leak], Pairs]:
    """The photos that would give away a stricter split, and the duplicates that a comparison of pixels finds.

    A table finds those duplicates too. The audit's `groups` add mirrored, cropped and retouched ones, except among the
    held-out files that have no label, which the audit does not see.
    """
    listing = labelled.listing
    unlabelled = scanner.digests(list(listing.unlabelled))[0] if listing.unlabelled else {}
    sides = {path: role for path, role in roles.items() if path in labels}
    sides |= {path: listing.unlabelled[path] for path in unlabelled}
    files = {path: digest for path, digest in (digests | unlabelled).items() if path in sides}
    with scanner.reporter.bar("Checking the splits", 1) as update:
        ranks = {path: RANKS[role] for path, role in sides.items()}
        same_pixels = find_duplicates(scanner.root, files, ranks, scanner.cache.folder).pairs
        update(1)
    distinct = {path for path, decision in labelled.decisions.items() if decision.is_distinct}
    families = {path: group for path, group in zip(digests, groups.tolist(), strict=True) if path not in distinct}
    pairs = [pair for pair in same_pixels if distinct.isdisjoint(pair)] + pair_up(families, sides)
    pairs += pair_up(files, sides)  # No decision makes identical files differ.
    return [leak for leak in find_leaks(sides, labels, pairs, listing.groups) if leak.path in digests], same_pixels


def _draw_validation(pool: Samples, named: dict[str, str], scanner: Scanner, seed: int) -> tuple[Samples, Samples]:
    """The training and validation samples. A scene stays on one side, unless no class has enough scenes to spare one.

    Duplicates always stay together, and so does a group that the user has `named`, whose side follows from its name.
    """
    originals = (pool.digests[row] for row in scanner.originals(pool.files, pool.groups))
    names = [f" {named[path]}" if path in named else one for path, one in zip(pool.paths, originals, strict=True)]
    distinct, numbers = np.unique(names, return_inverse=True)
    for sides in (pool.scenes, joined(pool.groups, numbers)):
        first = np.full(sides.max() + 1, len(distinct))
        np.minimum.at(first, sides, numbers)
        if (drawn := hold_out_by_content(pool.labels, sides, distinct[first[sides]].tolist(), seed)).any():
            break
    return pool[~drawn], pool[drawn]
