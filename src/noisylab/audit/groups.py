"""Which scanned photos are copies of each other."""

from collections.abc import Sequence

import numpy as np

from noisylab.audit.scan import Scanner
from noisylab.audit.scores.duplicates import SIDE, group_duplicates


def find_groups(scanner: Scanner, digests: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """For each digest, a number that exact duplicates share, and one that near duplicates share too.

    The numbers follow the digests, so that they do not depend on what the files are called.
    """
    distinct = sorted(set(digests))
    numbers = {digest: number for number, digest in enumerate(distinct)}
    exact = np.array([numbers[digest] for digest in digests])
    return exact, group_duplicates(scanner.miniatures(distinct).reshape(-1, SIDE, SIDE, 3))[exact]
