"""An audit's findings in a notebook: as tables, and as pictures."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal

from noisylab.audit.findings import Finding
from noisylab.audit.review.pictures import THUMBNAIL, thumbnail
from noisylab.datasets.images.decoder import decode
from noisylab.datasets.source import UnreadableImage
from noisylab.datasets.value_range import ValueRange
from noisylab.errors import NoisylabError, suggest
from noisylab.utils import notebook

Kind = Literal["suspects", "labels", "images", "duplicates"]
_KINDS: dict[str, tuple[str, Callable[[Finding], object]]] = {
    "suspects": ("Suspects", lambda row: row.label_issue or row.image_issue),
    "labels": ("Suspect labels", lambda row: row.label_issue),
    "images": ("Suspect images", lambda row: row.image_issue),
    "duplicates": ("Duplicates", lambda row: row.duplicate_of),
}


def audit_tables(rows: Sequence[Finding], rejected: int, noise_rate: str, notes: Sequence[str]) -> str:
    found = {title: list(filter(fits, rows)) for title, fits in _KINDS.values()}
    suspects = found.pop("Suspects")
    counts = [(title, len(own)) for title, own in found.items()]
    totals = [("Images", len(rows)), ("Estimated noise rate", noise_rate), *counts, ("Files not used", rejected)]
    cells = ((row.path, row.label, "; ".join(_findings(row))) for row in suspects)
    return notebook.section(
        notebook.facts("Audit", totals),
        notebook.table("Suspects, worst first", ("Path", "Label", "Finding"), cells, len(suspects)),
        notebook.paragraphs(notes),
    )


def audit_pictures(
    rows: Sequence[Finding], kind: Kind, limit: int, label: str | None, root: Path, value_range: ValueRange | None
) -> notebook.Gallery:
    if kind not in _KINDS:
        raise NoisylabError(f"an audit has no findings of the kind {kind!r}. {suggest(kind, _KINDS)}")
    if limit < 1:
        raise NoisylabError(f"limit must be 1 or more, not {limit}")
    if label is not None and label not in (labels := {row.label for row in rows}):
        raise NoisylabError(f"no image has the label {label!r}. {suggest(label, labels)}")
    title, fits = _KINDS[kind]
    found = [row for row in rows if fits(row) and label in (None, row.label)]

    def figure(row: Finding) -> tuple[list[str], list[str]]:
        pictures, lines = [], [row.path, *([f"labelled {row.label}"] if row.label else []), *_findings(row)]
        for path in (row.path, row.duplicate_of) if kind == "duplicates" else (row.path,):
            try:
                pixels = decode(root / path, short_side=THUMBNAIL, value_range=value_range)
                pictures.append(notebook.picture(thumbnail(pixels, ""), path))
            except UnreadableImage as error:
                lines.append(f"{path} cannot be shown: {error.reason}")
        return pictures, lines

    return notebook.gallery(f"{title}: {len(found[:limit]):,} of {len(found):,}", map(figure, found[:limit]))


def _findings(row: Finding) -> list[str]:
    said = [
        f"looks like {row.suggested_label}{' (nearly certain)' * row.label_certain}" if row.label_issue else "",
        f"{row.image_problem}{' (nearly certain)' * row.image_certain}" if row.image_issue else "",
        f"duplicate of {row.duplicate_of}" if row.duplicate_of else "",
    ]
    return list(filter(None, said))
