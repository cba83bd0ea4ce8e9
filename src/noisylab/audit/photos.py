"""A user's labelled photos as `audit` and `train` both see them: listed, decided on, scanned and grouped."""

import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence, Sized
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from noisylab.audit.decisions import Decision, read_decisions
from noisylab.audit.reporter import Reporter
from noisylab.audit.scan import Scanner
from noisylab.audit.scores.duplicates import SIDE, group_duplicates
from noisylab.audit.scores.embedding import Embedding, spread_sample
from noisylab.datasets.folder import list_images, unused_folders
from noisylab.errors import NoisylabError, some

DROPPED = "you decided to drop it"
_CHUNK = 4096


@dataclass(frozen=True)
class Labelled:
    """Files that have a label. They may yet turn out to be unreadable."""

    labels: dict[str, str]
    """By path, in the order of the paths."""
    classes: list[str]
    """With those that have a folder but no image."""
    decisions: dict[str, Decision]
    rejected: list[tuple[str, str]]


@contextmanager
def holding(out: Path, writes: Collection[str], inputs: Iterable[Path | None]) -> Iterator[None]:
    """Make the folder `out` and be its only writer. None of the files that it `writes` may be one of the `inputs`."""
    targets = {(out / name).resolve() for name in writes}
    for path in inputs:
        if path is not None and path.resolve() in targets:
            raise NoisylabError(f"{path} would be overwritten. Copy it under another name, or choose another --out.")
    lock = FileLock(out / ".lock", timeout=0)
    try:
        out.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise NoisylabError(f"another noisylab command is writing to {out}. Wait, or choose another --out.") from None
    except OSError as error:
        raise NoisylabError(f"cannot use {out} as the output folder: {error.strerror}") from error
    try:
        yield
    finally:
        lock.release()


def list_labelled(
    root: Path,
    labels: Path | None,
    decisions: Path | None,
    out: Path,
    reporter: Reporter,
    leave_out: Collection[str] = (),
) -> Labelled:
    listing = list_images(root, labels, leave_out=leave_out)
    for warning in listing.warnings:
        reporter.warn(warning)
    # The results of an earlier run may lie among the class folders.
    own = out.resolve().relative_to(root.resolve()).as_posix() if out.resolve().is_relative_to(root.resolve()) else ""
    rejected = [(path, reason) for path, reason in listing.rejected if not (own and path.startswith(f"{own}/"))]
    folders = [] if labels else unused_folders(root, [own, *leave_out, *listing.paths])
    empty = {unicodedata.normalize("NFC", name) for name in folders}
    classes = [*listing.classes, *sorted(name for name in empty - set(listing.classes) if name.isprintable())]
    given = dict(zip(listing.paths, listing.labels, strict=True))
    decided = read_decisions(decisions, root, classes) if decisions else {}
    if strangers := sorted(decided.keys() - given.keys()):
        if len(strangers) == len(decided) and any(decision.action != "drop" for decision in decided.values()):
            raise NoisylabError(f"{decisions} decides on none of the labelled images in {root}: {some(strangers)}.")
        reporter.warn(f"Decisions on files that are not among the labelled images are ignored: {some(strangers)}.")
    decided = {path: decision for path, decision in decided.items() if path in given}
    for path, decision in decided.items():
        if decision.action == "drop":
            del given[path]
            rejected.append((path, DROPPED))
        elif decision.action == "relabel":
            given[path] = decision.label
    return Labelled(given, classes, decided, rejected)


def require_some(root: Path, usable: Sized, rejected: Sequence[tuple[str, str]]) -> None:
    if not usable:
        path, reason = rejected[-1]
        raise NoisylabError(f"no image in {root} can be used. For example, {path!r}: {reason}.")


def find_groups(scanner: Scanner, digests: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """For each digest, a number that exact duplicates share, and one that near duplicates share too.

    The numbers follow the digests, so that they do not depend on what the files are called.
    """
    distinct = sorted(set(digests))
    numbers = {digest: number for number, digest in enumerate(distinct)}
    exact = np.array([numbers[digest] for digest in digests])
    return exact, group_duplicates(scanner.miniatures(distinct).reshape(-1, SIDE, SIDE, 3))[exact]


def fit_embedding(scanner: Scanner, digests: Sequence[str]) -> Embedding:
    return Embedding.fit(scanner.features([digests[row] for row in spread_sample(len(digests))]), scanner.widths())


def embed(scanner: Scanner, embedding: Embedding, digests: Sequence[str]) -> np.ndarray:
    """(N, D) vectors. The features, which are much longer, are never all in memory."""
    vectors = np.empty((len(digests), embedding.axes.shape[1]), np.float32)
    for start in range(0, len(digests), _CHUNK):
        vectors[start : start + _CHUNK] = embedding(scanner.features(digests[start : start + _CHUNK]))
    return vectors
