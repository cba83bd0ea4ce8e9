"""Features that have been computed so far, by the digest of each image's pixels.

It lets a job resume, and spares the images that two noises corrupt alike. Each part is a file of its own, written
once, so jobs on several nodes can share a journal with no lock.
"""

import hashlib
import uuid
from collections.abc import Sequence
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from noisylab.utils.files import replacing
from noisylab.utils.permissions import private_folder

DIGEST_BYTES = 16


def digest_pixels(pixels: np.ndarray) -> bytes:
    return hashlib.blake2b(repr(pixels.shape).encode() + pixels.tobytes(), digest_size=DIGEST_BYTES).digest()


class Journal:
    def __init__(self, folder: Path) -> None:
        private_folder(folder)  # Features tell much about the images, which may be private.
        self._folder, self._read = folder, set[Path]()
        self.rows: dict[bytes, np.ndarray] = {}
        self.written = 0
        """How many parts this process has added."""

    def refresh(self) -> None:
        """Take in what other jobs have added. A part that fails its checksum is passed over."""
        for path in sorted(set(self._folder.glob("*.npz")) - self._read):
            self._read.add(path)
            try:
                with np.load(path, allow_pickle=False) as part:
                    self.rows.update(zip(map(bytes, part["digests"]), part["features"], strict=True))
            except (BadZipFile, EOFError, KeyError, OSError, ValueError):
                path.unlink(missing_ok=True)

    def add(self, digests: Sequence[bytes], features: np.ndarray) -> None:
        path = self._folder / f"{uuid.uuid4().hex[:16]}.npz"
        with replacing(path) as scratch, scratch.open("wb") as file:
            np.savez(
                file, digests=np.frombuffer(b"".join(digests), np.uint8).reshape(-1, DIGEST_BYTES), features=features
            )
        self._read.add(path)
        self.written += 1
        self.rows.update(zip(digests, features, strict=True))
