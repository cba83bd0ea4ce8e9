"""The share of a table's CPU time that is spent outside epochs.

    python benchmarks/overhead.py TABLE... [--cores N]

Run it in a workspace whose `threads` is 1, on an idle machine. It makes the data first, and then times the command that
trains the tables' runs and writes them: planning, Snakemake, every start, loading, scoring and rendering.
"""

import argparse
import json
import os
import subprocess
import sys
import time

from noisylab.pipeline.jobs.hardware import usable_cores
from noisylab.pipeline.plan.pending import WorkspaceState
from noisylab.pipeline.plan.plan import Plan
from noisylab.pipeline.store.workspace import Workspace
from noisylab.results.run import Run


def cpu_seconds(*arguments: str) -> float:
    """Of a `snakemake` command and all that it starts."""
    before = os.times()
    subprocess.run([sys.executable, "-m", "snakemake", *arguments], check=True, stdout=sys.stderr)
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tables", nargs="+", metavar="TABLE")
    parser.add_argument("--cores", default=str(usable_cores()))
    arguments = parser.parse_args()
    options = "--cores", arguments.cores, "--config", f"targets={json.dumps(arguments.tables)}"
    cpu_seconds("data", *options)
    plan = Plan(Workspace.here())
    state = WorkspaceState(plan)
    if not (pending := {run.path for run in plan.runs(arguments.tables) if not state.is_finished(run)}):
        sys.exit("These tables have no run left to train.")
    started = time.monotonic()
    total = cpu_seconds("all", *options)
    inside = sum(Run(plan.workspace.root / path).provenance["cpu_seconds"] for path in pending)
    print(f"{len(pending)} runs in {time.monotonic() - started:.0f} s: {total:.0f} CPU s,", end=" ")
    print(f"of which {1 - inside / total:.1%} outside epochs")


if __name__ == "__main__":
    main()
