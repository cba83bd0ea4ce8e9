"""Splits of datasets that are held as one array."""

from pathlib import Path

import numpy as np

from noisylab.datasets.source import Role, Split
from noisylab.errors import DamagedError


def array_split(role: Role, images: np.ndarray, labels: np.ndarray, numbers: np.ndarray | None = None) -> Split:
    """`images` is (N, H, W, C). An origin is the sample's number in the official files, whatever the copy's form."""
    origins = [f"{role}/{number:05d}" for number in (range(len(labels)) if numbers is None else numbers.tolist())]
    return Split(role, labels.astype(np.int64), origins, lambda index: images[index].copy(), from_files=False)


def check_labels(path: Path, labels: np.ndarray, image_count: int, class_count: int) -> None:
    if labels.shape != (image_count,):
        raise DamagedError(path, f"it has {labels.size:,} labels for {image_count:,} images")
    if not image_count:
        raise DamagedError(path, "it holds no samples")
    if labels.dtype.kind not in "iu" or labels.min() < 0 or labels.max() >= class_count:
        raise DamagedError(path, f"its labels are not all class numbers from 0 to {class_count - 1}")
