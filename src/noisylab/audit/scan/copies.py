"""The duplicates and the scenes among a user's files."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from noisylab.audit.scan.scanner import Scanner


class Copies(NamedTuple):
    """Two numbers for each path, from 0 up. They follow the files' digests, so renaming a file changes neither."""

    groups: np.ndarray
    """Duplicates, which are one picture, share this number."""
    scenes: np.ndarray
    """Shots of one scene or object share this number, and so do duplicates. A scene is no reason to remove a file."""


def find_copies(scanner: Scanner, digests: Mapping[str, str], labels: Mapping[str, str], mirror: bool) -> Copies:
    """For the scanned paths of `digests`, in their order. Without `mirror`, a mirrored or turned picture is another."""
    groups = scanner.groups(digests, labels, mirror)
    return Copies(groups, groups)


def verified_originals(
    scanner: Scanner, digests: Mapping[str, str], groups: np.ndarray, damaged: np.ndarray
) -> np.ndarray:
    """For each path, the row of the file that it duplicates, or its own row. An original is sound where it can be."""
    return scanner.originals(digests, groups, damaged)
