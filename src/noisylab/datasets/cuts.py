"""Parts of a dataset: a long tail of classes, and classes that are set aside as outliers."""

from dataclasses import dataclass

import numpy as np

from noisylab.errors import NoisylabError
from noisylab.utils.streams import Fixed, fixed_generator


@dataclass(frozen=True)
class Cut:
    imbalance: float = 1.0
    set_aside: int = 0
    """How many of the last classes leave the dataset."""
    outliers: bool = False
    """Whether the cut holds those classes in place of the others."""

    def classes(self, count: int) -> range:
        if count - self.set_aside < 2:
            raise NoisylabError(f"`outliers: {self.set_aside}` leaves fewer than two of the {count} classes")
        return range(count - self.set_aside, count) if self.outliers else range(count - self.set_aside)

    def numbers(self, labels: np.ndarray, count: int, *, training: bool) -> np.ndarray:
        """The samples that stay, in ascending order."""
        classes = self.classes(count)
        numbers = np.flatnonzero((labels >= classes.start) & (labels < classes.stop))
        if training and self.imbalance > 1:
            return numbers[long_tail(labels[numbers], self.imbalance)]
        return numbers


def long_tail(labels: np.ndarray, imbalance: float) -> np.ndarray:
    """Class sizes that fall exponentially (Cui et al., CVPR 2019), from the largest class to 1 / `imbalance` of it.

    Classes of one size rank by number. A steeper tail is a subset of a flatter one, and no class is emptied.
    """
    counts, order = np.bincount(labels), fixed_generator(Fixed.LONG_TAIL).permutation(len(labels))
    ranked = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    # The small term keeps a size that is a whole number from being rounded down.
    sizes = (counts.max() * imbalance ** -np.linspace(0, 1, len(ranked)) + 1e-9).astype(int).clip(1)
    members = np.split(order[np.argsort(labels[order], kind="stable")], counts.cumsum())
    return np.sort(np.concatenate([members[label][:size] for label, size in zip(ranked, sizes, strict=True)]))
