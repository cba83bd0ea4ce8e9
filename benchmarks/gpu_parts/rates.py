"""Member-images a second of a real job's epochs, beside the usual script and the floor."""

import shutil
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from speed.ours import RealJob
from speed.timing import measure

from gpu_parts.fallbacks import fallbacks
from noisylab.methods.registry import find_methods
from noisylab.pipeline.jobs.hardware import usable_cores

REPEATS = 3


def time_workload(workload: dict[str, Any], folder: str, device: str, compiled: bool) -> dict[str, Any]:
    shutil.rmtree(folder, ignore_errors=True)
    job, cores = RealJob(Path(folder), workload, device=device, compile=compiled), usable_cores()
    loaders = sorted({min(cores, 8), min(cores, 16)})
    with fallbacks(find_methods()[workload["method"]]) if compiled else nullcontext([]) as problems:
        figures = measure(job, REPEATS, loaders)
    shutil.rmtree(folder)
    return figures | {"compiled": compiled and not problems, "cores": cores, "problems": problems}
