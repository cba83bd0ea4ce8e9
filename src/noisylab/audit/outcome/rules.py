"""From findings and decisions to each photo's outcome: kept under a label, or left out for a reason.

The review page computes the same in JavaScript. `tests/audit/outcome/cases.json` tests both.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from noisylab.audit.record import Photo
from noisylab.datasets.user.decisions import Decision
from noisylab.datasets.user.leakage import RANKS

OFF_TOPIC = "off topic"
Reason = Literal["", "dropped", "held_out_duplicate", "held_out_group", "label", "image", "duplicate"]


class Outcome(NamedTuple):
    label: str
    """After the decisions, also for a photo that is left out."""
    reason: Reason = ""
    """Why it is left out. Empty if it is kept."""
    other: str = ""
    """What the reason or the note refers to: another photo's path, a class, or the image's problem."""
    note: Literal["", "spared", "off_topic", "clash"] = ""
    """What a person may not expect of a kept photo."""

    @property
    def kept(self) -> bool:
        return not self.reason


def outcomes(
    photos: Sequence[Photo], decisions: Mapping[str, Decision], renames: Mapping[str, str], keep_suspects: bool = False
) -> list[Outcome]:
    """One for each of `photos`, in which the surest findings come first. `renames` gives classes their final names."""
    present = [photo for photo in photos if not (photo.path in decisions and decisions[photo.path].action == "drop")]
    leads = _leads(present, decisions, renames)
    of_group, of_digest = _strictest(present, "group"), _strictest(present, "digest")
    result: dict[str, Outcome] = {}
    pictures, doubted = Counter[str](), []
    for photo in present:
        decision, lead = decisions.get(photo.path), leads.get(photo.path, photo)
        label, is_copy = _label(photo, decision, renames), lead is not photo and decision is None
        finding = None if keep_suspects else _certain_finding(photo, decision, renames)
        if _rank(lead) < _rank(photo):
            result[photo.path] = Outcome(label, "held_out_duplicate", lead.path)
        elif photo.digest and _rank(of_digest[photo.digest]) < _rank(
            photo
        ):  # No decision makes identical files differ.
            result[photo.path] = Outcome(label, "held_out_duplicate", of_digest[photo.digest].path)
        elif photo.group and _rank(of_group[photo.group]) < _rank(photo):
            result[photo.path] = Outcome(label, "held_out_group", of_group[photo.group].path)
        elif _rank(photo) < RANKS["train"]:
            result[photo.path] = Outcome(label)
        else:
            result[photo.path] = finding or (Outcome(label, "duplicate", lead.path) if is_copy else Outcome(label))
            # A class loses nothing with a second copy of one of its pictures.
            if not (
                is_copy and label in (_label(lead, None, renames), _label(lead, decisions.get(lead.path), renames))
            ):
                pictures[label] += 1
                if not result[photo.path].kept:
                    doubted.append(photo.path)
    lost = Counter[str]()
    for path in doubted:
        label = result[path].label
        lost[label] += 1
        if 2 * lost[label] > pictures[label]:
            result[path] = Outcome(label, note="spared")
    for photo in present:
        own, lead = result[photo.path], leads.get(photo.path, photo)
        if own.kept and not own.note:
            decision = decisions.get(photo.path)
            if photo.problem == OFF_TOPIC and decision and not decision.keeps_image:
                result[photo.path] = Outcome(own.label, note="off_topic")
            elif result[lead.path].kept and result[lead.path].label != own.label:
                result[photo.path] = Outcome(own.label, other=lead.path, note="clash")
    return [result.get(photo.path) or Outcome(_label(photo, None, renames), "dropped") for photo in photos]


def _rank(photo: Photo) -> int:
    return RANKS[photo.split or "train"]


def _label(photo: Photo, decision: Decision | None, renames: Mapping[str, str]) -> str:
    label = decision.label if decision and decision.action == "relabel" else photo.label
    return renames.get(label, label)


def _rival(photo: Photo, decision: Decision | None, renames: Mapping[str, str]) -> str:
    """The class that the photo looks like, unless a decision or the merging of the two classes has settled that."""
    rival = renames.get(photo.looks_like, photo.looks_like)
    return "" if decision or rival == _label(photo, None, renames) else rival


def _certain_finding(photo: Photo, decision: Decision | None, renames: Mapping[str, str]) -> Outcome | None:
    """A photo that a person has given a class is not off topic, but it may still be damaged."""
    if photo.label_certain and (rival := _rival(photo, decision, renames)):
        return Outcome(_label(photo, decision, renames), "label", rival)
    if photo.image_certain and not (decision and (decision.keeps_image or photo.problem == OFF_TOPIC)):
        return Outcome(_label(photo, decision, renames), "image", photo.problem)
    return None


def _leads(photos: Sequence[Photo], decisions: Mapping[str, Decision], renames: Mapping[str, str]) -> dict[str, Photo]:
    """For each member of a family of duplicates, the member that stands for the picture."""

    def order(photo: Photo) -> tuple[int, ...]:
        decision = None if photo.duplicate_of else decisions.get(photo.path)  # No kept copy displaces its original.
        doubt = 2 if _certain_finding(photo, decision, renames) else bool(_rival(photo, decision, renames))
        return _rank(photo), doubt, bool(photo.duplicate_of), photo.path not in decisions, -photo.size

    families: dict[str, list[Photo]] = {}
    for photo in photos:
        if not (photo.path in decisions and decisions[photo.path].is_distinct):
            families.setdefault(photo.duplicate_of or photo.path, []).append(photo)
    leads: dict[str, Photo] = {}
    for family in families.values():
        if len(family) > 1:
            leads.update(dict.fromkeys((photo.path for photo in family), min(family, key=order)))
    return leads


def _strictest(photos: Sequence[Photo], field: Literal["group", "digest"]) -> dict[str, Photo]:
    """For each value of that field, the first photo in the strictest split that has it."""
    strictest: dict[str, Photo] = {}
    for photo in photos:
        if (value := getattr(photo, field)) and _rank(photo) < _rank(strictest.setdefault(value, photo)):
            strictest[value] = photo
    return strictest
