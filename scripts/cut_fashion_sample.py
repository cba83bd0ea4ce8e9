"""Cut the sample that the package ships from a full copy of Fashion-MNIST.

    python scripts/cut_fashion_sample.py FASHION_MNIST_FOLDER OUT.npz

Debian's package dataset-fashion-mnist holds such a copy. The script prints the digest that
noisylab/datasets/published/fashion_sample.py must carry.
"""

import hashlib
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from noisylab.datasets.published import fashion_mnist
from noisylab.datasets.published.fashion_sample import digest_arrays
from noisylab.datasets.source import Location

PER_CLASS = {"train": 400, "test": 200}


def choose(labels: np.ndarray, per_class: int, seed: str) -> np.ndarray:
    """Sample numbers in rounds of one image from each class, so that every leading part is balanced too.

    Hashes give the order, because NumPy's generators may change between releases.
    """

    def shuffled(numbers: np.ndarray, purpose: str) -> list[int]:
        return sorted(numbers.tolist(), key=lambda n: hashlib.sha256(f"{seed} {purpose} {n}".encode()).digest())

    by_class = [shuffled(np.flatnonzero(labels == label), "choice")[:per_class] for label in np.unique(labels)]
    return np.array([number for row in np.transpose(by_class) for number in shuffled(row, "order")])


def cut(folder: Path) -> dict[str, np.ndarray]:
    with tempfile.TemporaryDirectory() as scratch:
        location = Location({"path": folder}, Path(scratch), Path(scratch))
        if fashion_mnist.content("fashion_mnist", location).partial:
            sys.exit(f"{folder} holds only a part of Fashion-MNIST")
        dataset = fashion_mnist.read("fashion_mnist", location)
    arrays = {}
    for name, per_class in PER_CLASS.items():
        split = dataset.splits[name]
        numbers = choose(split.labels, per_class, seed=name)
        arrays[f"{name}_images"] = np.stack([split.image(number) for number in numbers])
        arrays[f"{name}_labels"] = split.labels[numbers].astype(np.uint8)
        arrays[f"{name}_numbers"] = numbers.astype("<u2")
    return arrays


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    sample: dict[str, Any] = cut(Path(sys.argv[1]))
    np.savez_compressed(sys.argv[2], **sample)
    print(digest_arrays(sample))
