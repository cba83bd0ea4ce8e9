"""What the review page's scripts are told. What every photo has is in columns, which keeps a large page small."""

import base64
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from noisylab.audit.findings import Finding
from noisylab.audit.inputs import Inputs
from noisylab.audit.photos import Labelled
from noisylab.audit.record import Photo, photos_of
from noisylab.audit.review.pictures import Pictures, choose_pictures
from noisylab.audit.review.placing import place_photos
from noisylab.audit.scan.scanner import Scanner
from noisylab.datasets.user.leakage import RANKS
from noisylab.datasets.user.votes import Vote
from noisylab.migrations.review_storage import numbered_cards
from noisylab.utils.files import digest_value
from noisylab.utils.spreadsheets import path_cell

MAP_SIDE = 10_000
NO_PICTURE = -1


def page_data(
    findings: Sequence[Finding],
    labelled: Labelled,
    digests: Mapping[str, str],
    scanner: Scanner,
    inputs: Inputs,
    report: Path,
    limit: int,
) -> tuple[dict[str, Any], str]:
    """The data for JSON, and the pictures as one text in base64. `findings` are as before any decision."""
    photos, by_path = photos_of(labelled, findings, scanner.file_sizes, digests), {row.path: row for row in findings}
    placing = place_photos(photos, scanner)
    pictures = choose_pictures(photos, placing.typicality, labelled.decisions, scanner, limit)
    texts = [base64.b64encode(file).decode() for file in pictures.files.values()]
    numbers = {digest: number for number, digest in enumerate(pictures.files)}
    rows, given = {photo.path: row for row, photo in enumerate(photos)}, labelled.listing.by_path
    folder, numbered = digest_value(inputs.images.resolve().as_uri())[:12], numbered_cards(report)
    x, y = (placing.places * MAP_SIDE).round().astype(int).T.tolist()
    data = {
        "folder": folder,
        "roots": _roots(scanner.root.resolve(), report.parent.resolve()),
        "labelled": labelled.has_labels,
        "photos": photo_columns(photos, labelled.given_classes, pictures),
        "labelScores": _thousandths([by_path[photo.path].label_score for photo in photos]),
        "imageScores": _thousandths([by_path[photo.path].image_score for photo in photos]),
        "typicality": _thousandths(placing.typicality.tolist()),
        "typical": [[label, [rows[photo.path] for photo in own]] for label, own in pictures.typical.items()],
        "map": {"side": MAP_SIDE, "x": x, "y": y},
        "pictures": [numbers.get(photo.digest, NO_PICTURE) for photo in photos],
        "pictureEnds": list(accumulate(map(len, texts))),
        "deep": [row for row, photo in enumerate(photos) if scanner.reader.is_deep(photo.digest)],
        "votes": _votes(photos, labelled.listing.votes),
        "decisions": [[path_cell(path), given[path], one._asdict()] for path, one in labelled.decisions.items()],
        "renames": list(labelled.renames.items()),
        "hasFile": inputs.decisions is not None,
        "basis": _basis(labelled, inputs.decisions),
        "numbered": numbered and {"folder": folder, **numbered},
    }
    return data, "".join(texts)


def photo_columns(photos: Sequence[Photo], classes: Sequence[str], pictures: Pictures) -> dict[str, Any]:
    """The photos as `photosFrom` in the page's scripts reads them. `facts` has what only some of them have."""
    labels = {name: number for number, name in enumerate(classes)}
    groups = _numbered([photo.group for photo in photos])
    families = _numbered([photo.duplicate_of for photo in photos])
    digests = _numbered([photo.digest for photo in photos if photo.duplicate_of])

    def facts(photo: Photo) -> dict[str, Any]:
        family = families.get(photo.duplicate_of or photo.path)
        values = {
            "cell": path_cell(photo.path) != photo.path and path_cell(photo.path),
            "looksLike": photo.looks_like,
            "problem": photo.problem,
            "labelCertain": photo.label_certain,
            "imageCertain": photo.image_certain,
            "family": family,
            "digest": digests.get(photo.digest),
            "isCopy": bool(photo.duplicate_of),
            "size": family and photo.size,
            "pixels": pictures.pixels.get(photo.digest),
            "stack": pictures.stacks.get(photo.path),
        }
        return {name: value for name, value in values.items() if value}

    return {
        "classes": classes,
        "paths": [photo.path for photo in photos],
        "labels": [labels[photo.label] for photo in photos],
        "ranks": [RANKS[photo.split or "train"] for photo in photos],
        "groups": [groups.get(photo.group, 0) for photo in photos],
        "facts": [[row, own] for row, photo in enumerate(photos) if (own := facts(photo))],
    }


def _votes(photos: Sequence[Photo], votes: Mapping[str, Sequence[Vote]]) -> dict[str, Any] | None:
    """The distinct tallies of the annotators' votes, and the place of each photo's among them."""
    if not votes:
        return None
    tallies = [tuple(Counter(vote.label for vote in votes.get(photo.path, ())).most_common()) for photo in photos]
    places = {tally: place for place, tally in enumerate(dict.fromkeys(tallies))}
    return {"tallies": list(places), "places": [places[tally] for tally in tallies]}


def _numbered(names: Sequence[str]) -> dict[str, int]:
    """A number from 1 for each name but the empty one."""
    return {name: number for number, name in enumerate(dict.fromkeys(filter(None, names)), 1)}


def _thousandths(values: Sequence[float]) -> list[int]:
    return (1000 * np.array(values)).round().astype(int).tolist()


def _roots(root: Path, out: Path) -> list[str]:
    """The addresses of the photos' folder. The relative one still works after both folders have moved together."""
    with suppress(ValueError):  # On Windows, no relative path leads to another drive.
        return [quote(os.fsencode(Path(os.path.relpath(root, out)).as_posix())), root.as_uri()]
    return [root.as_uri()]


def _basis(labelled: Labelled, file: Path | None) -> str:
    """Names the decisions file that the audit was given, so that the browser's storage can give way to a later one.

    The file's time is part of it, since deleting the newest row leaves a file with the content of the one before.
    """
    content = digest_value(sorted((path, decision[:3]) for path, decision in labelled.decisions.items()))[:8]
    return f"{content}.{digest_value(file.stat().st_mtime_ns)[:6]}" if file and file.is_file() else content
