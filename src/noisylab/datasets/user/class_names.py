"""How labels become classes, and warnings about labels that are probably not what they seem."""

import re
import unicodedata
from collections.abc import Iterable

from noisylab.datasets.label_formats.grid import trim
from noisylab.errors import abbreviate

_HOMOGLYPHS = str.maketrans("аеорсухіοс", "aeopcyxioc")


def spell(label: str) -> str:
    """One spelling for labels that look the same: macOS stores accents apart, and pasted text has odd spaces."""
    return unicodedata.normalize("NFC", " ".join(trim(label).split()))


def in_order(labels: Iterable[str]) -> list[str]:
    """The distinct labels, sorted; by value if all are whole numbers."""
    classes = sorted(set(labels))
    return sorted(classes, key=int) if all(re.fullmatch(r"-?[0-9]{1,18}", label) for label in classes) else classes


def doubts(classes: list[str]) -> list[str]:
    groups: dict[str, list[str]] = {}
    for label in classes:
        groups.setdefault(outline(label), []).append(label)
    warnings = [
        f"The labels {abbreviate(some)} look alike but count as different." for some in groups.values() if some[1:]
    ]
    if several := _several(classes):
        warnings.append(
            f"Cells such as {abbreviate(several)} seem to hold several labels, and each counts as a class of its own. "
            "An image has one class: choose it, or remove those rows."
        )
    return warnings


def outline(label: str) -> str:
    """What is left of a label without the differences that a typist or a spreadsheet makes by accident."""
    text = "".join(sign for sign in unicodedata.normalize("NFKC", label) if unicodedata.category(sign) != "Cf")
    text = text.casefold().translate(_HOMOGLYPHS).lstrip("\"'`“‘ ").rstrip(".,;:!?\"'`”’。 ")
    if number := re.fullmatch(r"([0-9]+)(?:[.,]0+)?", text):
        return number[1].lstrip("0") or "0"
    return re.sub(r"(?<=[^\W\d_])[\s_-]+(?=[^\W\d_])", "", text) or label


def _several(classes: list[str]) -> list[str]:
    """Those that are made of other classes, or all of several words where few words make many classes."""
    known = set(classes)
    words = {label: re.findall(r"[^\s,;|/+&\[\]'\"]+", label) for label in classes}
    listed = {label: [part.strip(" []'\"") for part in re.split("[,;|]", label)] for label in classes}
    combined = len(classes) > 1.5 * len(set().union(*words.values())) and len(set(map(len, words.values()))) > 1
    return [
        label
        for label in classes
        if len(words[label]) > 1
        and (
            combined
            or known.issuperset(words[label])
            or {"0", "1"}.issuperset(listed[label])
            or not known.isdisjoint(set(listed[label]) - {label})
        )
    ]
