"""From a user's lists to the training, validation and test samples."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from noisylab.audit.decided import after_decisions
from noisylab.audit.findings import judge
from noisylab.audit.inputs import Inputs
from noisylab.audit.photos import Labelled, list_labelled, list_test
from noisylab.audit.scan.copies import Copies
from noisylab.audit.scan.scanner import Scanner
from noisylab.datasets.images.duplicates import find_duplicates
from noisylab.datasets.source import Role
from noisylab.datasets.user.held_out import groups_of_both, only_in_test, require_shared_class, unlabelled_of_both
from noisylab.datasets.user.leakage import RANKS, describe_leaks, find_leaks, number_groups, pair_up
from noisylab.datasets.user.listing import require_some
from noisylab.datasets.user.split_names import IGNORE
from noisylab.errors import DamagedError, NoisylabError, abbreviate
from noisylab.pipeline.keys.units import make_key
from noisylab.training.data.hold_out import hold_out_by_content, joined, set_aside
from noisylab.utils.files import digest_value, read_json, write_json
from noisylab.utils.progress import Reporter

LEFT_OUT_BELOW = 0.2
"""A label score. The labels that are merely doubtful belong to the hard photos, from which a model learns most."""
MOST_VERSIONS = 10
"""A family of near duplicates with more different pictures than this is a scene or a template, and not one photo."""


@dataclass(frozen=True)
class Samples:
    paths: Sequence[str]
    digests: Sequence[str]
    labels: np.ndarray
    groups: np.ndarray
    """A number that near duplicates share."""

    @property
    def content(self) -> str:
        return digest_value([list(self.digests), self.labels.tolist()])

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, rows: np.ndarray) -> "Samples":
        """By a mask or by row numbers."""
        rows = np.arange(len(self))[rows]
        paths, digests = ([names[row] for row in rows] for names in (self.paths, self.digests))
        return Samples(paths, digests, self.labels[rows], self.groups[rows])

    @property
    def files(self) -> dict[str, str]:
        return dict(zip(self.paths, self.digests, strict=True))


@dataclass(frozen=True)
class Splits:
    classes: list[str]
    train: Samples
    held: dict[str, Samples]
    """`validation` and `test`."""
    rejected: list[tuple[str, str]]


def read_lists(
    inputs: Inputs, test_list: Path | None, out: Path, reporter: Reporter
) -> tuple[Labelled, dict[str, str]]:
    """The photos to learn from, and the test images' labels by path. The listing has the groups of both."""
    if test_list is None:
        return list_labelled(inputs, out, reporter), {}
    listing = list_test(inputs, test_list)
    reporter.warn(*listing.warnings)
    test = listing.by_path
    train = list_labelled(inputs, out, reporter, leave_out=listing.mentioned)
    train = replace(train, listing=train.listing.with_validation_of(listing))
    if test:
        require_shared_class(str(test_list), sorted(set(test.values())), train.classes)
    groups, unlabelled = groups_of_both(train.listing, listing), unlabelled_of_both(train.listing, listing)
    train = replace(train, listing=replace(train.listing, groups=groups, unlabelled=unlabelled))
    return replace(train, rejected=[*train.rejected, *listing.rejected]), test


def split_samples(labelled: Labelled, test_labels: dict[str, str], scanner: Scanner, seed: int, mirror: bool) -> Splits:
    """Training alone numbers the classes. No split holds a duplicate or a group of another."""
    labels, reporter = labelled.labels | test_labels, scanner.reporter
    own: dict[str, Role] = labelled.listing.splits | dict.fromkeys(test_labels, "test")
    digests, unreadable = scanner.scan(list(labels), own)
    rejected = [*labelled.rejected, *unreadable]
    if own and all(own.get(path, "train") != "train" for path in labels):
        raise NoisylabError(f"none of your splits is for training. Mark one as train, or ignore them by {IGNORE}.")
    paths = list(digests)
    roles = np.array([own.get(path, "train") for path in paths])
    require_some(scanner.root, [role for role in roles if role == "train"], rejected)
    groups = scanner.groups(digests, labels, mirror)
    sides = {path: own.get(path, "train") for path in paths}
    unlabelled = scanner.digests(list(labelled.listing.unlabelled))[0] if labelled.listing.unlabelled else {}
    sides |= {path: labelled.listing.unlabelled[path] for path in unlabelled}
    certain, likely = _find_copies(digests, unlabelled, sides, groups, scanner)
    leaks = [
        leak for leak in find_leaks(sides, labels, certain + likely, labelled.listing.groups) if leak.path in digests
    ]
    reporter.warn(*describe_leaks(leaks))
    rejected += [(leak.path, leak.reason) for leak in leaks]
    left_out = {leak.path for leak in leaks}
    roles = np.where([path in left_out for path in paths], "", roles)
    learnt = roles == "train"
    present = {labels[path] for path, used in zip(paths, learnt, strict=True) if used}
    classes = [name for name in labelled.classes if name in present]
    if len(classes) < 2:
        raise NoisylabError(
            f"training needs two classes with usable images, but there is {abbreviate(classes) or 'none'}."
        )
    if absent := [name for name in labelled.classes if name not in present]:
        reporter.warn(f"Classes with no usable image are not in the model: {abbreviate(absent, 20)}.")
    numbers = {name: number for number, name in enumerate(classes)}
    numbered = np.array([numbers.get(labels[path], -1) for path in paths])
    samples = Samples(paths, list(digests.values()), numbered, groups)
    pool, held = samples[learnt], {}
    for role in ("validation", "test"):
        unseen, warnings = only_in_test(((path, labels[path]) for path in samples[roles == role].paths), classes, role)
        rejected += unseen
        reporter.warn(*warnings)
        held[role] = samples[(roles == role) & (samples.labels >= 0)]
        if role in own.values() and not len(held[role]):
            reporter.warn(f"No {role} image can be used; see rejected.csv.")
    if not len(held["validation"]):
        drawn = _draw_validation(pool, labelled.listing.groups, certain, scanner, seed)
        pool, held["validation"] = pool[~drawn], pool[drawn]
    pictures = Counter(label for label, _ in set(zip(pool.labels.tolist(), pool.groups.tolist(), strict=True)))
    if single := [name for number, name in enumerate(classes) if pictures[number] == 1]:
        reporter.warn(
            f"Classes with only one picture: {abbreviate(single)}. What the model learns of such a class describes "
            "that picture, so add more before you share the model."
        )
    return Splits(classes, pool, held, rejected)


