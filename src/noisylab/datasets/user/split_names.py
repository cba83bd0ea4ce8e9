"""The usual spellings of a split, in a column or as a folder."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from itertools import takewhile

from noisylab.datasets.source import Role
from noisylab.errors import NoisylabError, abbreviate

IGNORE = "--no-splits (`splits: false` in params.yaml)"
_WORDS: dict[Role, str] = {
    "train": "train|training|trn|trainval",
    "validation": "val|valid|validation|validate|dev",
    "test": "test|testing|tst|eval|evaluation|holdout|heldout",
}
_FILLER = r"(?:set|data|dataset|images?|imgs?|split|seg|public|private|v?[0-9])*"
_SPELLINGS = {role: re.compile(f"{_FILLER}(?:{names}){_FILLER}") for role, names in _WORDS.items()}
_TRUE, _FALSE = ("true", "t", "1", "10", "yes", "y", "x"), ("false", "f", "0", "00", "no", "n")
"""Without punctuation, so 1.0 is among them."""
_OTHER_SPLITS = frozenset({"query", "queries", "gallery", "probe", "unseen"})
"""Names of images that are kept from training, though they do not say whether for validation or for testing."""
_FLAG_PREFIX = re.compile("^(?:is)?(?:used?)?(?:in|for)?")
_FOLD = re.compile(r"(?:cv|k)?(?:fold|split)[0-9]+")


def _word(name: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name[:100]).casefold())


def words(name: str) -> list[str]:
    """In lower case, without digits: `cvFold_2` gives `cv` and `fold`."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:100]).casefold())


def most_held(roles: Iterable[Role]) -> Role:
    """Test before validation before training."""
    return max(roles, key=list(_WORDS).index)


def is_other_split(name: str) -> bool:
    return _word(name) in _OTHER_SPLITS


def is_fold(name: str) -> bool:
    return bool(_FOLD.fullmatch(_word(name)))


def may_be_held_out(name: str) -> bool:
    """Whether a name such as `query` or `test_hard` hints at images that must not be trained on."""
    return any(word in _OTHER_SPLITS or role_of(word) not in (None, "train") for word in words(name))


def unclear_folders(names: Iterable[str]) -> NoisylabError:
    return NoisylabError(
        f"the folders {abbreviate(sorted(names))} look like splits, but their names do not say which images are"
        " for training. Name the folders train, validation and test, or give a list of labels with a column"
        f" 'split'. If they are not splits, say {IGNORE}."
    )


def role_of(name: str, column: str = "") -> Role | None:
    """Under a `column` such as `is_valid` or `in_test`, true and false name splits too."""
    word = _word(name)
    if word in _TRUE + _FALSE and (marked := role_of(_FLAG_PREFIX.sub("", _word(column)))):
        return marked if word in _TRUE else "test" if marked == "train" else "train"
    return next((role for role, spelling in _SPELLINGS.items() if len(word) < 25 and spelling.fullmatch(word)), None)


def roles_of(folders: Iterable[str]) -> dict[str, Role]:
    """Those that are named as splits, alone or as in `cats_train` beside `cats_test`."""
    found: dict[str, Role] = {}
    families: dict[str, dict[str, Role]] = {}
    for name in folders:
        parts = re.split(r"[\W_]+", name.casefold())
        if role := role_of(name):
            found[name] = role
        for at, word in enumerate(parts[:8]):
            if role := role_of(word):
                families.setdefault(" ".join(parts[:at] + parts[at + 1 :]), {})[name] = role
    for family in families.values():
        if {"train"} < set(family.values()):
            found |= family
    return found


def by_paths(labels: Mapping[str, str]) -> dict[str, Role]:
    """The split of each image in a split's folder, at any depth, if the folders hold some images out."""
    places = Counter((path.rpartition("/")[0], label) for path, label in labels.items())
    classes = _class_folders(places)
    levels = zip(*(folder.split("/") for folder, _ in places), strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    folders = {(folder, label): _without(folder.split("/")[shared:], label) for folder, label in places}
    roles = roles_of({part for parts in folders.values() for part in parts})
    if "train" not in roles.values():  # Then `test/` may well be a class.
        roles = {name: role for name, role in roles.items() if name not in classes}
    found = {place: role for place, parts in folders.items() if (role := _role_along(parts, roles, classes))}
    others = {part for place, parts in folders.items() if place not in found for part in parts} - classes
    if "train" in found.values() and (unclear := list(filter(may_be_held_out, others))):
        raise unclear_folders(unclear)
    if not found and len(folds := list(filter(is_fold, others))) > 1:
        raise unclear_folders(folds)
    sides = {found.get(place, "train") for place in folders}
    if len(sides) < 2:
        return {}
    return {path: role for path, label in labels.items() if (role := found.get((path.rpartition("/")[0], label)))}


def _class_folders(places: Counter[tuple[str, str]]) -> set[str]:
    """The labels, and the names of folders that mostly hold one class and most of it, as `Val/` may for class 7."""
    inside, sizes, totals = Counter[tuple[str, str]](), Counter[str](), Counter[str]()
    for (folder, label), count in places.items():
        totals[label] += count
        for name in set(folder.split("/")):
            inside[name, label] += count
            sizes[name] += count
    own = {name for (name, label), count in inside.items() if 2 * count > max(sizes[name], totals[label])}
    return {*totals, *own}


def _without(parts: list[str], label: str) -> list[str]:
    """Without the class's own folder. In `test/test/`, for a class named `test`, the other one is the split."""
    at = parts.index(label) if label in parts else len(parts)
    return parts[:at] + parts[at + 1 :]


def _role_along(parts: list[str], roles: Mapping[str, Role], classes: Collection[str]) -> Role | None:
    """The outermost split folder decides, but one within it may hold images out, as `train/val/` does."""
    named = [part for part in parts if part in roles]
    counted = named[:1] + [part for part in named[1:] if part not in classes]
    return most_held(roles[part] for part in counted) if counted else None


def describe(roles: Iterable[Role], source: str) -> str:
    listed = list(roles)
    counts = ", ".join(f"{listed.count(role):,} {role}" for role in _WORDS if role in listed)
    return f"The splits follow {source}: {counts}."
