"""How many jobs this machine can take, and which GPU each gets. Nothing here imports torch."""

import math
import os
import platform
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import product
from pathlib import Path

from filelock import FileLock, Timeout

from noisylab.utils.gpus import VISIBLE, visible_gpus

CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")
WORKERS_BESIDE_A_CPU, MOST_WORKERS = 4, 32


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(KeyError, ValueError):  # Not every cluster confines a job to the cores that it was given.
        cores = min(cores, int(os.environ["SLURM_CPUS_ON_NODE"]))
    with suppress(OSError, ValueError):  # A container may have a quota instead.
        quota, period = CPU_QUOTA.read_text().split()
        cores = min(cores, math.ceil(int(quota) / int(period)))
    return cores


def job_slots(device: str, threads: int, jobs_per_gpu: int, cores: int | str = "all") -> int:
    """How many jobs run at once without getting in each other's way, and within the `cores` that the user allows."""
    slots = len(visible_gpus(device)) * jobs_per_gpu or usable_cores() // threads
    return max(1, min(slots, cores // threads) if isinstance(cores, int) else slots)


def decoding_workers(workers: int | str, device: str, threads: int, jobs_per_gpu: int) -> int:
    """`auto` is what a job's threads leave of its share of the cores. Ask before `claim_gpu` hides the other GPUs."""
    cores = usable_cores()
    if isinstance(workers, int):
        return min(workers, cores - 1)
    jobs = len(visible_gpus(device)) * jobs_per_gpu
    wanted = max(1, cores // jobs - threads) if jobs else WORKERS_BESIDE_A_CPU
    return min(wanted, MOST_WORKERS, cores - 1)


@contextmanager
def claim_gpu(folder: Path, device: str, jobs_per_gpu: int) -> Iterator[str | None]:
    """Wait for a place on the emptiest GPU, and hide the other GPUs. This must come before CUDA starts."""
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
