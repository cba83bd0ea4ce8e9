"""Run a telling part of the tests with the lowest version of each dependency that pyproject.toml allows.

    python scripts/check_floors.py [--venv DIR] [-- PYTEST_ARGUMENTS]

Each floor is installed exactly, so one that does not exist or that another package rules out fails too. What the
dependencies need in turn stays at the versions of constraints.txt wherever those fit.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from packaging.requirements import Requirement

REPOSITORY = Path(__file__).resolve().parents[1]
TOOLS = ["hypothesis", "markdown-it-py", "psutil", "pytest", "pytest-xdist"]
TESTS = [
    "tests/cli/test_help.py",
    "tests/cli/test_photos.py",
    "tests/classifier/test_onnx.py::test_onnx_runtime_gives_the_answers_of_predict[True]",
    "tests/datasets/images/test_images.py",
    "tests/datasets/user/test_label_lists.py",
    "tests/datasets/user/test_listing.py",
    "tests/datasets/label_formats/test_workbooks.py",
    "tests/pipeline/jobs/test_unusable_gpu.py",
    "tests/models/backbones/test_checkpoints.py",
    "tests/models/backbones/test_fetching.py",
    "tests/noise",
    "tests/pipeline/sharing/test_dvc.py::test_a_workspace_inside_a_repository_shares_its_runs_with_queued_experiments",
    "tests/workflow/test_snakemake.py::test_the_stock_library_reads_every_shard",
    "tests/pipeline/plan/test_params.py",
    "tests/results/figures/test_figures.py",
    "tests/results/report/test_report.py::test_every_figure_is_in_the_page_and_a_pdf",
    "tests/training/test_contract.py",
    "tests/training/test_every_method.py::test_each_kind_of_fault_is_caught",
]


def floors() -> list[str]:
    pins = []
    for text in tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]["dependencies"]:
        wanted = Requirement(text)
        lowest = [bound.version for bound in wanted.specifier if bound.operator in (">=", "==", "~=")]
        if not lowest:
            sys.exit(f"pyproject.toml gives no lowest version for {text}")
        pins.append(f"{wanted.name}=={lowest[0]}" + (f"; {wanted.marker}" if wanted.marker else ""))
    return pins


def install(venv: Path) -> None:
    def uv(*arguments: str | Path, given: str = "") -> None:
        if subprocess.run(["uv", "--quiet", *arguments], input=given, text=True, cwd=REPOSITORY).returncode:
            sys.exit("The lowest versions that pyproject.toml allows cannot be installed; see uv's message above.")

    uv("venv", "--allow-existing", "--python", sys.executable, venv)
    # uv prefers the versions that it finds in its output file.
    resolved = shutil.copyfile(REPOSITORY / "constraints.txt", venv / "resolved.txt")
    uv("pip", "compile", "--python", venv, "--output-file", resolved, "-", given="\n".join(floors() + TOOLS))
    uv("pip", "sync", "--python", venv, resolved)
    uv("pip", "install", "--python", venv, "--no-deps", "--editable", ".")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--venv", type=Path, help="keep the environment here; by default it is temporary")
    parser.add_argument("tests", nargs="*", default=TESTS, help="what pytest gets, in place of the usual part")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        venv = (arguments.venv or Path(scratch) / "venv").resolve()
        install(venv)
        print("Testing with", *floors(), flush=True)
        command = [venv / "bin" / "python", "-m", "pytest", "-m", "slow or not slow", *arguments.tests]
        return subprocess.run(command, cwd=REPOSITORY, env=os.environ | {"VIRTUAL_ENV": str(venv)}).returncode


if __name__ == "__main__":
    sys.exit(main())
