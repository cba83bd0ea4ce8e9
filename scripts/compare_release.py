"""Compare the working tree with the last release: equal keys must give equal bytes, and a new key needs a correction.

Both run the same cases on this machine's CPU, with the installed libraries and no network. The exit status is 1 if
they differ, and 2 if they cannot be compared.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from release_comparison.comparing import Comparison
from release_comparison.release import LATEST, REPOSITORY, NoHistoryError, environment, export


def start(module: str, checkout: Path, *arguments: object, cache: Path) -> subprocess.Popen[bytes]:
    command = [sys.executable, "-m", f"release_comparison.{module}", *map(str, arguments)]
    return subprocess.Popen(command, cwd=Path(__file__).parent, env=environment(checkout, cache))


def wait(*processes: subprocess.Popen[bytes]) -> None:
    statuses = [process.wait() for process in processes]
    if any(statuses):
        raise ChildProcessError("the cases could not be run. The cause is above.")


def compare(tree: Path, work: Path, methods: list[str], patterns: list[str]) -> Comparison:
    release, inputs = export(work / "source"), work / "inputs"
    wait(start("inputs", release, inputs, release, cache=work / "cache"))
    sides = {work / "release": release, work / "tree": tree}
    chosen = ",".join(methods), *patterns
    wait(*(start("side", sides[out], out, inputs, *chosen, cache=work / "cache" / out.name) for out in sides))
    comparison = Comparison()
    for name in sorted({case.name for out in sides for case in out.iterdir()}):
        comparison.add_case(work / "release" / name, work / "tree" / name)
    return comparison


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", default=["*"], metavar="CASE", help="run only these cases; * matches anything")
    add("--methods", nargs="+", default=["*"], metavar="NAME", help="in the case `methods`, train only these")
    add("--tree", type=Path, default=REPOSITORY, metavar="DIR", help="the checkout to compare (default: this one)")
    add("--keep", type=Path, metavar="DIR", help="work in this new folder, and leave release/ and tree/ in it")
    arguments = parser.parse_args()
    if not (arguments.tree / "src/noisylab/__init__.py").is_file():
        parser.error(f"--tree {arguments.tree} is not a checkout: it has no src/noisylab")
    if arguments.keep and arguments.keep.exists():
        parser.error(f"--keep {arguments.keep} exists already. Give a new folder.")
    with tempfile.TemporaryDirectory(prefix="compare-release-") as scratch:
        try:
            work = Path(arguments.keep or scratch).resolve()
            comparison = compare(arguments.tree.resolve(), work, arguments.methods, arguments.only)
        except (NoHistoryError, ChildProcessError) as error:
            parser.exit(2, f"{parser.prog}: {error}\n")
    print(f"Against the release {LATEST}:", *comparison.lines(), sep="\n")
    sys.exit(1 if comparison.differences else 0)


if __name__ == "__main__":
    main()
