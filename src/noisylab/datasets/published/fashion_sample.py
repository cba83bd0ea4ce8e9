"""4,000 training and 2,000 test images of Fashion-MNIST, shipped in the package. `sample/` has the licence."""

import hashlib
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from noisylab.datasets.arrays import array_split
from noisylab.datasets.published.fashion_mnist import CLASSES
from noisylab.datasets.source import Content, Dataset, Download, Location, Role, Split
from noisylab.errors import DamagedError

FILE = Path(__file__).parent / "sample" / "fashion_sample.npz"
DIGEST = "9f5a38568c09c2678797aab0c3ad9bf9ba9a20788e7ddd988870d07770a6720f"


def downloads(name: str, location: Location) -> list[Download]:
    return []


def content(name: str, location: Location) -> Content:
    return Content(DIGEST)


def read(name: str, location: Location) -> Dataset:
    try:
        with np.load(FILE, allow_pickle=False) as packed:
            arrays = dict(packed)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise DamagedError(FILE, f"{error}. Install noisylab again.") from error
    if digest_arrays(arrays) != DIGEST:
        raise DamagedError(FILE, "it is not the sample that was shipped. Install noisylab again.")

    def split(role: Role) -> Split:
        return array_split(role, *(arrays[f"{role}_{part}"] for part in ("images", "labels", "numbers")))

    return Dataset(CLASSES, {"train": split("train"), "test": split("test")})


def digest_arrays(arrays: Mapping[str, np.ndarray]) -> str:
    """A digest that does not depend on the compressor."""
    return hashlib.sha256(b"".join(arrays[name].tobytes() for name in sorted(arrays))).hexdigest()
