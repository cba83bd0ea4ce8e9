"""What is new in an audit since the last one that was written to the same folder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from noisylab.audit.findings import Finding
from noisylab.audit.record import Photo
from noisylab.errors import abbreviate


@dataclass(frozen=True)
class Changes:
    """Lists of paths. A photo is known by its bytes, so a file that was only renamed is in none of them."""

    added: list[str]
    """The photos that are new or were edited."""
    removed: list[str]
    relabelled: list[str]
    """The photos to which the folders or the list now give another label."""
    label_issues: list[str]
    """This and the next two hold the findings that the last audit did not have, worst first."""
    image_issues: list[str]
    duplicates: list[str]

    def lines(self) -> list[str]:
        """The changes in words."""
        photos = {"new or edited": self.added, "gone": self.removed, "with another label": self.relabelled}
        counts = ", ".join(f"{len(paths):,} {what}" for what, paths in photos.items() if paths)
        found = {
            "suspect labels": self.label_issues,
            "suspect images": self.image_issues,
            "duplicates": self.duplicates,
        }
        news = [f"New {what} ({len(paths):,}): {abbreviate(paths, 3)}." for what, paths in found.items() if paths]
        images = f"Images since the last audit: {counts}." if counts else "The images are as in the last audit."
        return [images, *(news or ["There is no new finding."])]


def compare(
    earlier: Sequence[Photo], rows: Sequence[Finding], given: Mapping[str, str], digests: Mapping[str, str]
) -> Changes:
    """`rows` are the open findings now. `given` and `digests` have each photo's label in the data, and its digest."""
    before = _match(earlier, digests)
    remaining = {photo.path for photo in before.values()} | digests.keys()

    def was(row: Finding, finding: str) -> bool:
        return row.path in before and bool(getattr(before[row.path], finding))

    relabelled = {path for path, photo in before.items() if photo.label != given[path]}
    return Changes(
        added=sorted(digests.keys() - before.keys()),
        removed=sorted(photo.path for photo in earlier if photo.path not in remaining),
        relabelled=sorted(relabelled),
        label_issues=[
            row.path for row in rows if row.label_issue and (row.path in relabelled or not was(row, "looks_like"))
        ],
        image_issues=[row.path for row in rows if row.image_issue and not was(row, "problem")],
        duplicates=[row.path for row in rows if row.duplicate_of and not was(row, "duplicate_of")],
    )


def _match(earlier: Sequence[Photo], digests: Mapping[str, str]) -> dict[str, Photo]:
    """The earlier photo behind each present path: the unchanged file there, or else one that has moved there."""
    matched = {photo.path: photo for photo in earlier if digests.get(photo.path) == photo.digest}
    moved: dict[str, list[Photo]] = {}
    for photo in earlier:
        if photo.path not in matched:
            moved.setdefault(photo.digest, []).append(photo)
    for path, digest in digests.items():
        if path not in matched and moved.get(digest):
            matched[path] = moved[digest].pop()
    return matched
