"""Work on many files in threads, so that an unreadable one gives a reason and not an error."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

from noisylab.datasets.source import UnreadableImage
from noisylab.utils.progress import Reporter

Name = TypeVar("Name")
Result = TypeVar("Result")


def threads() -> int:
    """As many as PyTorch uses, so that OMP_NUM_THREADS limits both."""
    return max(1, min(torch.get_num_threads(), os.cpu_count() or 1, 8))


def in_batches(
    work: Callable[[Name], Result],
    names: Sequence[Name],
    size: int,
    failed: dict[Name, str],
    reporter: Reporter,
    title: str,
) -> Iterator[dict[Name, Result]]:
    """The results by name, in order, from threads that keep a batch ahead. `failed` gets the reasons for the rest."""

    def attempt(name: Name) -> Result | None:
        try:
            return work(name)
        except (UnreadableImage, MemoryError) as error:
            failed[name] = getattr(error, "reason", "there is not enough memory to decode it")
            return None

    pool = ThreadPoolExecutor(threads())
    try:
        with reporter.bar(title, len(names)) as update:
            ahead = pool.map(attempt, names[:size])
            for start in range(0, len(names), size):
                end = min(start + size, len(names))
                results, ahead = ahead, pool.map(attempt, names[end : end + size])
                if batch := {name: one for name, one in zip(names[start:end], results, strict=True) if one is not None}:
                    yield batch
                update(end)
    finally:
        pool.shutdown(cancel_futures=True)
