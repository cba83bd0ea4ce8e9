"""Time what users wait for, with this checkout and with an earlier commit.

    python benchmarks/against_commit.py COMMIT [--runs 20000] [--demo] [--no-op] [--audit FOLDER ...]

--runs times the first `snakemake -n` of a table with so many runs. --demo builds the demo's table1 on one core.
--no-op builds it with one epoch, and times the call that has nothing left to do. --audit times the first audit of a
folder, from an empty cache. The two versions always run at the same time on one thread each, so that other work on the
machine slows both alike.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from noop import METHODS, NOISES

CHECKOUT = Path(__file__).resolve().parents[1]
NO_OPS = 15


class Cost(NamedTuple):
    seconds: float
    megabytes: float


class Version(NamedTuple):
    checkout: Path
    folder: Path

    def run(self, command: list[object], expected: str = "") -> Cost:
        env = os.environ | {"PYTHONPATH": str(self.checkout / "src"), "OMP_NUM_THREADS": "1"}
        started, line = time.perf_counter(), [sys.executable, "-m", *map(str, command)]
        with tempfile.TemporaryFile("w+") as output:
            process = subprocess.Popen(line, cwd=self.folder, env=env, stdout=output, stderr=output)
            _, status, usage = os.wait4(process.pid, 0)
            cost = Cost(time.perf_counter() - started, usage.ru_maxrss / 1000)
            output.seek(0)
            printed = output.read()
        if status or expected not in " ".join(printed.split()):
            sys.exit(printed)
        return cost


def together(versions: list[Version], command: list[object], expected: str = "") -> list[Cost]:
    with ThreadPoolExecutor(len(versions)) as pool:
        return list(pool.map(lambda version: version.run(command, expected), versions))


def workspaces(versions: list[Version], name: str, params: dict[str, object] | None = None) -> list[Version]:
    together(versions, ["noisylab", "init", name])
    labs = [version._replace(folder=version.folder / name) for version in versions]
    for lab in labs if params else ():
        (lab.folder / "params.yaml").write_text(json.dumps(params))
    return labs


def report(title: str, before: Cost, after: Cost) -> None:
    times = f"{before.seconds:.2f} s before and {after.seconds:.2f} s now ({after.seconds / before.seconds:.2f}x)"
    print(f"{title}: {times}; {before.megabytes:.0f} and {after.megabytes:.0f} MB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("commit")
    parser.add_argument("--runs", type=int, default=0)
    parser.add_argument("--demo", action="store_true")
    parser.add_argument("--no-op", action="store_true")
    parser.add_argument("--audit", type=Path, nargs="+", default=[], metavar="FOLDER")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        earlier, before, after = (Path(name).resolve() / part for part in ("earlier", "before", "after"))
        for folder in (earlier, before, after):
            folder.mkdir()
        archive = subprocess.run(["git", "archive", args.commit], cwd=CHECKOUT, check=True, capture_output=True)
        subprocess.run(["tar", "-x"], cwd=earlier, input=archive.stdout, check=True)
        versions = [Version(earlier, before), Version(CHECKOUT, after)]
        together(versions, ["compileall", "-q", earlier / "src", CHECKOUT / "src"])
        for number, photos in enumerate(args.audit):
            command = ["noisylab", "audit", photos.resolve(), "--out", f"out{number}", "--cache", f"cache{number}"]
            report(f"An audit of {photos}", *together(versions, command))
        table1 = ["snakemake", "--cores", 1, "results/table1.csv"]
        if args.demo:
            report("The demo", *together(workspaces(versions, "demo"), table1))
        if args.no_op:
            together(labs := workspaces(versions, "brief", {"epoch_scale": 0.01}), table1)
            rounds = [together(labs, table1, "Nothing to be done") for _ in range(NO_OPS)]
            report("Nothing to do", *(sorted(costs)[NO_OPS // 2] for costs in zip(*rounds, strict=True)))
        if seeds := list(range(args.runs // (cells := len(NOISES) * len(METHODS)))):
            table = {"datasets": ["fashion_sample"], "noises": NOISES, "methods": METHODS, "seeds": seeds}
            labs = workspaces(versions, "large", {"targets": ["t"], "tables": {"t": table}})
            costs = together(labs, ["snakemake", "--dry-run"], f"train {len(seeds) * cells}")
            report(f"The dry run of {args.runs:,} runs", *costs)


if __name__ == "__main__":
    main()
