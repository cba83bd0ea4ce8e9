"""Finding exact, resized and recompressed copies among a user's files, with no backbone and no torch.

Thumbnails propose a few pairs for each image, and `same_picture` checks each pair on the files themselves. Thumbnails,
verdicts and whole answers are cached under the digests of the files.

A 16-bit, signed or float ("deep") image may have a copy in other units. So a second round looks for pairs with a deep
image in them, by thumbnails and verdicts that do not depend on the scale.
"""

import hashlib
import io
import json
import os
import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from noisylab.datasets.images.common_scale import SIDE, on_one_scale, stretched_thumbnail
from noisylab.datasets.images.decoder import MAX_BYTES, decode_per_image, decode_values, read_header
from noisylab.datasets.source import UnreadableImage
from noisylab.errors import NoisylabError
from noisylab.utils.files import digest_value

STORE = "duplicates/2.sqlite"
"""In the cache folder. Raise the number when a thumbnail or a verdict would come out differently."""
CANDIDATES = 3
"""How many of the nearest images of each split are checked."""
_BRIGHTNESS = 4
"""By how many levels the means of two copies' thumbnails can differ."""
_CHUNK, _WAIT_SECONDS = 256, 120
_LOSSLESS = ("PNG", "BMP", "TIFF", "PPM", "GIF")
Read = Callable[[], bytes]
_Answer = tuple[list[tuple[int, int]], list[int]]
"""The rows of each copy and its original, and the rows that are not images."""


@dataclass(frozen=True)
class Duplicates:
    pairs: list[tuple[str, str]]
    """The paths of a copy and of its original, whose rank is no higher. Each pair was compared directly."""
    unreadable: set[str]


def find_duplicates(root: Path, digests: Mapping[str, str], ranks: Mapping[str, int], cache: Path) -> Duplicates:
    """Among the files under `root`, whose `digests` are given by path.

    A file is paired with one original in each rank up to its own, where there is one. With a rank for each split, a
    copy in another split is thus never hidden by nearer ones in its own.
    """
    files: dict[tuple[int, str], list[str]] = {}
    for path in sorted(digests):
        files.setdefault((ranks[path], digests[path]), []).append(path)
    distinct = sorted(files)
    places = {digest: partial(_read, root / path, digest) for path, digest in digests.items()}
    try:
        (cache / STORE).parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # It holds thumbnails of private photos.
        links, failed = _answer(distinct, places, cache / STORE)
    except (OSError, sqlite3.DatabaseError) as error:  # A cache that is damaged or cannot be written only costs time.
        if not isinstance(error, OSError | sqlite3.OperationalError):
            (cache / STORE).unlink(missing_ok=True)
        links, failed = _answer(distinct, places, ":memory:")
    unreadable, paths = {path for row in failed for path in files[distinct[row]]}, [files[one] for one in distinct]
    pairs = [(path, first) for first, *others in paths if first not in unreadable for path in others]
    pairs += [(path, paths[original][0]) for copy, original in links for path in paths[copy]]
    return Duplicates(sorted(pairs), unreadable)


def _answer(distinct: Sequence[tuple[int, str]], places: Mapping[str, Read], database: Path | str) -> _Answer:
    with closing(sqlite3.connect(database, timeout=_WAIT_SECONDS)) as store:
        store.execute("CREATE TABLE IF NOT EXISTS records (key TEXT PRIMARY KEY, value BLOB)")
        if (answer := _get(store, key := f"answer/{digest_value(distinct)}")) is None:
            _put(store, {key: (answer := json.dumps(_search(distinct, places, store)).encode())})
    links, failed = json.loads(answer)
    return links, failed


def _search(distinct: Sequence[tuple[int, str]], places: Mapping[str, Read], store: sqlite3.Connection) -> _Answer:
    """`distinct` holds the sorted (rank, digest) of the files."""
    ranks, digests = np.array([rank for rank, _ in distinct]), [digest for _, digest in distinct]
    thumbnails = _cached(store, {digest: partial(_thumbnail, places[digest]) for digest in digests})
    rows = [row for row, digest in enumerate(digests) if thumbnails[digest]]
    plain, stretched = ([thumbnails[digests[row]][part] for row in rows] for part in np.s_[: SIDE**2, SIDE**2 :])

    def proposed(pictures: list[bytes], wanted: np.ndarray) -> list[tuple[int, list[int]]]:
        vectors = np.frombuffer(b"".join(pictures), np.uint8).reshape(-1, SIDE**2)
        return [(rows[row], [rows[one] for one in near]) for row, near in _candidates(vectors, ranks[rows], wanted)]

    links = _confirmed(proposed(plain, np.ones(len(rows), bool)), digests, places, store, rescale=False)
    if (deep := np.array([bool(one) for one in stretched])).any():
        stretched = [
            own or stretched_thumbnail(np.frombuffer(one, np.uint8).reshape(SIDE, SIDE, 1))
            for own, one in zip(stretched, plain, strict=True)
        ]
        paired = {(row, ranks[original]) for row, original in links}
        waiting = [(row, near) for row, near in proposed(stretched, deep) if (row, ranks[near[0]]) not in paired]
        links += _confirmed(waiting, digests, places, store, rescale=True)
    return links, [row for row, digest in enumerate(digests) if not thumbnails[digest]]


