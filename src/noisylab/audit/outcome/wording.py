"""The outcomes in words, for the files and the warnings of `clean` and `train`."""

from collections import Counter
from collections.abc import Mapping, Sequence

from noisylab.audit.outcome.rules import Outcome
from noisylab.audit.record import Photo
from noisylab.datasets.user.decisions import DROPPED, Decision
from noisylab.datasets.user.leakage import Leak, find_leaks
from noisylab.errors import abbreviate

LARGE_LOSS = 0.25
"""The share of a class's photos from which their leaving without a decision brings a warning."""
_NOTES = {
    "off_topic": "Photos that look off topic are kept, because you gave them a class",
    "clash": "Photos are kept under another label than a duplicate of theirs",
}


def find_leaks_in(photos: Sequence[Photo], outcomes: Sequence[Outcome]) -> list[Leak]:
    """The photos that are left out because they would give away a validation or test photo."""
    roles = {photo.path: photo.split or "train" for photo in photos}
    return [
        Leak(photo.path, roles[photo.path], one.other, roles[one.other], photo.group * (one.reason == "held_out_group"))
        for photo, one in zip(photos, outcomes, strict=True)
        if one.reason in ("held_out_duplicate", "held_out_group")
    ]


def require_training_photos(photos: Sequence[Photo], outcomes: Sequence[Outcome]) -> None:
    """Raise if keeping the user's splits apart leaves a class with nothing to train on.

    A photo that was relabelled into an empty class is only left out, as the review page has said.
    """
    leaks = find_leaks_in(photos, outcomes)
    leaked, given = {leak.path for leak in leaks}, {photo.path: photo.label for photo in photos}
    left = {photo.label for photo in photos if photo.split in ("", "train") and photo.path not in leaked}
    if any(leak.role == "train" and given[leak.path] not in left for leak in leaks):
        present = [(photo, one) for photo, one in zip(photos, outcomes, strict=True) if one.reason != "dropped"]
        find_leaks(
            roles={photo.path: photo.split or "train" for photo, _ in present},
            labels={photo.path: one.label for photo, one in present},
            copies=[(leak.path, leak.other) for leak in leaks if not leak.group],
            groups={photo.path: photo.group for photo, _ in present if photo.group},
        )


def explain(photos: Sequence[Photo], outcomes: Sequence[Outcome], decisions: Mapping[str, Decision]) -> dict[str, str]:
    """The reason for each photo that is left out, by its path."""
    leaks = {leak.path: leak.reason for leak in find_leaks_in(photos, outcomes)}

    def reason(path: str, outcome: Outcome) -> str:
        match outcome.reason:
            case "dropped":
                return DROPPED
            case "label":
                return f"it looks like {outcome.other!r}, and you have not decided on it"
            case "image" if path in decisions:
                return f"it is {outcome.other}, and you decided only on its label"
            case "image":
                return f"it is {outcome.other}, and you have not decided on it"
            case "duplicate" | "held_out_duplicate" if path not in decisions:
                return f"it is a duplicate of {outcome.other!r}"
        return leaks[path]

    return {photo.path: reason(photo.path, one) for photo, one in zip(photos, outcomes, strict=True) if not one.kept}


def surprises(photos: Sequence[Photo], outcomes: Sequence[Outcome], decisions: Mapping[str, Decision]) -> list[str]:
    """A warning for each kind of outcome that a person may not expect."""
    pairs = sorted(zip(photos, outcomes, strict=True))
    decided = [(photo.path, one) for photo, one in pairs if photo.path in decisions]
    lists = {text: [photo.path for photo, one in pairs if one.note == note] for note, text in _NOTES.items()}
    lists |= {
        "Relabelled photos are left out for their damage, unless you keep the image too": [
            path for path, one in decided if one.reason == "image"
        ],
        "Photos that you kept are left out, because a duplicate or their group is in the validation or test set": [
            path for path, one in decided if one.reason in ("held_out_duplicate", "held_out_group")
        ],
    }
    warnings = [f"{text} ({len(paths):,}): {abbreviate(paths)}." for text, paths in lists.items() if paths]
    return [*_class_warnings(outcomes), *warnings]


def _class_warnings(outcomes: Sequence[Outcome]) -> list[str]:
    before = Counter(one.label for one in outcomes if one.reason != "dropped")
    lost = Counter(one.label for one in outcomes if one.reason not in ("", "dropped"))
    large = [name for name in sorted(lost) if name and lost[name] >= LARGE_LOSS * before[name]]
    warnings = []
    if large:
        counts = ", ".join(f"{name!r} ({lost[name]:,} of {before[name]:,})" for name in large[:20])
        more = f" and {len(large) - 20:,} more" if len(large) > 20 else ""
        warnings.append(f"Classes that lose many photos without your decision: {counts}{more}. Review them.")
    if spared := sorted({one.label for one in outcomes if one.note == "spared"}):
        warnings.append(
            f"The audit doubts most photos of {abbreviate(spared, 20)}. A class loses at most half without your "
            "decision, so some suspects are kept. Review them in report.html."
        )
    return warnings
