"""The lists that tools lay beside the images, and whether those or the folders give the classes."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from noisylab.datasets.source import Reading
from noisylab.datasets.user import class_checks
from noisylab.datasets.user import split_names as splits
from noisylab.datasets.user.class_names import outline, spell
from noisylab.datasets.user.layouts import FoundLabels
from noisylab.datasets.user.lists.listed_files import by_lists
from noisylab.datasets.user.lists.split_column import Scope
from noisylab.datasets.user.walk import folders_in
from noisylab.errors import NoisylabError, abbreviate

NAMES = (
    "metadata.csv",
    "metadata.jsonl",
    "metadata.parquet",
    "_classes.csv",
    "_annotations.coco.json",
    "annotations.xml",
)
"""Those of Hugging Face, Roboflow and CVAT. Where a folder has several, the first counts."""
_LIKE_A_LIST = re.compile(r"(?:[^/]*/)?[^/]*(?:label|train|annotation)[^/]*\.(?:csv|tsv|jsonl?|xlsx|parquet)", re.I)
_MOST_TRIED = 3


def among(root: Path, paths: Iterable[str]) -> list[Path]:
    """The lists among the files that lie under `root`, one for each folder."""
    found = sorted((NAMES.index(name), path) for path in paths if (name := path.rpartition("/")[2]) in NAMES)
    return sorted({path.rpartition("/")[0]: root / path for _, path in reversed(found)}.values())


def likely(root: Path, paths: Collection[str]) -> list[Path]:
    """Those, or else the files near the top that are named like a list of labels. Those are only mentioned."""
    return among(root, paths) or sorted(root / path for path in paths if _LIKE_A_LIST.fullmatch(path))


def unread(lists: list[Path]) -> list[str]:
    """A sentence for a list that lies in the folder and gave no labels."""
    return [f"{file} is not read. To take the labels from it, give it as --labels (`labels`)." for file in lists[:1]]


def passed_over(root: Path, paths: Collection[str], folders: Mapping[str, str], reading: Reading) -> list[str]:
    """A warning if a file such as `labels.csv` among the `paths` gives the images other classes than the `folders` do.

    It stops if the folders only divide the files. Such a list is never followed unasked, since it may be a test list.
    """
    for file in likely(root, paths)[:_MOST_TRIED]:
        try:
            listed = by_lists(root, [file], reading, "whole", local=True).labels
        except NoisylabError:
            continue
        if listed.keys() & folders.keys() and not _tell_the_same(folders, listed):
            if class_checks.are_batches(names := sorted(set(folders.values()))):
                raise NoisylabError(
                    f"the folders {abbreviate(names)} do not look like classes, and {file} gives their images other "
                    "labels. Give it as --labels (`labels` in params.yaml), or move it away to follow the folders."
                )
            return unread([file])
    return []


def of_splits(root: Path) -> list[Path]:
    """Those that lie in split folders, if the training folder has one and no folders that could be classes."""
    while len(inner := folders_in(root)) == 1 and not splits.role_of(inner[0].name) and not inner[0].is_symlink():
        root = inner[0]
    roles = splits.roles_of(path.name for path in inner)
    lists = {one: next((root / one / name for name in NAMES if (root / one / name).is_file()), None) for one in roles}
    training = [name for name, role in roles.items() if role == "train" and lists[name]]
    if not training or len(folders_in(root / training[0])) > 1 or len(roles) < min(2, len(inner)):
        return []
    return [file for file in lists.values() if file]


def in_place_of_folders(
    root: Path, lists: list[Path], folders: Mapping[str, str], reading: Reading, scope: Scope
) -> FoundLabels | None:
    """What the `lists` say, unless the `folders`, which map each image to its would-be class, are the classes.

    Nobody asked for these lists, so one that cannot be read is an error only where the folders cannot be classes.
    """
    names = set(folders.values())
    are_batches = class_checks.are_batches(names)
    try:
        found = by_lists(root, lists, reading, scope, local=True)
    except NoisylabError:
        if reading.label_column or (are_batches and len(names) > 1):
            raise
        return None
    if reading.label_column or (are_batches and found.labels):
        return found
    if 2 * len(found.labels) <= len(folders):
        return None
    if not _tell_the_same(folders, found.labels):
        return found
    if paths := _contradicted(folders, found.labels):
        file = next((file for file in reversed(lists) if (root / paths[0]).is_relative_to(file.parent)), lists[0])
        raise NoisylabError(
            f"the class folders and {file} disagree on {len(paths):,} of {len(folders):,} images. For example, "
            f"{paths[0]!r} has the label {found.labels[paths[0]]!r} in the list. To follow the list, give it as "
            "--labels (`labels` in params.yaml). To follow the folders, rename the list."
        )
    return None


def _contradicted(folders: Mapping[str, str], listed: Mapping[str, str]) -> list[str]:
    """The images whose label in the list is not the one that their folder stands for."""
    outlines = {name: outline(spell(name)) for name in {*folders.values(), *listed.values()}}
    pairs = {path: (folder, outlines[listed[path]]) for path, folder in folders.items() if path in listed}
    meant = dict(pair for pair, _ in reversed(Counter(pairs.values()).most_common()))
    # A folder that is named after one of the list's classes stands for it. Numbers may count from another start.
    names = {label for _, label in pairs.values() if not label.isdecimal()}
    meant |= {folder: outlines[folder] for folder in meant if outlines[folder] in names}
    return sorted(path for path, (folder, label) in pairs.items() if label != meant[folder])


def _tell_the_same(folders: Mapping[str, str], listed: Mapping[str, str]) -> bool:
    """Whether most folders have the names of the list's classes, or stand for those classes one by one."""
    pairs = Counter((folder, listed[path]) for path, folder in folders.items() if path in listed)
    labels = {outline(label) for label in set(listed.values())}
    if 2 * sum(count for (folder, _), count in pairs.items() if outline(spell(folder)) in labels) > pairs.total():
        return True
    usual = {folder: label for (folder, label), _ in reversed(pairs.most_common())}
    # Numbers make poor names, so a few images that differ do not make the list's numbers the classes.
    least = 0.9 if all(label.isdecimal() for label in labels) else 1
    is_one_to_one = len(set(usual.values())) == len(usual) == len(labels)
    return is_one_to_one and sum(pairs[pair] for pair in usual.items()) >= least * pairs.total()


def give_labels(root: Path, lists: list[Path], reading: Reading) -> bool:
    """Whether the lists beside images that lie in no class folders label any of them."""
    with suppress(NoisylabError):
        return bool(lists and by_lists(root, lists, reading, "whole", local=True).labels)
    return bool(reading.label_column)
