"""Splits of datasets that are held as one file for each image."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from noisylab.datasets.digests import file_digests
from noisylab.datasets.images import decode
from noisylab.datasets.source import Role, Split
from noisylab.errors import NoisylabError
from noisylab.files import digest_value


@dataclass(frozen=True)
class ImageFiles:
    """Labelled files, not yet opened. `names` are relative to `root` and serve as origins."""

    role: Role
    root: Path
    names: Sequence[str]
    labels: Sequence[int]

    def __len__(self) -> int:
        return len(self.names)

    def split(self) -> Split:
        return Split(
            self.role, np.array(self.labels, np.int64), self.names, lambda i: decode(self.root / self.names[i])
        )

    def digest(self, cache: Path) -> str:
        """Of the names, labels and bytes, in order. A file that cannot be read counts as such."""
        digests = file_digests(self.root, self.names, cache)
        if not any(digests):
            example = f", such as {self.root / self.names[0]}" if self.names else f" in {self.root}"
            raise NoisylabError(f"none of the {self.role} images can be found{example}")
        hasher = hashlib.sha256()
        for name, label, digest in zip(self.names, self.labels, digests, strict=True):
            hasher.update(os.fsencode(f"{name}\0{label}\0{digest}\0"))
        return hasher.hexdigest()


def digest_splits(classes: Sequence[str], splits: Mapping[str, ImageFiles], cache: Path) -> str:
    return digest_value([list(classes), {name: files.digest(cache) for name, files in splits.items()}])
