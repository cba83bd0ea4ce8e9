"""Tuning a job's own process. Nothing here imports torch."""

import atexit
import ctypes
import gc
import os
from contextlib import suppress
from pathlib import Path

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
RETAINED_BYTES = 2**28


def prepare_process(threads: int, cache: Path) -> None:
    """Set a job's process up, before numpy and torch load."""
    for name in ("OMP", "OPENBLAS", "MKL"):  # Snakemake would derive these from --cores.
        os.environ[f"{name}_NUM_THREADS"] = str(threads)
    os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str(cache / "compiled"))  # shared by all jobs, on all nodes
    # Collecting among the objects that importing torch makes, which all live to the end, is a fifth of the start-up.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # glibc hands each freed activation back to the system, and the next step pays a page fault for every page of it.
    with suppress(AttributeError, OSError, TypeError):
        for option in (M_TRIM_THRESHOLD, M_MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(option, RETAINED_BYTES)
