"""The one rule that keeps a user's splits apart, for the photo commands and for `kind: folder`.

An image is left out if it is a copy of an image in a stricter split, or has that image's value in the `group` column.
The test set is the strictest and always stays whole. Validation comes next.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from typing import NamedTuple

from noisylab.datasets.source import Role
from noisylab.datasets.user.class_names import outline, spell
from noisylab.errors import NoisylabError, abbreviate

RANKS: dict[Role, int] = {"test": 0, "validation": 1, "train": 2}
Pairs = Iterable[tuple[str, str]]
_ADVICE = {
    True: "Give all rows of a group the same split. If the column `group` means something else, rename it.",
    False: "Give the class training images that occur in no other split.",
}


class Leak(NamedTuple):
    path: str
    role: Role
    other: str
    """The image in a stricter split that it would give away."""
    other_role: Role
    group: str
    """The value that the two share, or empty if they are copies."""

    @property
    def reason(self) -> str:
        relation = f"is in the group {self.group!r} with" if self.group else "is a duplicate of"
        return f"it {relation} a {self.other_role} image, {self.other!r}"


def find_leaks(
    roles: Mapping[str, Role], labels: Mapping[str, str], copies: Pairs, groups: Mapping[str, str]
) -> list[Leak]:
    """The images to leave out, among the paths of `roles`. It is an error if that empties a training class.

    Each of `copies` is an image and its original, whose split is at least as strict. `groups` has the user's values.
    """
    found = [Leak(path, roles[path], other, roles[other], "") for path, other in copies]
    found += [Leak(path, roles[path], other, roles[other], groups[path]) for path, other in pair_up(groups, roles)]
    leaks: dict[str, Leak] = {}
    for leak in sorted(found, key=lambda leak: (leak.path, RANKS[leak.other_role], leak.group, leak.other)):
        if RANKS[leak.other_role] < RANKS[leak.role]:
            leaks.setdefault(leak.path, leak)
    lost = [leak for leak in leaks.values() if leak.role == "train"]
    left = {labels[path] for path, role in roles.items() if role == "train" and path not in leaks}
    if fatal := [leak for leak in lost if labels[leak.path] not in left]:
        emptied = f" in the classes {abbreviate(sorted({labels[leak.path] for leak in fatal}))}" if left else ""
        raise NoisylabError(
            f"no training image is left{emptied}, since test and validation data is never trained on. For example, "
            f"{fatal[0].path!r} is left out: {fatal[0].reason}. {_ADVICE[bool(fatal[0].group)]}"
        )
    return list(leaks.values())


def pair_up(families: Mapping[str, Hashable], roles: Mapping[str, Role]) -> list[tuple[str, str]]:
    """Each path of `roles` that has a family, with that family's first path in its strictest split."""
    first: dict[Hashable, str] = {}
    paths = sorted((path for path in roles if path in families), key=lambda path: (RANKS[roles[path]], path))
    return [(path, other) for path in paths if (other := first.setdefault(families[path], path)) != path]


def describe_leaks(leaks: list[Leak]) -> list[str]:
    """A warning for each kind."""
    warnings = []
    for kind, count in Counter(map(_kind, leaks)).items():
        role, other_role, by_group = kind
        what = "Images that share a group with" if by_group else "Duplicates of"
        use, names = "training" if role == "train" else role, (one.path for one in leaks if _kind(one) == kind)
        warnings.append(f"{what} {other_role} images are left out of {use} ({count:,}): {abbreviate(names)}.")
    return warnings


def _kind(leak: Leak) -> tuple[Role, Role, bool]:
    return leak.role, leak.other_role, bool(leak.group)


def number_groups(paths: Iterable[str], pairs: Pairs) -> dict[str, int]:
    """A number for each path, counted in their order, that it shares with all that `pairs` join it to."""
    parents = {path: path for path in paths}

    def root(path: str) -> str:
        while parents[path] != path:
            parents[path] = parents[parents[path]]
            path = parents[path]
        return path

    for one, other in pairs:
        if one in parents and other in parents:
            parents[root(one)] = root(other)
    numbers: dict[str, int] = {}
    return {path: numbers.setdefault(root(path), len(numbers)) for path in parents}


def unified_groups(groups: Mapping[str, str]) -> dict[str, str]:
    """Each path's group, where values that differ only in spaces or accent encoding take the first one's spelling.

    A value with one spelling stays as it is written, since the hold-out is drawn by it.
    """
    first: dict[str, str] = {}
    names = {group: first.setdefault(spell(group), group) for group in dict.fromkeys(groups.values())}
    return {path: names[group] for path, group in groups.items()}


def require_distinct_groups(groups: Mapping[str, str], roles: Mapping[str, Role]) -> None:
    """Stops if groups such as `7` and `7.0` lie in different splits. Only the paths of `roles` count."""
    alike: dict[str, list[tuple[str, Role]]] = {}
    for group, role in sorted({(groups[path], role) for path, role in roles.items() if path in groups}):
        for other, other_role in (earlier := alike.setdefault(outline(spell(group)), [])):
            if other != group and other_role != role:
                raise NoisylabError(
                    f"the groups {other!r} in the {other_role} split and {group!r} in the {role} split look alike. "
                    "If they are one group, spell them alike. If not, give them names that differ by more than "
                    "letter case, punctuation or zeros."
                )
        earlier.append((group, role))
