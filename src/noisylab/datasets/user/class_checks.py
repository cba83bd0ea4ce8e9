"""Labels that make no sense as classes. They stop a command before it computes any feature."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from noisylab.datasets.label_formats.grid import is_file_name
from noisylab.datasets.user.split_names import role_of
from noisylab.errors import NoisylabError

FEWEST_IMAGES = 12
"""Fewer images say too little about how many classes there should be."""
MAX_CLASSES_PER_IMAGE = 0.7
"""A set with two images of each class has 0.5."""
_MAX_MEASUREMENTS = 20
_FEWEST_PER_CODE = 3
_BATCH = re.compile(r"(?:batch|part|shard|chunk|folder|dir|images?|imgs?|photos?|data|files)?[\W_]*[0-9]*", re.I)
_CODE = re.compile(r"[1-9][0-9]*\.[0-9]+")
_NUMBER = r"-?[0-9]+(?:\.[0-9]+)?"
_BOX = re.compile(rf"(?<![\w.]){_NUMBER}(?:[\s,;:|]+{_NUMBER}){{3}}(?![\w.])")
_DECIMAL = re.compile(r"(?:^|[\s(:])-?[0-9]*+[.,]0*+[1-9][0-9]*+(?:e-?[0-9]+)?[%)]*$|[\s(:][0-9]++ ?%\)?$")
_RECORD = re.compile(r"""\[?\s*\{\s*["'].*[:=]|<\w+ \w+=""")
_TIME = re.compile("[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:[0-9]{2}")
_NO_LABEL = re.compile(r"[\W_]*(?:no|un|not)[\W_]?(?:label(?:s|l?ed)?|tag(?:s|ged)?|annotat(?:ed|ions?))[\W_]*", re.I)


def meaning_no_label(labels: Collection[str]) -> set[str]:
    """Those such as CVAT's `no_label` and Roboflow's `Unlabeled`.

    Beside `label` or `torn_label`, as in photos of bottles, `no_label` is a class like the others.
    """
    found = {label for label in labels if _NO_LABEL.fullmatch(label)}
    others = [label for label in labels if label not in found] if found else []

    def is_class(name: str) -> bool:
        subject = "label" if "label" in name.lower() else "tag" if "tag" in name.lower() else "annotat"
        return any(
            re.search(rf"(?<![a-z]){subject}(?:s|[lg]?ed|ion)?(?![\W_]?[a-z]?[0-9]|[a-z])", other, re.I)
            for other in others
        )

    return {name for name in found if not is_class(name)}


def are_batches(folders: Collection[str]) -> bool:
    """Whether the folders have names such as `batch0` and `images_2`, which only divide the files."""
    return all(_BATCH.fullmatch(name) and not name.isdecimal() for name in folders)


def require_classes(labels: Sequence[str], source: str, advice: str, *, is_whole: bool) -> None:
    """Stops if the labels are something else, such as boxes, file names, captions or measurements.

    One side of a division that the user made, which is not `is_whole`, may well have one image of each class.
    """
    counts = Counter(labels)
    decimals = [label for label in counts if _DECIMAL.search(label)]
    is_measured = len({label[label.rfind(" ") + 1 :] for label in decimals}) > _MAX_MEASUREMENTS
    kinds = {
        "holds a box or a list of numbers": ([label for label in counts if _has_box(label)], 0.1),
        "is a record with fields": (list(filter(_RECORD.match, counts)), 0),
        "is the name of a file": ([label for label in counts if is_file_name(label) or "://" in label], 0.5),
        "ends with the name of a split": (_with_splits(counts), 0.5),
        "is a time": (list(filter(_TIME.match, counts)), 0.5),
        "holds a measurement or a score": (decimals if is_measured and not _are_codes(decimals, counts) else [], 0.5),
    }
    for what, (found, share) in kinds.items():
        if sum(counts[label] for label in found) > share * len(labels):
            raise NoisylabError(f"the labels from {source} are not classes: {found[0][:200]!r} {what}. {advice}")
    if is_whole and len(labels) >= FEWEST_IMAGES and len(counts) > MAX_CLASSES_PER_IMAGE * len(labels):
        raise NoisylabError(
            f"the labels from {source} make {len(counts):,} classes of {len(labels):,} images, nearly one for each, "
            f"such as {counts.most_common()[-1][0][:200]!r}. A class needs several images. {advice}"
        )


def _are_codes(labels: Collection[str], counts: Counter[str]) -> bool:
    """Codes such as the road sign `3.24` each have several images, whereas many values of a measurement are rare."""
    return sum(counts[label] >= _FEWEST_PER_CODE for label in labels if _CODE.fullmatch(label)) >= 0.9 * len(labels)


def _with_splits(labels: Collection[str]) -> list[str]:
    """Labels such as `cat train` beside `cat test`. Neither `steam train` nor `drug test` is among them."""
    roles = {label: role for label in labels if " " in label and (role := role_of(label.rpartition(" ")[2]))}
    splits = Counter(name for name, _ in {(label.rpartition(" ")[0], role) for label, role in roles.items()})
    return [label for label in roles if splits[label.rpartition(" ")[0]] > 1]


def _has_box(label: str) -> bool:
    """A row of 0 and 1 is a one-hot label, which does name a class."""
    return bool(_BOX.search(label)) and not set(re.findall(r"[\w.]+", label)) <= {"0", "1", "0.0", "1.0", "0.", "1."}
