"""A user's test set beside the training set, which alone numbers the classes."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from noisylab.datasets.source import Role
from noisylab.datasets.user.class_names import in_order, outline
from noisylab.datasets.user.leakage import require_distinct_groups, unified_groups
from noisylab.datasets.user.listing import Listing
from noisylab.errors import NoisylabError, abbreviate


def with_test_list(training: Listing, test: Listing) -> Listing:
    """One listing, as if a single list had marked the images of `test` as its test split."""
    training = training.with_validation_of(test)
    labels = dict(sorted((training.by_path | test.by_path).items()))
    roles: dict[str, Role] = {path: training.splits.get(path, "train") for path in labels}
    return replace(
        training,
        paths=list(labels),
        labels=list(labels.values()),
        classes=[*training.classes, *in_order(set(test.classes) - set(training.classes))],
        rejected=[*training.rejected, *test.rejected],
        warnings=[*test.warnings, *training.warnings],
        splits=roles | dict.fromkeys(test.paths, "test"),
        groups=groups_of_both(training, test),
        true_labels=training.true_labels | test.true_labels,
        notes=[*training.notes, f"The test list names {len(test.paths):,} images."],
        unlabelled=unlabelled_of_both(training, test),
    )


def groups_of_both(training: Listing, test: Listing) -> dict[str, str]:
    """Each image's `group` in its own list, or else in the other one."""
    own = {path: test.groups[path] for path in (*test.paths, *test.unlabelled) if path in test.groups}
    others = {path: group for path, group in test.groups.items() if path not in training.groups}
    groups = unified_groups(training.groups | others | own)
    roles: dict[str, Role] = dict.fromkeys(training.paths, "train")
    roles |= training.splits | unlabelled_of_both(training, test)
    require_distinct_groups(groups, roles | dict.fromkeys(test.paths, "test"))
    return groups


def unlabelled_of_both(training: Listing, test: Listing) -> dict[str, Role]:
    """The held-out rows that neither list labels. They cannot be scored, but count in the check for leaks."""
    labelled = {*training.paths, *test.paths}
    return {path: role for path, role in (training.unlabelled | test.unlabelled).items() if path not in labelled}


def require_shared_class(test_list: str, test_classes: Collection[str], classes: Collection[str]) -> None:
    if set(test_classes).isdisjoint(classes):
        raise NoisylabError(
            f"{test_list} has the classes {abbreviate(test_classes)},"
            f" and none is among the training classes {abbreviate(classes)}."
        )


def only_in_test(
    test: Iterable[tuple[str, str]], classes: Iterable[str], role: str = "test"
) -> tuple[list[tuple[str, str]], list[str]]:
    """From (path, label) of the test images: (path, reason) for those of other classes, and the warnings.

    A class that looks like a misspelt training class is an error.
    """
    known = set(classes)
    unseen = {path: label for path, label in test if label not in known}
    outlines = {outline(name): name for name in sorted(known)}
    for label in sorted(set(unseen.values())):
        if alike := outlines.get(outline(label)):
            raise NoisylabError(
                f"the {role} set has the class {label!r}, which training lacks, but which looks like the training "
                f"class {alike!r}. If they are one class, spell them alike. If not, remove the images of {label!r}."
            )
    rejected = [(path, f"its class {label!r} occurs only in the {role} set") for path, label in unseen.items()]
    names = abbreviate(sorted(set(unseen.values())))
    warning = f"Classes that occur only in the {role} set are left out of it: {names}."
    return rejected, [warning] if unseen else []
