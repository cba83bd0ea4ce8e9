"""The shipped profile on the cluster that scripts/test_cluster starts. No other cluster is ever used."""

import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
from workspaces import Lab, rewrite, wait_for

CONFIGURATION = Path("/etc/slurm/slurm.conf")
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        not (CONFIGURATION.exists() and "ClusterName=noisylab-test" in CONFIGURATION.read_text()),
        reason="needs the test cluster: sudo scripts/test_cluster start",
    ),
]
PLUGIN = '''
import os, time
from pathlib import Path
from noisylab.methods.ce import CrossEntropy

class Stalling(CrossEntropy):
    """Under SLURM, stands still once in the second epoch and once in the third."""
    name = "stalling"

    def start_epoch(self, epoch):
        flag = Path(f"stalled-{epoch.index}")
        if "SLURM_JOB_ID" in os.environ and epoch.index in (1, 2) and not flag.exists():
            flag.write_text(os.environ["SLURM_JOB_ID"] + " " + os.environ["CUDA_VISIBLE_DEVICES"])
            time.sleep(600)
        time.sleep(1)
'''
GRID = {
    "plugins": ["stalling.py"],
    "recipes": {"cycle": {"epochs": 4}},
    "tables": {"t": {"noises": ["clean"], "methods": ["stalling", "ce"]}},
}


def slurm(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_a_table_survives_a_cancelled_job_a_time_limit_and_edited_params(tmp_path):
    lab, local = Lab(tmp_path / "a lab", GRID), Lab(tmp_path / "local", GRID)
    for one in (lab, local):
        (one.root / "stalling.py").write_text(PLUGIN)
    del lab.env["CUDA_VISIBLE_DEVICES"]
    rewrite(lab.root / "profiles/slurm/config.yaml", "# slurm_partition: gpu", "slurm_partition: main")
    quick = ["--slurm-init-seconds-before-status-checks", "2", "--seconds-between-status-checks", "2"]
    process = lab.start("snakemake", "--profile", "profiles/slurm", "results/t.csv", *quick)

    def stalled(epoch):
        flag = lab.root / f"stalled-{epoch}"
        wait_for(lambda: (flag.exists() and flag.read_text()) or process.poll() is not None, 400)
        assert process.poll() is None, (tmp_path / "background.log").read_text()
        return flag.read_text().split()

    try:
        wait_for(lambda: list(lab.root.glob("logs/data/**/*.log")) or process.poll() is not None)
        (lab.root / "params.yaml").write_text("broken: [")
        job, card = stalled(1)
        assert card in ("0", "1")
        request = slurm("scontrol", "show", "job", job)
        assert "TresPerJob=gres:gpu:1" in request.replace("gres/", "gres:")
        assert "TimeLimit=00:16:00" in request and "MinMemoryNode=4002M" in request
        slurm("scancel", job)
        slurm("scontrol", "update", f"JobId={stalled(2)[0]}", "EndTime=now+1")
        assert process.wait(400) == 0, (tmp_path / "background.log").read_text()
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGTERM)
        listing = slurm("squeue", "--states=all", "--noheader", "--format=%i|%T|%Z|%k").splitlines()
        jobs = [line.split("|") for line in listing if f"|{lab.root}|" in line]
        for job, state, *_ in jobs:
            if state in ("PENDING", "RUNNING"):
                slurm("scancel", job)

    assert sorted(state for _, state, *_ in jobs) == ["CANCELLED", "COMPLETED", "COMPLETED", "COMPLETED", "TIMEOUT"]
    with_gpu = [job for job, *_ in jobs if "gpu" in slurm("scontrol", "show", "job", job).partition("TresPerJob")[2]]
    assert len(with_gpu) == 4
    assert "resumed after epoch 1 of 4" in lab.logs() and "resumed after epoch 2 of 4" in lab.logs()
    local.build()
    assert lab.table() == local.table()
