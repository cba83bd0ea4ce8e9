"""audit.json: the findings before any decision, and what they were made from.

`clean` reads this file and not issues.csv, which people edit.
"""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from pydantic import BaseModel, ValidationError

from noisylab.audit.inputs import Inputs
from noisylab.audit.photos import Labelled
from noisylab.datasets.source import Reading
from noisylab.datasets.user.decisions import Decisions
from noisylab.datasets.user.listing import Listing
from noisylab.errors import DamagedError, NoisylabError
from noisylab.migrations.audit_record import upgraded
from noisylab.utils.files import digest_value, read_versioned

if TYPE_CHECKING:
    from noisylab.audit.findings import Finding

NAME, FORMAT = "audit.json", 2


class Photo(NamedTuple):
    """A photo and the audit's findings on it, before any decision."""

    path: str
    label: str
    size: int = 0
    digest: str = ""
    looks_like: str = ""
    """Another class, if the label is flagged."""
    problem: str = ""
    """What is wrong with the image, if it is flagged."""
    duplicate_of: str = ""
    split: Literal["", "train", "validation", "test"] = ""
    group: str = ""
    true_label: str = ""
    label_certain: bool = False
    image_certain: bool = False


class Record(BaseModel):
    format: int
    """As it was stored. In format 1, the findings are those that were left after the audit's decisions."""
    images: Path
    cache: Path | None = None
    """Where packed images were unpacked, if not in the default cache."""
    inputs: dict[Literal["labels", "test_labels", "decisions", "weights"], list[Path]]
    """Where each file that the audit read lay: first as an absolute path, and then relative to the audit, since the two
    may move together. A file that came through a pipe has no place."""
    reading: Reading | None
    """Format 1 does not say."""
    classes: list[str]
    """Before any decision."""
    photos: list[Photo]
    """With the dropped ones, and the surest findings first."""
    decisions: Decisions
    """Those that the audit was given."""
    rejected: list[tuple[str, str]]
    """(path, reason) of the files that are not among `photos`."""
    unreadable: dict[str, int]
    """The sizes of those rejected files that have a label."""
    votes: str = ""
    """As `votes_digest` gives it."""


def votes_digest(listing: Listing, paths: Iterable[str]) -> str:
    """Of the annotators' votes on those photos. Empty if there are none."""
    return digest_value({path: sorted(listing.votes.get(path, ())) for path in paths}) if listing.votes else ""


def photos_of(
    labelled: Labelled, rows: Sequence["Finding"], sizes: Mapping[str, int], digests: Mapping[str, str]
) -> list[Photo]:
    """What `outcomes` takes, from the findings before any decision."""
    listing = labelled.listing
    return [
        Photo(
            path=row.path,
            label=row.label,
            size=sizes[row.path],
            digest=digests[row.path],
            looks_like=row.suggested_label if row.label_issue else "",
            problem=row.image_problem if row.image_issue else "",
            duplicate_of=row.duplicate_of,
            split=listing.splits.get(row.path, ""),
            group=listing.groups.get(row.path, ""),
            true_label=listing.true_labels.get(row.path, ""),
            label_certain=row.label_certain,
            image_certain=row.image_certain,
        )
        # The order follows the content, so that renaming files does not change which of them a class keeps.
        for row in sorted(rows, key=lambda row: (min(row.label_score, row.image_score), digests[row.path], row.path))
    ]


def record_text(
    inputs: Inputs,
    out: Path,
    labelled: Labelled,
    rows: Sequence["Finding"],
    rejected: list[tuple[str, str]],
    sizes: Mapping[str, int],
    digests: Mapping[str, str],
) -> str:
    """`rows` are the findings before any decision, and `rejected` has the files that lack one."""
    files = {role: getattr(inputs, role) for role in ("labels", "test_labels", "decisions", "weights")}
    stored = {
        "format": FORMAT,
        "images": str(inputs.images.absolute()),
        "cache": str(inputs.cache.absolute()) if inputs.cache and inputs.photos.files else None,
        "inputs": {role: _places(file, inputs, out) for role, file in files.items() if file},
        "reading": asdict(inputs.reading),
        "classes": labelled.given_classes,
        "photos": photos_of(labelled, rows, sizes, digests),
        "decisions": {"photos": labelled.decisions, "renames": labelled.renames, "added": labelled.added},
        "rejected": rejected,
        "unreadable": {path: sizes.get(path, 0) for path in labelled.listing.paths if path not in digests},
        "votes": votes_digest(labelled.listing, digests),
    }
    return json.dumps(stored, default=float)  # A value range may hold NumPy's numbers.


def _places(file: Path, inputs: Inputs, out: Path) -> list[str]:
    if not (inputs.photos.inside(file) or file).is_file():
        return []
    with suppress(ValueError):  # On Windows, no relative path leads to another drive.
        return [str(file.absolute()), Path(os.path.relpath(file.resolve(), out.resolve())).as_posix()]
    return [str(file.absolute())]


def refuse_later(out: Path) -> None:
    with suppress(DamagedError, OSError):
        read_versioned(out / NAME, FORMAT)


def earlier_audit(folder: Path) -> Record | None:
    """The audit in `folder`. None if it holds no audit that can be read."""
    with suppress(NoisylabError):
        return read_record(folder)
    return None


def read_record(folder: Path) -> Record:
    if not (folder / NAME).is_file():
        again = (
            "Run `noisylab audit` again" if (folder / "issues.csv").exists() else "Give the --out folder of an audit"
        )
        raise NoisylabError(f"{folder} holds no {NAME}. {again}.")
    stored = read_versioned(folder / NAME, FORMAT)
    try:
        return Record.model_validate(upgraded(stored, folder / NAME) if stored["format"] == 1 else stored)
    except ValidationError as error:
        raise DamagedError(folder / NAME, error.errors()[0]["msg"]) from error
