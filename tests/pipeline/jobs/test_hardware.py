import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from workspaces import Lab, wait_for

from noisylab.pipeline.jobs import hardware
from noisylab.pipeline.jobs.hardware import claim_gpu, decoding_workers, job_slots, usable_cores
from noisylab.utils.gpus import VISIBLE, visible_gpus


@pytest.fixture
def two_cards(tmp_path, monkeypatch):
    program = tmp_path / "bin" / "nvidia-smi"
    program.parent.mkdir()
    program.write_text("#!/bin/sh\necho GPU-a\necho GPU-b\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv(VISIBLE, "")  # so that it is restored
    monkeypatch.delenv(VISIBLE)


def test_slots_follow_the_cards_or_else_the_cores(two_cards):
    assert job_slots("auto", threads=1, jobs_per_gpu=3) == 6
    assert job_slots("cpu", threads=1, jobs_per_gpu=3) == usable_cores()
    assert job_slots("cpu", threads=1000, jobs_per_gpu=3) == 1


@pytest.mark.parametrize(
    ("cores", "given", "workers", "device", "jobs_per_gpu", "expected"),
    [
        (32, None, "auto", "auto", 1, 14),
        (32, None, "auto", "auto", 2, 6),
        (256, None, "auto", "auto", 1, 32),
        (256, "16", "auto", "auto", 1, 6),
        (4, None, "auto", "auto", 4, 1),
        (32, None, "auto", "cpu", 1, 4),
        (32, None, 20, "auto", 4, 20),
        (1, None, "auto", "auto", 1, 0),
    ],
)
def test_workers_follow_a_jobs_share_of_the_cores(
    two_cards, monkeypatch, cores, given, workers, device, jobs_per_gpu, expected
):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(cores))
    monkeypatch.setattr(hardware, "CPU_QUOTA", Path(os.devnull))
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", given or "")
    assert decoding_workers(workers, device, 2, jobs_per_gpu) == expected


def test_the_user_may_allow_fewer_cores(two_cards):
    assert [job_slots("auto", 2, 3, cores) for cores in (1, 5, 100, "all")] == [1, 2, 6, 6]
    assert [job_slots("cpu", 1, 3, cores) for cores in (1, 10_000)] == [1, usable_cores()]


def test_four_jobs_spread_evenly_and_a_fifth_waits(two_cards, tmp_path):
    program = (
        "import os, pathlib, sys; from noisylab.pipeline.jobs.hardware import claim_gpu\n"
        f"with claim_gpu(pathlib.Path(sys.argv[1]), 'auto', 2): print(os.environ['{VISIBLE}'], flush=True); input()"
    )
    with ExitStack() as stack:

        def start():
            process = subprocess.Popen([sys.executable, "-c", program, tmp_path], stdin=-1, stdout=-1, text=True)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        jobs, cards = [], []
        for _ in range(4):
            jobs.append(start())
            cards.append(jobs[-1].stdout.readline().strip())
        assert cards == ["GPU-a", "GPU-b", "GPU-a", "GPU-b"]
        fifth = start()
        jobs[1].kill()
        assert fifth.stdout.readline().strip() == "GPU-b"


def test_a_schedulers_own_assignment_is_respected(two_cards, tmp_path, monkeypatch):
    monkeypatch.setenv(VISIBLE, "3")
    with claim_gpu(tmp_path, "auto", 1), claim_gpu(tmp_path, "auto", 1):
        assert os.environ[VISIBLE] == "3"
    monkeypatch.setenv(VISIBLE, "5,2")
    with claim_gpu(tmp_path, "auto", 1):
        assert os.environ[VISIBLE] == "5"
    monkeypatch.setenv(VISIBLE, "")
    assert visible_gpus("auto") == []


PLUGIN = """
import os, pathlib, time
from noisylab.methods.ce import CrossEntropy

class Waiting(CrossEntropy):
    name = "waiting"

    def start_epoch(self, epoch):
        pathlib.Path(f"card-{os.getpid()}").write_text(os.environ["CUDA_VISIBLE_DEVICES"])
        while not pathlib.Path("go").exists():
            time.sleep(0.1)
"""


@pytest.mark.slow
def test_snakemake_fills_two_cards_with_two_jobs_each_and_status_sees_them(tmp_path):
    table = {"noises": ["clean"], "methods": ["waiting"], "seeds": [0, 1, 2, 3, 4]}
    lab = Lab(tmp_path / "lab", {"plugins": ["waiting.py"], "jobs_per_gpu": 2, "tables": {"t": table}})
    (lab.root / "waiting.py").write_text(PLUGIN)
    lab.env[VISIBLE] = "GPU-a,GPU-b"  # No such cards exist, so the jobs train on the CPU.
    process = lab.start("snakemake", "--cores", "8", "results/t.csv")
    try:
        wait_for(lambda: len(list(lab.root.glob("card-*"))) == 4)
        assert "0 done, 4 running, 0 failed, 1 to do" in lab.run("noisylab", "status")
        assert sorted(card.read_text() for card in lab.root.glob("card-*")) == ["GPU-a", "GPU-a", "GPU-b", "GPU-b"]
    finally:
        (lab.root / "go").touch()
    assert process.wait() == 0