def _find_copies(
    digests: dict[str, str], unlabelled: dict[str, str], roles: dict[str, Role], groups: np.ndarray, scanner: Scanner
) -> tuple[list[tuple[str, str]], list[tuple[str, str]]]:
    """The pairs that a table would find too, and the audit's, which add mirrored, cropped and retouched copies.

    The audit also joins the frames of a fixed camera. Of such a family, only the first kind of pair counts. So it is
    for the `unlabelled` files, which the audit does not see.
    """
    ranks = {path: RANKS[role] for path, role in roles.items()}
    with scanner.reporter.bar("Checking the splits", 1) as update:
        certain = find_duplicates(scanner.root, digests | unlabelled, ranks, scanner.cache.folder).pairs
        update(1)
    families, pictures = dict(zip(digests, groups.tolist(), strict=True)), number_groups(digests, certain)
    sizes = Counter(family for family, _ in {(families[path], pictures[path]) for path in digests})
    return certain, pair_up({path: own for path, own in families.items() if sizes[own] <= MOST_VERSIONS}, roles)


def _draw_validation(
    pool: Samples, named: dict[str, str], copies: list[tuple[str, str]], scanner: Scanner, seed: int
) -> np.ndarray:
    """A mask. A group that the user `named` goes by its name, and takes the copies of its photos along."""
    pool = replace(pool, groups=joined(pool.groups, np.array(list(number_groups(pool.paths, copies).values()))))
    originals = [pool.digests[row] for row in scanner.originals(pool.files, pool.groups)]
    if named.keys().isdisjoint(pool.paths):
        return hold_out_by_content(pool.labels, pool.groups, originals, seed)
    names = np.array(
        [f" {named[path]}" if path in named else one for path, one in zip(pool.paths, originals, strict=True)]
    )
    distinct, numbers = np.unique(names, return_inverse=True)
    sides = joined(pool.groups, numbers)
    first = np.full(sides.max() + 1, len(distinct))
    np.minimum.at(first, sides, numbers)
    return hold_out_by_content(pool.labels, sides, distinct[first[sides]].tolist(), seed)


def find_suspects(train: Samples, labelled: Labelled, scanner: Scanner, store: Path, changes: list[str]) -> np.ndarray:
    """A mask of the training samples that an audit of them alone would leave out, by the code that `changes` names.

    It is kept in the folder `store`: on another machine, rounding could tip one sample, and the run would not resume.
    """
    decided = [labelled.decisions.get(path) for path in train.paths]
    key = make_key([scanner.backbone.kind, train.content, train.groups.tolist(), decided, *changes])
    stored = store / f"{key}.suspects.json"
    with suppress(DamagedError):
        return np.isin(np.arange(len(train)), read_json(stored))
    own = replace(labelled, classes=sorted({labelled.labels[path] for path in train.paths}))
    findings = after_decisions(judge(own, train.files, Copies(train.groups, train.groups), scanner), own).findings
    by_path = {row.path: row for row in findings}
    rows = [by_path[path] for path in train.paths]
    flagged = np.array([row.label_score < LEFT_OUT_BELOW or row.image_issue for row in rows])
    suspect = set_aside(train.labels, flagged, np.array([min(row.label_score, row.image_score) for row in rows]))
    write_json(stored, np.flatnonzero(suspect).tolist())
    return suspect
