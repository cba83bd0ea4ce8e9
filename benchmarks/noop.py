"""How long `snakemake` takes to find that it has nothing to do, against the count of finished runs.

    python benchmarks/noop.py

One tiny run is trained, and copies of it stand in for the others.
"""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from noisylab.pipeline.commands.init import create_workspace
from noisylab.pipeline.jobs.runner import run_job
from noisylab.pipeline.plan.pending import WorkspaceState, pending_specs
from noisylab.pipeline.plan.plan import Plan
from noisylab.pipeline.store.workspace import Workspace
from noisylab.shards.manifest import write_manifest

NOISES = ["clean", "0.2y", "0.4y+0.3x", "pair-0.4", "0.3x"]
METHODS = ["ce", "gce", "ccr", "confidence_lm"]
REPEATS = 5


def snakemake(folder: Path) -> str:
    command = [sys.executable, "-m", "snakemake", "--cores", "8"]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stderr


def make(folder: Path, runs: int) -> None:
    create_workspace(folder)
    seeds = list(range(runs // (len(NOISES) * len(METHODS))))
    params = {
        "targets": ["grid"],
        "datasets": {"fashion_sample": {"train_size": 100, "test_size": 50}},
        "tables": {"grid": {"datasets": ["fashion_sample"], "noises": NOISES, "methods": METHODS, "seeds": seeds}},
    }
    (folder / "params.yaml").write_text(json.dumps(params))
    workspace = Workspace(folder, folder)
    plan = Plan(workspace)
    first, *others = plan.runs(["grid"])
    pending_specs(WorkspaceState(plan), ["grid"])
    run_job(first, workspace)
    for job in others:
        shutil.copytree(folder / first.path, folder / job.path, ignore=shutil.ignore_patterns("done"))
        write_manifest(folder / job.path, {"kind": "train", "key": job.key})
    snakemake(folder)


def measure(folder: Path) -> float:
    seconds = []
    for _ in range(REPEATS):
        started = time.perf_counter()
        if "Nothing to be done" not in snakemake(folder):
            sys.exit("snakemake had work to do")
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, nargs="+", default=[20, 2000, 8000])
    parser.add_argument("--make", type=Path, help="only make a finished workspace, in this folder")
    arguments = parser.parse_args()
    if arguments.make:
        return make(arguments.make.resolve(), arguments.runs[0])
    times = {}
    for runs in arguments.runs:
        with tempfile.TemporaryDirectory() as folder:
            make(Path(folder).resolve(), runs)
            times[runs] = measure(Path(folder))
    fewest = min(times)
    for runs, seconds in times.items():
        print(f"{runs:6} runs ({runs / fewest:4.0f}x): {seconds:5.2f} s ({seconds / times[fewest]:.2f}x)")


if __name__ == "__main__":
    main()
