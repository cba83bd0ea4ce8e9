"""How many jobs this machine can take, and which GPU each gets. Nothing here imports torch."""

import math
import os
import platform
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import product
from pathlib import Path

from filelock import FileLock, Timeout

VISIBLE = "CUDA_VISIBLE_DEVICES"


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):  # A container may have a quota instead.
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        cores = min(cores, math.ceil(int(quota) / int(period)))
    return cores


def visible_gpus(device: str) -> list[str]:
    """The cards that this process may use. Where a scheduler has assigned some, only those."""
    if device == "cpu":
        return []
    if VISIBLE in os.environ:
        return [
            card for card in os.environ[VISIBLE].replace(" ", "").split(",") if card not in ("", "-1", "NoDevFiles")
        ]
    try:
        query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
        return subprocess.run(query, capture_output=True, text=True, check=True, timeout=60).stdout.split()
    except (OSError, subprocess.SubprocessError):
        return []


def job_slots(device: str, threads: int, jobs_per_gpu: int) -> int:
    """How many jobs run at once without getting in each other's way."""
    return len(visible_gpus(device)) * jobs_per_gpu or max(1, usable_cores() // threads)


@contextmanager
def claim_gpu(folder: Path, device: str, jobs_per_gpu: int) -> Iterator[str | None]:
    """Wait for a place on the emptiest card, and hide the other cards. This must come before CUDA starts."""
    cards = visible_gpus(device)
    if len(cards) < 2:
        yield None
        return
    while True:
        for place, card in product(range(jobs_per_gpu), cards):
            lock = FileLock(folder / f"{platform.node()}-{card.replace('/', '_')}-{place}.lock")
            try:
                lock.acquire(blocking=False)
            except Timeout:
                continue
            os.environ[VISIBLE] = card
            try:
                yield card
            finally:
                os.environ[VISIBLE] = ",".join(cards)
                lock.release()
            return
        time.sleep(0.5)
