"""Which photos the review page holds, and what it knows of each."""

import base64
import io
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from noisylab.audit.findings import Finding
from noisylab.audit.photos import Labelled
from noisylab.audit.scan.scanner import Scanner
from noisylab.datasets.images.decoder import dimensions
from noisylab.features.ood_score import directions
from noisylab.results.rows import group
from noisylab.utils.spreadsheets import path_cell

THUMBNAIL = 192
STACK = 10
"""From this many copies on, one card stands for them."""
PICTURED_COPIES = 4
"""Of such a stack."""
TYPICAL, TYPICAL_AMONG = 3, 50


@dataclass(frozen=True)
class Cards:
    photos: list[dict[str, Any]]
    """The suspects, their originals, and the photos that the decisions file names."""
    typical: dict[str, list[int]]
    """Pictures by class."""
    pictures: list[str]
    """JPEG files in base64."""
    not_shown: int


def choose_cards(
    rows: Sequence[Finding], labelled: Labelled, digests: Mapping[str, str], scanner: Scanner, limit: int
) -> Cards:
    """The `limit` worst suspects, and then duplicates if there is room. `rows` are in that order."""
    earlier, given, by_path = labelled.decisions, labelled.listing.by_path, {row.path: row for row in rows}
    # A photo that was relabelled comes back if it is damaged too.
    due = [row for row in rows if row.label_issue or row.image_issue or (row.duplicate_of and row.path not in earlier)]
    digests = {**scanner.digests([path for path in earlier if path not in digests])[0], **digests}
    cards = _stack([row.path for row in due], digests, by_path)[:limit]
    waiting = {path for card in cards for path in card}
    settled = _stack([path for path in earlier if path not in waiting], digests, by_path)
    stacks = {path: number for number, card in enumerate(cards + settled, 1) if len(card) > 1 for path in card}

    def with_originals(paths: list[str]) -> dict[str, None]:
        return dict.fromkeys([*paths, *filter(None, (by_path[path].duplicate_of for path in paths if path in by_path))])

    held = with_originals([path for card in cards + settled for path in card])
    seen = with_originals([path for card in cards + settled[:limit] for path in card[:PICTURED_COPIES]])
    classes = {name for path in seen if (row := by_path.get(path)) for name in (row.label, row.suggested_label)}
    typical = _typical(rows, classes | {given[path] for path in seen}, digests, scanner) if labelled.has_labels else {}
    places = {digests[path]: path for paths in (seen, *typical.values()) for path in paths if path in digests}
    thumbnails = scanner.derive("Making thumbnails", "thumbnail/1", places, _thumbnail)
    numbers = {digest: number for number, digest in enumerate(thumbnails)}
    copies = Counter(row.duplicate_of for row in rows)

    def describe(path: str) -> dict[str, Any]:
        row = by_path.get(path)
        facts: dict[str, Any] = {
            "path": path,
            "cell": path_cell(path) if path_cell(path) != path else None,
            "given": given[path],
            "earlier": earlier[path]._asdict() if path in earlier else None,
            "waiting": path in waiting or None,
            "stack": stacks.get(path),
            "picture": numbers.get(digests.get(path, "")),
            "copies": copies.get(path),
        }
        if row and row.label_issue:
            facts |= {"suggested": row.suggested_label, "labelScore": round(row.label_score, 4)}
        if row and row.image_issue:
            facts |= {"problem": row.image_problem, "imageScore": round(row.image_score, 4)}
        if row and (row.duplicate_of or path in copies):
            facts |= {"original": row.duplicate_of or None, "bytes": scanner.file_sizes[path]}
            facts["pixels"] = dimensions(scanner.root / path) if path in seen else None
        return {name: value for name, value in facts.items() if value is not None}

    return Cards(
        list(map(describe, held)),
        {name: [numbers[digests[one]] for one in paths if digests[one] in numbers] for name, paths in typical.items()},
        [base64.b64encode(picture).decode() for picture in thumbnails.values()],
        len(due) - len(waiting),
    )


def _stack(paths: list[str], digests: Mapping[str, str], rows: Mapping[str, Finding]) -> list[list[str]]:
    """The paths of each card. Near copies may be frames of a film, so they share one only if their findings agree."""

    def alike(path: str) -> Hashable:
        row = rows.get(path)
        return (row.duplicate_of or path, row.label, row.suggested_label, row.image_problem) if row else path

    exact = Counter(digests.get(path, path) for path in paths)
    keys: dict[str, Hashable] = {
        path: digests[path] if exact[digests.get(path, path)] >= STACK else alike(path) for path in paths
    }
    sizes = Counter(keys.values())
    return list(group(paths, lambda path: keys[path] if sizes[keys[path]] >= STACK else path).values())


def _typical(
    rows: Sequence[Finding], classes: set[str], digests: Mapping[str, str], scanner: Scanner
) -> dict[str, list[str]]:
    """For each class, the unflagged photos that are nearest to the mean of a sample."""
    sound = (row for row in rows if not (row.label_issue or row.image_issue or row.duplicate_of))
    found, widths = {}, scanner.widths()
    for name, own in group((row for row in sound if row.label in classes), lambda row: row.label).items():
        sample = sorted((row.path for row in own), key=digests.__getitem__)[:TYPICAL_AMONG]
        vectors = directions(scanner.features([digests[path] for path in sample]), widths)
        found[name] = [sample[row] for row in np.argsort(-vectors @ vectors.mean(0), kind="stable")[:TYPICAL]]
    return found


def _thumbnail(pixels: np.ndarray, digest: str) -> bytes:
    image, file = Image.fromarray(pixels), io.BytesIO()
    image.thumbnail((THUMBNAIL, THUMBNAIL))
    enlarged = max(image.size) <= THUMBNAIL // 2  # On the page, where its artefacts would pass for damage.
    image.save(file, "JPEG", quality=95 if enlarged else 78, subsampling=0 if enlarged else 2)
    return file.getvalue()
