"""Processes that make batches ahead of the trainer, for as long as their owner lives.

A DataLoader with persistent workers serves one pass at a time, and takes five seconds a worker to end.
"""

import gc
import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from itertools import islice
from typing import Any

import torch
from torch import Tensor

from noisylab.errors import NoisylabError

AHEAD = 2
"""Batches for each worker."""
_make: Callable[[Any], Tensor]
"""In a worker, what it does."""


def _end_with_parent() -> None:
    """A worker that outlived a killed job would hold that job's lock."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _start(make: Callable[[Any], Tensor]) -> None:
    global _make
    _make = make
    gc.freeze()  # Collecting would write to every page that is shared with the parent.
    torch.set_num_threads(1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _work(order: Any) -> Tensor:
    return _make(order)


def _pinned(batch: Future[Tensor]) -> Tensor:
    return batch.result().pin_memory()


class Workers:
    """They start with the first order. `make` goes to them once, and should build its batch in shared memory."""

    def __init__(self, make: Callable[[Any], Tensor], count: int, *, pin: bool) -> None:
        self._pool = ProcessPoolExecutor(count, initializer=_start, initargs=(make,))
        self._pinner, self._depth = ThreadPoolExecutor(2) if pin else None, AHEAD * count

    def _submit(self, order: Any) -> Future[Tensor]:
        batch = self._pool.submit(_work, order)
        return batch if self._pinner is None else self._pinner.submit(_pinned, batch)

    def map(self, orders: Iterable[Any]) -> Iterator[Tensor]:
        submitted = map(self._submit, orders)
        try:
            waiting = deque(islice(submitted, self._depth))
            while waiting:
                waiting.extend(islice(submitted, 1))
                yield waiting.popleft().result()
        except BrokenExecutor:
            raise NoisylabError(
                "a process that decodes images was killed. Memory may have run out: lower `workers`, or request"
                " more memory."
            ) from None
