"""Fashion-MNIST (Xiao, Rasul and Vollgraf, 2017): four IDX files, gzipped or not."""

import gzip
import math
import struct
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from noisylab.datasets.arrays import array_split, check_labels
from noisylab.datasets.fetch.archives import unpack
from noisylab.datasets.fetch.digests import file_digest
from noisylab.datasets.fetch.locate import first_existing, mismatch, not_found, user_path
from noisylab.datasets.source import Content, Dataset, Download, Location, Role, Split
from noisylab.errors import DamagedError
from noisylab.utils.files import digest_value

CLASSES = ("T-shirt/top", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot")

_BASES = (
    "https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion",
    "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com",
)
_FOLDERS = (".", "raw", "FashionMNIST/raw", "fashion-mnist", "fashion")


@dataclass(frozen=True)
class _File:
    name: str
    shape: tuple[int, ...]
    packed_size: int
    packed_sha256: str
    sha256: str
    """Of the unpacked file, by which a copy that was compressed again is known."""


_FILES = (
    _File(
        "train-images-idx3-ubyte",
        (60_000, 28, 28),
        26_421_880,
        "3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84",
        "c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888",
    ),
    _File(
        "train-labels-idx1-ubyte",
        (60_000,),
        29_515,
        "a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845",
        "bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9",
    ),
    _File(
        "t10k-images-idx3-ubyte",
        (10_000, 28, 28),
        4_422_102,
        "346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073",
        "5b4141f0afbad91edebe8549f8fcffe087ea10ca49f1dbef5c9a5cd8815ce37b",
    ),
    _File(
        "t10k-labels-idx1-ubyte",
        (10_000,),
        5_148,
        "67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5",
        "0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c34",
    ),
)


def downloads(name: str, location: Location) -> list[Download]:
    if "path" in location.paths:
        return []
    return [
        Download(
            f"{file.name}.gz", tuple(f"{base}/{file.name}.gz" for base in _BASES), file.packed_size, file.packed_sha256
        )
        for file in _FILES
    ]


def content(name: str, location: Location) -> Content:
    published = [file.sha256 for file in _FILES]
    if "path" not in location.paths:
        return Content(digest_value(published))
    digests = []
    for file, path in zip(_FILES, _find(name, location), strict=True):
        digest = file_digest(path, location.cache)
        if digest == file.packed_sha256:
            digest = file.sha256
        elif _is_packed(path):
            digest = file_digest(path, location.cache, "gunzip")
        if digest != file.sha256 and _shape(path, _bytes(path, 16), file)[0] >= file.shape[0]:
            raise mismatch(name, path)
        digests.append(digest)
    return Content(digest_value(digests), partial=digests != published)


def read(name: str, location: Location) -> Dataset:
    paths = _find(name, location)

    def split(role: Role, first: int) -> Split:
        images, labels = (_read_idx(paths[number], _FILES[number]) for number in (first, first + 1))
        check_labels(paths[first + 1], labels, len(images), len(CLASSES))
        return array_split(role, images[..., None], labels)

    return Dataset(CLASSES, {"train": split("train", 0), "test": split("test", 2)})


def _find(name: str, location: Location) -> list[Path]:
    given = user_path(name, location)
    if given is None:
        return [location.downloads / f"{file.name}.gz" for file in _FILES]
    root = unpack(given, location.cache)
    paths = []
    for file in _FILES:
        path = first_existing(root, (f"{folder}/{file.name}{suffix}" for folder in _FOLDERS for suffix in (".gz", "")))
        if path is None:
            raise not_found(name, "path", given, f"{file.name} (or {file.name}.gz)")
        paths.append(path)
    return paths


def _is_packed(path: Path) -> bool:
    # Browsers unpack these files on the way and keep the name.
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def _bytes(path: Path, count: int = -1) -> bytes:
    try:
        with gzip.open(path) if _is_packed(path) else path.open("rb") as file:
            return file.read(count)
    except (OSError, EOFError, zlib.error) as error:
        raise DamagedError(path, f"it cannot be read ({error})") from error


def _shape(path: Path, data: bytes, file: _File) -> tuple[int, ...]:
    rank = len(file.shape)
    if len(data) >= 4 + 4 * rank:
        magic, *shape = struct.unpack_from(f">{1 + rank}I", data)
        if magic == 0x800 + rank and tuple(shape[1:]) == file.shape[1:]:
            return tuple(shape)
    raise DamagedError(path, "it does not have the IDX header of that Fashion-MNIST file")


def _read_idx(path: Path, file: _File) -> np.ndarray:
    data = _bytes(path)
    shape = _shape(path, data, file)
    values = np.frombuffer(data, np.uint8, offset=4 + 4 * len(shape))
    if values.size != math.prod(shape):
        raise DamagedError(path, f"its header promises {math.prod(shape):,} bytes, but it holds {values.size:,}")
    return values.reshape(shape)
