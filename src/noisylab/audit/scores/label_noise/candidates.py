"""Each row's likeliest classes and its votes. Only these are kept, so memory does not grow with rows × classes."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import logsumexp

from noisylab.audit.scores.label_noise.stacking import in_parts

CANDIDATES = 16
SOFTEST = 0.7
"""The lowest factor by which the logits are ever scaled."""
MOST_VOTES = 20
"""More votes for one image are scaled down to about this many, in the same proportions."""


class Votes(NamedTuple):
    """One entry for each vote, ordered by row. A row without annotators has one vote, for its label."""

    row: np.ndarray
    label: np.ndarray
    repeat: np.ndarray
    """How many of the row's earlier votes are for the same class."""
    place: np.ndarray
    """How many earlier votes the row has."""


class Candidates(NamedTuple):
    """(K, N) arrays for N rows. The first candidate is the given label.

    With more than CANDIDATES classes, the last candidate stands for all the others, and has the class number C.
    """

    classes: np.ndarray
    logits: np.ndarray
    log_others: np.ndarray
    """(N,) the logarithm of how many classes the last candidate stands for."""
    tally: sparse.csr_array
    """(N, C) the number of votes for each class."""
    votes: Votes

    @property
    def given(self) -> np.ndarray:
        return self.classes[0]

    @property
    def has_votes(self) -> bool:
        return len(self.votes.row) > len(self.given)

    def take(self, rows: np.ndarray) -> "Candidates":
        tally = self.tally[rows]
        return Candidates(self.classes[:, rows], self.logits[:, rows], self.log_others[rows], tally, _listed(tally))


def tally_votes(labels: np.ndarray, votes: Sequence[Sequence[int]] | None) -> sparse.csr_array:
    """(rows, classes) counts. A label that none of its row's votes names counts as one more vote."""
    rows, cast = np.zeros(0, int), np.zeros(0, int)
    if votes is not None:
        rows = np.repeat(np.arange(len(labels)), [len(row) for row in votes])
        cast = np.fromiter(chain.from_iterable(votes), int, len(rows))
    unnamed = np.setdiff1d(np.arange(len(labels)), rows[cast == labels[rows]])
    rows, cast = np.r_[rows, unnamed], np.r_[cast, labels[unnamed]]
    tally = sparse.csr_array((np.ones(len(rows), np.float32), (rows, cast)))
    tally.data = np.ceil(tally.data / np.repeat((tally.sum(1) / MOST_VOTES).clip(1), np.diff(tally.indptr)))
    return tally


def find_candidates(rate: Callable[[np.ndarray], np.ndarray], given: np.ndarray, tally: sparse.csr_array) -> Candidates:
    """`rate` takes row numbers, and gives their (rows, C) logits."""
    total, count = tally.shape
    named = min(CANDIDATES, count)
    classes = np.full((named + (count > named), total), count, np.int32)
    logits, log_others = np.empty(classes.shape, np.float32), np.zeros(total, np.float32)
    for rows in in_parts(total, count):
        values = rate(rows)
        rank = -values - 1e4 * tally[rows].toarray()  # A class with a vote is a candidate, whatever the image shows.
        rank[np.arange(len(rows)), given[rows]] = np.inf
        best = np.c_[given[rows], np.argpartition(rank, named - 2, axis=1)[:, : named - 1]]
        classes[:named, rows], logits[:named, rows] = best.T, np.take_along_axis(values, best, 1).T
        if count > named:
            np.put_along_axis(values, best, -1e4, 1)
            together = logsumexp(values, axis=1)
            # Their summed odds are then exact as they are and at the softest. When sharpened, they hardly matter.
            logits[-1, rows] = (together - logsumexp(SOFTEST * values, axis=1)) / (1 - SOFTEST)
            log_others[rows] = together - logits[-1, rows]
    return Candidates(classes, logits, log_others, tally, _listed(tally))


def _listed(tally: sparse.csr_array) -> Votes:
    counts = tally.data.astype(int)
    row = np.repeat(np.repeat(np.arange(tally.shape[0]), np.diff(tally.indptr)), counts)
    repeat = np.arange(len(row)) - np.repeat(counts.cumsum() - counts, counts)
    place = np.arange(len(row)) - np.searchsorted(row, row)
    return Votes(row, np.repeat(tally.indices, counts), repeat.astype(np.float32), place.astype(np.float32))
