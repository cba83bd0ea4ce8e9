"""Which pictures the review page holds itself. It loads the others from the folder."""

import io
import json
from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

import numpy as np
from PIL import Image

from noisylab.audit.record import Photo
from noisylab.audit.review.placing import is_sound
from noisylab.audit.scan.scanner import Scanner
from noisylab.datasets.images.decoder import dimensions
from noisylab.results.rows import group

THUMBNAIL, PREVIEW = 192, 64
"""The longest side of a picture. A preview stands in for a further file that no browser can show."""
PREVIEWS_PER_THUMBNAIL = 10
STACK = 10
"""From this many duplicates on, one tile stands for them."""
PICTURED_COPIES = 4
"""How many of a stack get a thumbnail, which is as many as the large view shows."""
TYPICAL = 3
_SHOWN_BY_BROWSERS = frozenset({".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".avif", ".gif", ".bmp"})


@dataclass(frozen=True)
class Pictures:
    files: dict[str, bytes]
    """A JPEG file for each digest that has a picture in the page."""
    stacks: dict[str, int]
    """By path, a number from 1 that the photos of one tile share. A photo with a tile of its own has none."""
    typical: dict[str, list[Photo]]
    """The most typical photos of each class that has a photo in question."""
    pixels: dict[str, list[int]]
    """By digest, the width and height of the duplicates and originals that have a thumbnail."""


def choose_pictures(
    photos: Sequence[Photo], typicality: np.ndarray, decided: Collection[str], scanner: Scanner, limit: int
) -> Pictures:
    """Thumbnails of all `photos`, or if there are more than `limit`, of that many suspects and what they need.

    `photos` has the surest findings first, and `decided` has the paths in the decisions file.
    """
    by_path = {photo.path: photo for photo in photos}
    tiles = _tiles([photo for photo in photos if not is_sound(photo) or photo.path in decided])
    # The undecided come first, and among them the suspects before the mere duplicates.
    tiles.sort(key=lambda own: (all(one.path in decided for one in own), not (own[0].looks_like or own[0].problem)))
    shown = [photo for own in tiles[:limit] for photo in own[:PICTURED_COPIES]]
    shown += [by_path[photo.duplicate_of] for photo in shown if photo.duplicate_of]
    least_typical_first = [photos[row] for row in np.argsort(typicality, kind="stable")]
    if len({photo.digest for photo in photos}) <= limit:
        shown = list(photos)
    sound = group((photo for photo in reversed(least_typical_first) if is_sound(photo)), lambda photo: photo.label)
    typical = {label: own[:TYPICAL] for label, own in sound.items()}
    in_question = {label for photo in shown for label in (photo.label, photo.looks_like)}
    shown += [photo for label, own in typical.items() if label in in_question for photo in own]

    thumbnails = scanner.derive("Making thumbnails", "thumbnail/1", _places(shown), thumbnail)
    rest = (photo for own in (*tiles, least_typical_first) for photo in own if photo.digest not in thumbnails)
    unshowable = _places([photo for photo in rest if not _browser_shows(photo, scanner)])
    previewed = dict(list(unshowable.items())[: PREVIEWS_PER_THUMBNAIL * limit])
    previews = scanner.derive("Making previews", "preview/1", previewed, _preview) if previewed else {}
    originals = {photo.duplicate_of for photo in photos}
    pixels = _pixels([photo for photo in shown if photo.duplicate_of or photo.path in originals], scanner)
    stacks = {photo.path: number for number, own in enumerate(tiles, 1) if len(own) > 1 for photo in own}
    return Pictures(thumbnails | previews, stacks, typical, pixels)


def _places(photos: Sequence[Photo]) -> dict[str, str]:
    return {photo.digest: photo.path for photo in photos}


def _tiles(photos: Sequence[Photo]) -> list[list[Photo]]:
    """Exact copies share a tile whatever their labels. Near duplicates share one only if their findings agree."""
    exact = Counter(photo.digest for photo in photos)

    def alike(photo: Photo) -> Hashable:
        if exact[photo.digest] >= STACK:
            return photo.digest
        return photo.duplicate_of or photo.path, photo.label, photo.looks_like, photo.problem

    sizes = Counter(map(alike, photos))
    return list(group(photos, lambda photo: alike(photo) if sizes[alike(photo)] >= STACK else photo.path).values())


def _browser_shows(photo: Photo, scanner: Scanner) -> bool:
    """No address leads to a name that is not valid Unicode, and a browser knows nothing of the value range."""
    has_address = photo.path.encode(errors="replace").decode() == photo.path
    known = PurePosixPath(photo.path).suffix.lower() in _SHOWN_BY_BROWSERS
    return has_address and known and not scanner.reader.is_deep(photo.digest)


def _pixels(photos: Sequence[Photo], scanner: Scanner) -> dict[str, list[int]]:
    kind, cache, places = "dimensions/1", scanner.cache, _places(photos)
    sizes = {digest: dimensions(scanner.root / places[digest]) for digest in cache.missing(kind, places)}
    cache.put((kind, digest, json.dumps(size).encode()) for digest, size in sizes.items() if size)
    return {digest: json.loads(stored) for digest in places if (stored := cache.get(kind, digest))}


def thumbnail(pixels: np.ndarray, digest: str) -> bytes:
    enlarged = max(pixels.shape[:2]) <= THUMBNAIL // 2  # On the page, where its artefacts would pass for damage.
    return _jpeg(pixels, THUMBNAIL, quality=95 if enlarged else 78, subsampling=0 if enlarged else 2)


def _preview(pixels: np.ndarray, digest: str) -> bytes:
    return _jpeg(pixels, PREVIEW, quality=70, optimize=True)


def _jpeg(pixels: np.ndarray, side: int, **settings: int) -> bytes:
    image, file = Image.fromarray(pixels), io.BytesIO()
    image.thumbnail((side, side))
    image.save(file, "JPEG", **settings)
    return file.getvalue()
