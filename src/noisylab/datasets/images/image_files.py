"""Datasets that are held as one file for each image."""

import hashlib
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import numpy as np

from noisylab.datasets.fetch.digests import file_digests
from noisylab.datasets.images.decoder import decode_strictly
from noisylab.datasets.source import Content, Dataset, Role, Split
from noisylab.errors import NoisylabError
from noisylab.utils.files import digest_value


@dataclass(frozen=True)
class ImageFiles:
    """The labelled files of one split, not yet opened."""

    role: Role
    root: Path
    names: Sequence[str]
    """Relative to `root`."""
    labels: Sequence[int]
    origins: Sequence[str] = ()
    """The names in the original layout, where a copy may differ from it."""
    full_size: int = 0
    """How many files a complete copy has."""
    decode: Callable[[Path], np.ndarray] = decode_strictly
    """A published dataset keeps the images that it had, and with them its key."""

    def content(self, cache: Path) -> Content:
        """Covers the origin, label and bytes of each file that is there."""
        hasher, count = hashlib.sha256(), 0
        digests = file_digests(self.root, self.names, cache)
        for origin, label, digest in zip(self.origins or self.names, self.labels, digests, strict=True):
            if digest:
                hasher.update(f"{origin}\0{label}\0{digest}\0".encode(errors="surrogateescape"))
                count += 1
        if not count:
            raise self._none_found()
        return Content(hasher.hexdigest(), partial=count < self.full_size)

    def split(self) -> tuple[Split, list[tuple[str, str]]]:
        """The files that are there, and (origin, reason) of the others."""
        prefix = f"{self.root}{os.sep}"
        found = [os.path.isfile(prefix + name) for name in self.names]  # noqa: PTH113
        if not any(found):
            raise self._none_found()
        origins = self.origins or self.names
        names, labels = list(compress(self.names, found)), np.array(self.labels, np.int64)[found]
        split = Split(
            self.role,
            labels,
            list(compress(origins, found)),
            lambda i: self.decode(self.root / names[i]),
            from_files=True,
        )
        return split, [(origin, "the file does not exist") for origin, ok in zip(origins, found, strict=True) if not ok]

    def _none_found(self) -> NoisylabError:
        example = f", such as {self.root / self.names[0]}" if self.names else f" in {self.root}"
        return NoisylabError(f"cannot find any of the {self.role} images{example}")


def join_contents(classes: Sequence[str], parts: Mapping[str, Content]) -> Content:
    digests = {name: part.digest for name, part in parts.items()}
    return Content(digest_value([list(classes), digests]), partial=any(part.partial for part in parts.values()))


def files_content(classes: Sequence[str], splits: Mapping[str, ImageFiles], cache: Path) -> Content:
    return join_contents(classes, {name: files.content(cache) for name, files in splits.items()})


def files_dataset(
    classes: Sequence[str],
    splits: Mapping[str, ImageFiles],
    rejected: Sequence[tuple[str, str]] = (),
    warnings: Sequence[str] = (),
) -> Dataset:
    opened = {name: files.split() for name, files in splits.items()}
    missing = [entry for _, entries in opened.values() for entry in entries]
    return Dataset(classes, {name: split for name, (split, _) in opened.items()}, [*rejected, *missing], warnings)