def _confirmed(
    waiting: list[tuple[int, list[int]]],
    digests: Sequence[str],
    places: Mapping[str, Read],
    store: sqlite3.Connection,
    *,
    rescale: bool,
) -> list[tuple[int, int]]:
    """Each row with the first of its candidates that is the same picture."""
    links = []
    while waiting:  # A further candidate is looked at only where the nearer ones are no copies.
        pairs = [sorted((digests[row], digests[near[0]])) for row, near in waiting]
        checks = {
            f"{one}/{other}/{rescale}": partial(_verdict, places[one], places[other], rescale) for one, other in pairs
        }
        verdicts = _cached(store, checks)
        same = [verdicts[f"{one}/{other}/{rescale}"] for one, other in pairs]
        links += [(row, near[0]) for (row, near), found in zip(waiting, same, strict=True) if found]
        waiting = [(row, near[1:]) for (row, near), found in zip(waiting, same, strict=True) if near[1:] and not found]
    return links


def _candidates(thumbnails: np.ndarray, ranks: np.ndarray, wanted: np.ndarray) -> Iterator[tuple[int, list[int]]]:
    """For each row and each rank, the earlier rows of that rank that look the same at this size, the nearest first.

    One of the two must be `wanted`. The rows are visited by brightness, so that each meets only a part of the others.
    """
    means = thumbnails.mean(1)
    order = np.argsort(means, kind="stable")
    levels = means[order]
    for start in range(0, len(order), _CHUNK):
        rows = order[start : start + _CHUNK]
        low, high = np.searchsorted(levels, (means[rows[0]] - _BRIGHTNESS, means[rows[-1]] + _BRIGHTNESS))
        others, own = np.sort(order[low:high]), thumbnails[rows].astype(np.float64)
        parts = np.split(others, range(16 * _CHUNK, len(others), 16 * _CHUNK))
        distances = np.hstack([_squared_distances(own, thumbnails[part].astype(np.float64)) for part in parts])
        close = (distances <= SIDE**2 * np.square(1.5 + 0.12 * own.std(1))[:, None]) & (others < rows[:, None])
        close &= wanted[others] | wanted[rows, None]
        for at in np.flatnonzero(close.any(1)):
            near = others[close[at]][np.argsort(distances[at, close[at]], kind="stable")]
            for rank in np.unique(ranks[near]):
                yield int(rows[at]), near[ranks[near] == rank][:CANDIDATES].tolist()


def _squared_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """They are whole numbers, which float64 holds exactly, so every machine proposes the same pairs."""
    return np.square(first).sum(1)[:, None] - 2 * first @ second.T + np.square(second).sum(1)


def _read(file: Path, digest: str) -> bytes:
    """What is cached under a digest must come from those bytes. A file past the limit gives none."""
    with suppress(OSError):
        if file.stat().st_size > MAX_BYTES:
            return b""
        if hashlib.sha256(data := file.read_bytes()).hexdigest() == digest:
            return data
    raise NoisylabError(f"{file} has changed or gone while it was read. Run the same command again.")


def _thumbnail(read: Read) -> bytes:
    """Empty for a file that is not an image. A deep image's is followed by its stretched one."""
    try:
        image = Image.fromarray(decode_per_image(data := read(), short_side=128))
    except UnreadableImage:
        return b""
    return image.convert("L").resize((SIDE, SIDE), Image.Resampling.BILINEAR).tobytes() + _stretched(data)


def _stretched(data: bytes) -> bytes:
    with suppress(UnreadableImage):
        if read_header(data).deep:
            return stretched_thumbnail(decode_values(data))
    return b""


def _values(data: bytes) -> np.ndarray:
    with suppress(UnreadableImage):
        if read_header(data).deep:
            return decode_values(data)
    return decode_per_image(data)


def _verdict(first: Read, second: Read, rescale: bool) -> bytes:
    """Empty unless the two are one picture."""
    from noisylab.datasets.images.same_picture import nearly_equal, same_picture  # Planning should not wait for SciPy.

    files = first(), second()
    if files[0] == files[1]:
        return b"same"
    one, other = map(_values if rescale else decode_per_image, files)
    saved_alike = one.shape[:2] == other.shape[:2] and saving(files[0])[0] == saving(files[1])[0] is not None
    versions = on_one_scale(one, other) if rescale else [(one, other)]
    return b"same" if any((not saved_alike or nearly_equal(*two)) and same_picture(*two) for two in versions) else b""


def saving(data: bytes) -> tuple[object, int | None]:
    """What saving has done to the pixels (nothing, or rounding by a JPEG's tables), and the image's short side.

    Both are None for a format whose header does not tell what saving has done.
    """
    with suppress(Exception), Image.open(io.BytesIO(data), formats=("JPEG", *_LOSSLESS)) as image:
        return getattr(image, "quantization", "lossless"), min(image.size)
    return None, None


def _cached(store: sqlite3.Connection, work: Mapping[str, Callable[[], bytes]]) -> dict[str, bytes]:
    """The result of each piece of work. What is new is stored in parts, so an interrupted search keeps most of it."""
    found = {key: value for key in work if (value := _get(store, key)) is not None}
    pending = [key for key in work if key not in found]
    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
        for start in range(0, len(pending), _CHUNK):
            keys = pending[start : start + _CHUNK]
            _put(store, new := dict(zip(keys, pool.map(lambda key: work[key](), keys), strict=True)))
            found |= new
    return found


def _get(store: sqlite3.Connection, key: str) -> bytes | None:
    rows = store.execute("SELECT value FROM records WHERE key = ?", (key,)).fetchall()
    return rows[0][0] if rows else None


def _put(store: sqlite3.Connection, records: Mapping[str, bytes]) -> None:
    with store:
        store.executemany("INSERT OR REPLACE INTO records VALUES (?, ?)", records.items())
