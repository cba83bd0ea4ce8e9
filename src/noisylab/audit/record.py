"""audit.json: what `clean` needs of an audit. People edit issues.csv, so that file cannot serve."""

import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import BaseModel, ValidationError

from noisylab.audit.findings import Finding
from noisylab.audit.inputs import Inputs
from noisylab.audit.photos import Labelled
from noisylab.datasets.user.decisions import Decision
from noisylab.errors import DamagedError, NoisylabError
from noisylab.utils.files import read_versioned

NAME, FORMAT = "audit.json", 1


class Photo(NamedTuple):
    path: str
    label: str
    """Before any decision."""
    size: int
    digest: str
    looks_like: str
    """Another class, if the label is flagged."""
    problem: str
    duplicate_of: str
    split: Literal["", "train", "validation", "test"]
    group: str
    true_label: str


class Record(BaseModel):
    format: int = FORMAT
    images: Path
    inputs: list[Path]
    """The files that the audit read. Each is also given relative to the audit, since the two may move together."""
    classes: list[str]
    photos: list[Photo]
    decisions: dict[str, Decision]
    rejected: list[tuple[str, str]]


def record_text(
    inputs: Inputs,
    out: Path,
    labelled: Labelled,
    rows: Sequence[Finding],
    rejected: list[tuple[str, str]],
    sizes: Mapping[str, int],
    digests: Mapping[str, str],
) -> str:
    listing, given = labelled.listing, labelled.listing.by_path
    photos = [
        Photo(
            row.path,
            given[row.path],
            sizes[row.path],
            digests[row.path],
            row.suggested_label if row.label_issue else "",
            row.image_problem if row.image_issue else "",
            row.duplicate_of,
            listing.splits.get(row.path, ""),
            listing.groups.get(row.path, ""),
            listing.true_labels.get(row.path, ""),
        )
        for row in sorted(rows)
    ]
    read = [file.absolute() for file in inputs.files if file]
    places = {
        "images": str(inputs.images.absolute()),
        "inputs": [*map(str, read), *(os.path.relpath(file.resolve(), out.resolve()) for file in read)],
    }
    found = {"classes": labelled.classes, "photos": photos, "decisions": labelled.decisions, "rejected": rejected}
    return json.dumps({"format": FORMAT, **places, **found})


def refuse_later(out: Path) -> None:
    with suppress(DamagedError, OSError):
        read_versioned(out / NAME, FORMAT)


def read_record(folder: Path) -> Record:
    if not (folder / NAME).is_file():
        again = (
            "Run `noisylab audit` again" if (folder / "issues.csv").exists() else "Give the --out folder of an audit"
        )
        raise NoisylabError(f"{folder} holds no {NAME}. {again}.")
    try:
        return Record.model_validate(read_versioned(folder / NAME, FORMAT))
    except ValidationError as error:
        raise DamagedError(folder / NAME, error.errors()[0]["msg"]) from error
