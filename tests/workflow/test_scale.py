"""Hundreds of finished runs. How long this takes is measured by benchmarks/noop.py."""

import re
import shutil
import sys

import pytest
from workspaces import Lab

from noisylab.pipeline.commands.init import SOURCE

pytestmark = pytest.mark.slow


def test_of_400_finished_runs_snakemake_sees_only_the_missing_one(tmp_path):
    lab = Lab(tmp_path / "lab", fresh=False)
    Lab(tmp_path / "driver").run(sys.executable, SOURCE / "benchmarks" / "noop.py", "--make", lab.root, "--runs", "400")
    assert "Nothing to be done" in lab.snakemake("all")
    assert "400 done" in lab.run("noisylab", "status")
    for pattern in ("runs/*/clean/ce/seed7-*", "state/work/runs/*/clean/ce/seed7-*"):
        shutil.rmtree(lab.one(pattern))
    assert re.search(r"train +1\ntable +1\nall +1\ntotal +3\n", lab.snakemake("all", "--dry-run"))
