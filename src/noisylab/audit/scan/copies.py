"""The duplicates and the scenes among a user's files. The verdict on each pair of files is cached."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee

from noisylab.audit.scan.cache_keys import versioned
from noisylab.audit.scan.scanner import Scanner
from noisylab.audit.scores.alignment import may_match, place
from noisylab.audit.scores.duplicates import assign_originals, find_matches, parts
from noisylab.audit.scores.scenes import group_scenes, scene_links
from noisylab.audit.scores.verification import Picture, Verdict, compare
from noisylab.features.file_batches import in_batches
from noisylab.features.pixels import working_image
from noisylab.utils.progress import Reporter

_DECODED = 64
"""So many pictures are kept in memory."""


class Copies(NamedTuple):
    """Two numbers for each path, from 0 up. They follow the files' digests, so renaming a file changes neither."""

    groups: np.ndarray
    """An original shares this number with the files that were verified against it."""
    scenes: np.ndarray
    """Shots of one scene or object share this number, and so do duplicates. A scene is no reason to remove a file."""


def find_copies(scanner: Scanner, digests: Mapping[str, str], labels: Mapping[str, str], mirror: bool) -> Copies:
    """For the scanned paths of `digests`, in their order. Without `mirror`, a mirrored or turned picture is another."""
    files = _Files(scanner, digests, mirror)
    classes = np.unique(np.array([labels[path] for path in digests], object), return_inverse=True)[1]
    own_class = np.full(len(files.digests), len(classes))
    np.minimum.at(own_class, files.rows, classes)

    def verify(pairs: np.ndarray) -> np.ndarray:
        verdicts, one_label = files.verdicts(pairs), own_class[pairs[:, 0]] == own_class[pairs[:, 1]]
        return (verdicts == Verdict.SAME) | ((verdicts == Verdict.SAME_UNDER_ONE_LABEL) & one_label)

    with scanner.reporter.bar("Looking for duplicates", 1) as update:
        vectors = scanner.embed(scanner.fit_embedding(files.digests), files.digests)
        matches = find_matches(vectors, files.miniatures, verify, mirror)
        groups = np.unique(assign_originals(matches.families, files.largest_first(), verify), return_inverse=True)[1]
        pairs, strengths = scene_links(matches, vectors)
        scenes = group_scenes(groups[files.rows], classes, groups[pairs], strengths)
        update(1)
    return Copies(groups[files.rows], scenes)


def verified_originals(
    scanner: Scanner, digests: Mapping[str, str], groups: np.ndarray, damaged: np.ndarray
) -> np.ndarray:
    """For each path, the row of the file that it duplicates, or its own row.

    The original is the largest file that is not `damaged`. That need not be the file around which `find_copies` made
    the group, so the others are verified against it.
    """
    files = _Files(scanner, digests, mirror=True)
    order = files.largest_first()
    order = order[np.argsort(damaged[files.first[order]], kind="stable")]
    originals = assign_originals(groups[files.first], order, lambda pairs: files.verdicts(pairs) != Verdict.DIFFERENT)
    return scanner.originals(digests, files.rows)[files.first[originals]][files.rows]


class _Files:
    """The distinct files among some paths, numbered in the order of their digests."""

    def __init__(self, scanner: Scanner, digests: Mapping[str, str], mirror: bool) -> None:
        self.scanner, self.mirror, paths = scanner, mirror, list(digests)
        distinct, self.first, self.rows = np.unique(np.array(list(digests.values()), object), True, True)
        self.digests: list[str] = distinct.tolist()
        self._paths = [paths[row] for row in self.first]
        self._kind = versioned(f"same picture/1/{scanner.side}", compare.__module__)

    def largest_first(self) -> np.ndarray:
        return np.argsort([-self.scanner.file_sizes[path] for path in self._paths], kind="stable")

    def miniatures(self, rows: np.ndarray) -> np.ndarray:
        return self.scanner.miniatures([self.digests[row] for row in rows])

    def verdicts(self, pairs: np.ndarray) -> np.ndarray:
        """A `Verdict` for each of (P, 2) pairs. A file that has changed or gone is no duplicate this time."""
        verdicts, pairs, scanner = np.zeros(len(pairs), np.uint8), np.sort(pairs), self.scanner
        pending: dict[int, tuple[str, np.void]] = {}
        for some in parts(self._in_reading_order(pairs)) if len(pairs) else ():
            fits, placements = place(self.miniatures(pairs[some, 0]), self.miniatures(pairs[some, 1]), self.mirror)
            close = may_match(fits)
            for at, placement in zip(some[close], placements[close], strict=True):
                name = " ".join(
                    [*(scanner.reader.entry(self.digests[row]) for row in pairs[at]), str(placement["turn"])]
                )
                if stored := scanner.cache.get(self._kind, name):
                    verdicts[at] = stored[0]
                else:
                    pending[at] = name, placement
        picture = lru_cache(_DECODED)(self._picture)

        def check(at: int) -> Verdict:
            return compare(picture(pairs[at, 0]), picture(pairs[at, 1]), pending[at][1])

        for batch in in_batches(check, list(pending), 256, {}, Reporter(quiet=True), ""):
            scanner.cache.put((self._kind, pending[at][0], bytes([verdict])) for at, verdict in batch.items())
            verdicts[list(batch)] = list(batch.values())
        return verdicts

    def _in_reading_order(self, pairs: np.ndarray) -> np.ndarray:
        """The positions of the pairs, such that those with a file in common are near each other."""
        graph = sparse.csr_matrix((np.ones(len(pairs)), tuple(pairs.T)), shape=(len(self.digests),) * 2)
        places = np.argsort(reverse_cuthill_mckee(graph))[pairs]
        return np.argsort(places.max(1), kind="stable")

    def _picture(self, row: int) -> Picture:
        reader = self.scanner.reader
        data = reader.read(self._paths[row], self.digests[row])
        return Picture.of(data, working_image(data, reader.side, reader.value_range))
