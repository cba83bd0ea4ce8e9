"""Time what users wait for, with this checkout and with an earlier commit.

    python benchmarks/against_commit.py COMMIT [--runs 20000] [--demo] [--audit FOLDER ...]

--runs times the first `snakemake -n` of a table with so many runs. --demo builds the demo's table1 on one core, and
then times the call that has nothing left to do. --audit times the first audit of a folder, from an empty cache. The two
versions always run at the same time on one thread each, so that other work on the machine slows both alike.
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
NO_OPS = 5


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


def report(title: str, before: Cost, after: Cost) -> None:
    times = f"{before.seconds:.1f} s before and {after.seconds:.1f} s now ({after.seconds / before.seconds:.2f}x)"
    print(f"{title}: {times}; {before.megabytes:.0f} and {after.megabytes:.0f} MB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("commit")
    parser.add_argument("--runs", type=int, default=0)
    parser.add_argument("--demo", action="store_true")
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
        together(versions, ["noisylab", "init", "lab"])
        versions = [version._replace(folder=version.folder / "lab") for version in versions]
        if args.demo:
            command = ["snakemake", "--cores", 1, "results/table1.csv"]
            report("The demo", *together(versions, command))
            rounds = [together(versions, command, "Nothing to be done") for _ in range(NO_OPS)]
            report("Nothing to do", *(sorted(costs)[NO_OPS // 2] for costs in zip(*rounds, strict=True)))
        if seeds := list(range(args.runs // (cells := len(NOISES) * len(METHODS)))):
            table = {"datasets": ["fashion_sample"], "noises": NOISES, "methods": METHODS, "seeds": seeds}
            together(versions, ["noisylab", "init", "../large"])
            versions = [version._replace(folder=version.folder.with_name("large")) for version in versions]
            for version in versions:
                (version.folder / "params.yaml").write_text(json.dumps({"targets": ["t"], "tables": {"t": table}}))
            costs = together(versions, ["snakemake", "--dry-run"], f"train {len(seeds) * cells}")
            report(f"The dry run of {args.runs:,} runs", *costs)


if __name__ == "__main__":
    main()
