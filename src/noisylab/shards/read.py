"""Reading shards through their index. Whatever is read is checked first, so damage never gives a shorter dataset."""

import io
import json
import tarfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from noisylab.errors import DamagedError
from noisylab.shards.layout import index_name, shard_name
from noisylab.shards.manifest import Manifest


class ShardedSplit:
    """One split of an artefact. `rows` are positions in its index."""

    def __init__(self, folder: Path, split: str = "train") -> None:
        self.manifest, self.split = Manifest(folder), split
        self.index = np.load(io.BytesIO(self.manifest.read(index_name(split))), allow_pickle=False)
        self.samples = np.ascontiguousarray(self.index["sample"])
        self._paths = {int(n): self.manifest.sized(shard_name(split, n)) for n in np.unique(self.index["shard"])}

    def __len__(self) -> int:
        return len(self.index)

    @property
    def labels(self) -> np.ndarray:
        return self.index["label"].astype(np.int64)

    @property
    def shape(self) -> tuple[int, int, int] | None:
        """(H, W, C) of images that are stored raw; None for large ones."""
        shape = self.manifest.facts["shape"]
        return None if shape is None else tuple(shape)

    def array(self) -> np.ndarray:
        """All raw images, uint8 of shape (N, H, W, C)."""
        assert self.shape is not None
        images = np.empty((len(self), int(np.prod(self.shape))), np.uint8)
        for shard, path in self._paths.items():
            rows = np.flatnonzero(self.index["shard"] == shard)
            content = np.frombuffer(self.manifest.read(path.name), np.uint8)
            starts = self.index["offset"][rows] + self.index["size"][rows] - images.shape[1]
            images[rows] = np.lib.stride_tricks.sliding_window_view(content, images.shape[1])[starts]
        return images.reshape(-1, *self.shape)

    def image(self, row: int) -> Image.Image:
        _, _, shard, offset, size, crc = self.index[row].tolist()
        try:
            with self._paths[shard].open("rb", buffering=0) as file:
                file.seek(offset)
                content = file.read(size)
        except OSError as error:
            raise DamagedError(self._paths[shard], error.strerror or str(error)) from error
        if zlib.crc32(content) != crc:
            raise DamagedError(self._paths[shard], f"sample {self.samples[row]} does not match its checksum")
        return Image.open(io.BytesIO(content), formats=("JPEG", "PNG", "PPM"))

    def pixels(self, row: int) -> np.ndarray:
        return np.atleast_3d(np.asarray(self.image(row)))

    def notes(self, row: int) -> dict[str, Any]:
        """The sample's `.json` member, which follows its image and its label."""
        _, _, shard, offset, _, _ = self.index[row].tolist()
        with self._paths[shard].open("rb") as file:
            file.seek(offset - tarfile.BLOCKSIZE)
            with tarfile.open(fileobj=file, mode="r|") as members:
                for _, member in zip(range(3), members, strict=False):
                    if member.name.endswith(".json") and (content := members.extractfile(member)):
                        return dict(json.load(content))
        return {}


@dataclass(frozen=True)
class Images:
    """The chosen `rows` of a split, with its corrupted images, if any, laid over the clean ones."""

    clean: ShardedSplit
    corrupted: ShardedSplit | None
    rows: np.ndarray

    def __call__(self, position: int) -> Image.Image:
        row = self.rows[position]
        if self.corrupted is not None:
            sample = self.clean.samples[row]
            other = int(np.searchsorted(self.corrupted.samples, sample))
            if other < len(self.corrupted) and self.corrupted.samples[other] == sample:
                return self.corrupted.image(other)
        return self.clean.image(row)
