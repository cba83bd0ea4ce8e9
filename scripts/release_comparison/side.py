"""One side of the comparison: the package on PYTHONPATH runs the cases, all in this process, so torch loads once.

python -m release_comparison.side OUT INPUTS METHOD,... CASE...
"""

import contextlib
import io
import json
import os
import shutil
import sys
import time
import traceback
from fnmatch import fnmatch
from pathlib import Path

from noisylab import cli
from release_comparison.artefacts import FAILURE, read_json
from release_comparison.cases import PLUGIN_SOURCES, WEIGHTS, PhotoCase, PipelineCase, all_cases
from release_comparison.photos import write_weights


def noisylab(*arguments: object) -> str:
    """Run a command, and give what it printed."""
    sys.argv = ["noisylab", *map(str, arguments)]
    with contextlib.redirect_stdout(io.StringIO()) as printed, contextlib.redirect_stderr(io.StringIO()) as errors:
        try:
            cli.main()
        except SystemExit as stop:
            if stop.code:
                raise RuntimeError(f"`{' '.join(sys.argv)}` failed: {errors.getvalue()}{stop.code}") from None
    return printed.getvalue()


def run_pipeline(case: PipelineCase) -> None:
    Path("params.yaml").write_text(json.dumps(case.params, indent=1))  # JSON is YAML.
    for plugin in case.params.get("plugins", []):
        shutil.copyfile(Path(__file__).with_name(PLUGIN_SOURCES[plugin]), plugin)
    for spec in noisylab("plan").splitlines():
        if case.runs(read_json(Path(spec))["kind"]):
            noisylab("job", "--quiet", spec)


def run_photos(case: PhotoCase) -> None:
    noisylab(case.command, case.photos, "--out", "out", "--weights", WEIGHTS, *case.flags)
    if case.command == "train":
        noisylab("predict", "out", case.photos, "--out", "out/predictions.csv")


def main(out: Path, inputs: Path, methods: list[str], patterns: list[str]) -> None:
    if not Path(cli.__file__).is_relative_to(os.environ["PYTHONPATH"]):
        sys.exit(f"Python takes noisylab from {cli.__file__}, and not from {os.environ['PYTHONPATH']}")
    cases = dict(all_cases(inputs, methods))
    for pattern in patterns:
        if not any(fnmatch(name, pattern) for name in cases):
            sys.exit(f"No case matches '{pattern}'. They are: {', '.join(cases)}.")
    for name, case in cases.items():
        if any(fnmatch(name, pattern) for pattern in patterns):
            started = time.monotonic()
            (out / name).mkdir(parents=True)
            with contextlib.chdir(out / name):
                write_weights(Path(WEIGHTS))
                try:
                    run_photos(case) if isinstance(case, PhotoCase) else run_pipeline(case)
                except Exception:
                    Path(FAILURE).write_text(traceback.format_exc())
            sys.stderr.write(f"{out.name:<8}{name:<22}{time.monotonic() - started:5.1f} s\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3].split(","), sys.argv[4:])
