"""Each benchmark and script still finds what it imports, and the tests that check_floors.py names exist."""

import subprocess
import sys

import pytest
from check_floors import TESTS

from noisylab.pipeline.commands.init import SOURCE

FOLDERS = "benchmarks", "benchmarks/photos", "benchmarks/training", "scripts"
PATTERNS = "benchmarks/*/__main__.py", *(f"{folder}/*.py" for folder in FOLDERS)
WITHOUT_HELP = {"cut_fashion_sample.py", "floor_variants.py", "manual_hooks.py", "planting.py", "rivals.py"}
WITHOUT_HELP |= {"runtimes.py", "tensor_ledger.py"}
EACH_IN_TURN = f"""
import runpy, sys
from contextlib import suppress
from pathlib import Path
from unittest.mock import Mock

sys.modules["cleanvision"] = Mock()  # A rival, which only those install who run its benchmark.
for file in map(Path, sys.argv[1:]):
    sys.argv, sys.path[0] = [str(file), "--help"], str(file.parent)
    with suppress(SystemExit):
        runpy.run_path(str(file), run_name="imported" if file.name in {WITHOUT_HELP} else "__main__")
"""


@pytest.mark.slow
def test_every_script_loads_and_prints_its_help(tmp_path):
    files = sorted(file for pattern in PATTERNS for file in SOURCE.glob(pattern))
    done = subprocess.run([sys.executable, "-c", EACH_IN_TURN, *files], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    helped = [line.split()[1] for line in done.stdout.splitlines() if line.startswith("usage: ")]
    assert helped == [file.name for file in files if file.name not in WITHOUT_HELP]


def test_the_floors_are_checked_with_tests_that_exist():
    assert TESTS
    for path, _, name in (test.partition("::") for test in TESTS):
        assert (SOURCE / path).exists()
        assert not name or f"def {name.partition('[')[0]}(" in (SOURCE / path).read_text()
