"""Writing shards whose bytes depend only on their samples."""

import io
import json
import tarfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from noisylab.shards.layout import INDEX, index_name, shard_name
from noisylab.shards.read import ShardedSplit
from noisylab.utils.files import replacing, write_file

SMALL_PER_SHARD = 10_000
LARGE_PER_SHARD = 1_000
JPEG_QUALITY = 95


class Sample(NamedTuple):
    number: int
    label: int
    image: tuple[str, bytes] | None = None
    """Extension and content."""
    notes: dict[str, Any] | None = None


def encode_raw(image: np.ndarray) -> tuple[str, bytes]:
    """PGM or PPM: lossless, known to every image library, and readable with no decoding."""
    height, width, channels = image.shape
    extension, magic = ("pgm", b"P5") if channels == 1 else ("ppm", b"P6")
    return extension, b"%s\n%d %d\n255\n%s" % (magic, width, height, image.tobytes())


def encode_compressed(image: np.ndarray, *, lossless: bool) -> tuple[str, bytes]:
    buffer = io.BytesIO()
    if lossless:
        Image.fromarray(image).save(buffer, "PNG", compress_level=1)
    else:
        Image.fromarray(image).save(buffer, "JPEG", quality=JPEG_QUALITY)
    return "png" if lossless else "jpg", buffer.getvalue()


def _members(sample: Sample) -> list[tuple[str, bytes]]:
    members = [*([sample.image] if sample.image else []), ("cls", b"%d" % sample.label)]
    return [*members, ("json", json.dumps(sample.notes).encode())] if sample.notes else members


def write_shard(path: Path, shard: int, samples: Iterable[Sample]) -> np.ndarray:
    """Write one tar, and give its rows of the index."""
    rows = []
    with replacing(path) as scratch, scratch.open("wb") as file:
        offset = 0
        for sample in samples:
            for position, (extension, content) in enumerate(_members(sample)):
                # Keys are generated, since WebDataset would merge two samples whose names agree up to a dot.
                header = tarfile.TarInfo(f"{sample.number:08d}.{extension}")
                header.size = len(content)
                if position == 0:
                    start = offset + tarfile.BLOCKSIZE
                    rows.append((sample.number, sample.label, shard, start, len(content), zlib.crc32(content)))
                padding = bytes(-len(content) % tarfile.BLOCKSIZE)
                offset += file.write(header.tobuf(tarfile.USTAR_FORMAT) + content + padding)
        file.write(bytes(2 * tarfile.BLOCKSIZE))
    if not rows:
        path.unlink()  # The stock reader refuses an empty shard.
    return np.array(rows, INDEX)


def _write_index(path: Path, rows: np.ndarray) -> None:
    buffer = io.BytesIO()
    np.save(buffer, rows)
    write_file(path, buffer.getvalue())


def _finished_rows(receipt: Path, shard: Path) -> np.ndarray | None:
    """The index rows of a shard that an interrupted job wrote, if the shard still is what they say."""
    try:
        rows, content = np.load(receipt, allow_pickle=False), shard.read_bytes()
    except (OSError, ValueError, EOFError):
        return None
    whole = content.endswith(bytes(2 * tarfile.BLOCKSIZE)) and len(content) % tarfile.BLOCKSIZE == 0
    spans = rows[["offset", "size", "crc"]].tolist()
    return rows if whole and all(zlib.crc32(content[at : at + size]) == crc for at, size, crc in spans) else None


def write_split(
    folder: Path,
    split: str,
    numbers: Sequence[int] | np.ndarray,
    samples: Callable[[np.ndarray], Iterable[Sample]],
    *,
    per_shard: int,
    workers: int = 1,
) -> np.ndarray:
    """Write the `samples` of the ascending `numbers` as shards and an index. A second call keeps finished shards."""
    chunks = np.split(np.asarray(numbers, np.int64), range(per_shard, len(numbers), per_shard))

    def write(shard: int) -> np.ndarray:
        path = folder / shard_name(split, shard)
        receipt = path.with_name(f".{path.name}.npy")
        rows = _finished_rows(receipt, path)
        if rows is None:
            rows = write_shard(path, shard, samples(chunks[shard]))
            _write_index(receipt, rows)
        return rows

    with ThreadPoolExecutor(max(1, workers)) as pool:
        index = np.concatenate(list(pool.map(write, range(len(chunks)))))
    _write_index(folder / index_name(split), index)
    return index


def write_versions(
    folder: Path,
    clean: ShardedSplit,
    rows: np.ndarray,
    pixels: Callable[[int], np.ndarray],
    workers: int,
    notes: Callable[[int], dict[str, Any] | None] = lambda row: None,
) -> np.ndarray:
    """Write other `pixels` for these ascending `rows` of `clean`, without loss, under their keys and labels."""

    def samples(chunk: np.ndarray) -> Iterator[Sample]:
        for row in np.searchsorted(clean.samples, chunk).tolist():
            image = encode_raw(pixels(row)) if clean.shape else encode_compressed(pixels(row), lossless=True)
            yield Sample(int(clean.samples[row]), int(clean.index["label"][row]), image, notes(row))

    per_shard = SMALL_PER_SHARD if clean.shape else LARGE_PER_SHARD
    return write_split(folder, clean.split, clean.samples[rows], samples, per_shard=per_shard, workers=workers)
