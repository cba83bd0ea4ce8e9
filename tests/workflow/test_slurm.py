"""The shipped profile on the cluster that scripts/test_cluster starts. No other cluster is ever used.

Its GPUs are dummies, so a run that is to finish has `device: cpu`. Tests take turns at node1, which one crashes.
"""

import json
import os
import shlex
import shutil
import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from filelock import FileLock
from photo_lab import CLEAN, ISSUES, add_photos, embedded
from workspaces import Lab, rewrite, wait_for

from noisylab.pipeline.commands.init import SOURCE
from noisylab.pipeline.jobs.photos.shared_cache import LOCK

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
    """Under SLURM, stands still once in each epoch for which there is a file `stall-N`."""
    name = "stalling"

    def start_epoch(self, epoch):
        flag = Path(f"stall-{epoch.index}")
        if "SLURM_JOB_ID" in os.environ and flag.exists() and not flag.read_text():
            flag.write_text(os.environ["SLURM_JOB_ID"] + " " + os.environ["CUDA_VISIBLE_DEVICES"])
            time.sleep(900)
        time.sleep(1)

class Crashing(CrossEntropy):
    name = "crashing"

    def start_epoch(self, epoch):
        os.abort()
'''
FIRST_PROFILE = """\
executor: slurm
default-resources:
  # slurm_partition: gpu
  mem_mb: 4000
set-resources:
  train:
    gpu: 1
jobs: 50
retries: 5
slurm-status-command: squeue
"""
"""What the workspaces of 0.1.0 have."""
QUICK = "slurm-init-seconds-before-status-checks: 2\nseconds-between-status-checks: 2\n"
RESULT_FILES = ("summary.json", "history.json", "scores.npz", "weights.safetensors")


def slurm(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def fields(job):
    return dict(field.partition("=")[::2] for field in slurm("scontrol", "show", "job", job).split())


class ClusterLab(Lab):
    def __init__(self, root, params, partition, profile=None):
        super().__init__(root, {"plugins": ["mine.py"], "keep_weights": True}, params)
        (self.root / "mine.py").write_text(PLUGIN)
        self.profile = self.root / "profiles/slurm/config.yaml"
        self.profile.write_text((profile or self.profile.read_text()) + QUICK)
        rewrite(self.profile, "# slurm_partition: gpu", f"slurm_partition: {partition}")
        self._calls, recorder = root.parent / "sbatch.txt", root.parent / "bin" / "sbatch"
        recorder.parent.mkdir()
        recorder.write_text(
            f'#!/bin/sh\necho "$*" >>{shlex.quote(str(self._calls))}\nexec {shutil.which("sbatch")} "$@"'
        )
        recorder.chmod(0o755)
        self.env["PATH"] = f"{recorder.parent}{os.pathsep}{self.env['PATH']}"
        del self.env["CUDA_VISIBLE_DEVICES"]

    def submitted(self, rule):
        """The options that sbatch got, for each job of a rule."""
        lines = (line.partition(" --wrap=")[0] + " " for line in self._calls.read_text().splitlines())
        return [line for line in lines if f"--comment rule_{rule}_wildcards" in line]

    def jobs(self):
        listing = slurm("squeue", "--states=all", "--noheader", "--format=%i|%T|%Z|").splitlines()
        return dict(line.split("|")[:2] for line in listing if f"|{self.root}|" in line)

    def output(self):
        return (self.root.parent / "background.log").read_text()

    @contextmanager
    def running(self, *command, stalls=()):
        for epoch in stalls:
            (self.root / f"stall-{epoch}").touch()
        self.forks = False  # A fork would not keep to the cores of a login node.
        self.process = self.start(*command)
        try:
            yield self.process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            for job, state in self.jobs().items():
                if state in ("PENDING", "RUNNING"):
                    slurm("scancel", job)

    def stalled(self, epoch):
        """The job that stands still in this epoch."""
        flag = self.root / f"stall-{epoch}"
        wait_for(lambda: flag.read_text() or self.process.poll() is not None, 600)
        assert self.process.poll() is None, self.output()
        job, card = flag.read_text().split()
        assert card in ("0", "1")
        return job

    def results(self, method):
        return [self.one(f"runs/*/*/{method}/*/{name}").read_bytes() for name in RESULT_FILES]


@pytest.fixture
def node1(tmp_path_factory):
    with FileLock(tmp_path_factory.getbasetemp().parent / "node1.lock"):
        yield "node1"
        slurm(SOURCE / "scripts/test_cluster", "revive", "node1")


def test_a_run_survives_a_dead_node_a_cancelled_job_a_time_limit_and_edited_params(tmp_path, node1):
    table = {"noises": ["clean"], "methods": ["stalling"]}
    params = {"device": "cpu", "threads": 2, "workers": 3, "recipes": {"cycle": {"epochs": 4}}, "tables": {"t": table}}
    lab = ClusterLab(tmp_path / "a lab", params, "main")
    rewrite(lab.profile, "# gres", "gres")
    shutil.copytree(lab.root, tmp_path / "local")
    # The command of dvc.yaml, on a login node with one core.
    login = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0))), "env", "SNAKEMAKE_PROFILE=profiles/slurm"]

    with lab.running(*login, "snakemake", "all", "--cores", "all", stalls=(1, 2, 3)) as process:
        wait_for(lambda: list(lab.root.glob("logs/data/**/*.log")) or process.poll() is not None, 600)
        (lab.root / "params.yaml").write_text("broken: [")
        job = lab.stalled(1)
        asked = fields(job)
        assert (asked["NodeList"], asked["TimeLimit"], asked["MinMemoryNode"]) == (node1, "00:16:00", "4002M")
        assert (asked["NumCPUs"], asked["NumTasks"]) == ("2", "1")
        assert asked["TresPerNode"].endswith("gpu:h100:1") and "TresPerJob" not in asked

        slurm(SOURCE / "scripts/test_cluster", "crash", node1)
        wait_for(lambda: fields(job)["JobState"] == "PENDING")
        slurm("scontrol", "update", f"JobId={job}", "StartTime=now")  # SLURM has requeued it, for two minutes on.
        assert lab.stalled(2) == job and fields(job)["NodeList"] == "node2"
        slurm("scancel", job)
        slurm("scontrol", "update", f"JobId={lab.stalled(3)}", "EndTime=now+1")
        assert process.wait(600) == 0, lab.output()

    assert sorted(lab.jobs().values()) == ["CANCELLED", "COMPLETED", "COMPLETED", "TIMEOUT"]
    (shards,) = lab.submitted("shards")
    assert " --cpus-per-task=3 " in shards and "--gres" not in shards and "--gpus" not in shards
    assert [(" --gres=gpu:h100:1 " in line, "--gpus" in line) for line in lab.submitted("train")] == [(True, False)] * 3
    assert "GPU that each run asks for will stand idle" in lab.output()
    log = lab.one("logs/runs/**/*.log").read_text()
    assert log.count(" started") == 4 and "waiting" not in log
    assert all(f"resumed after epoch {epoch} of 4" in log for epoch in (1, 2, 3))
    local = Lab(tmp_path / "local", fresh=False)
    local.build()
    assert lab.results("stalling") == ClusterLab.results(local, "stalling")
    assert lab.table() == local.table()


def test_short_runs_share_a_job_and_neither_a_crash_nor_a_cancelled_job_loses_the_others(tmp_path):
    table = {"datasets": ["fashion_sample"], "noises": ["clean"]}
    tables = {"bad": table | {"methods": ["crashing", "gce"]}, "t": table | {"methods": ["ce", "stalling"]}}
    lab = ClusterLab(tmp_path / "a lab", {"device": "cpu", "targets": ["bad", "t"], "tables": tables}, "second")
    lab.snakemake("data")

    with lab.running(
        "snakemake", "runs", "all", "--profile", "profiles/slurm", "--retries", "1", stalls=[1]
    ) as process:
        job = lab.stalled(1)
        assert lab.one("runs/*/*/ce/*/done")
        slurm("scancel", job)
        assert process.wait(600) == 1, lab.output()

    assert "4 runs to train, 4 of them in 2 shared jobs" in lab.output()
    shared = lab.submitted("train_bundle")
    assert all(f" {option} " in line for line in shared for option in ("--gpus=1", "-p second", "--mem 4002"))
    assert sorted(line.partition(" -t ")[2].split()[0] for line in shared) == ["23", "23", "46", "46"]
    assert lab.submitted("train") == []
    assert lab.newly_trained() == ["ce/seed0", "gce/seed0", "stalling/seed0"]
    assert "resumed after epoch 1 of 2" in lab.logs()
    assert not (lab.root / "results/bad.csv").exists()
    assert [row["status"] for row in lab.rows()] == ["done", "done"]
    assert "Warning" not in lab.output()


def test_an_unusable_card_fails_each_run_and_a_cluster_without_cards_works(tmp_path):
    table = {"noises": ["clean"], "methods": ["ce"], "seeds": [0, 1, 2]}
    lab = ClusterLab(tmp_path / "a lab", {"bundle_minutes": 23, "tables": {"t": table}}, "second", FIRST_PROFILE)
    lab.snakemake("data")
    assert "train_bundle" not in lab.run("snakemake", "--profile", "profiles/slurm", "--omit-from", "train")

    with lab.running("snakemake", "--profile", "profiles/slurm", "--retries", "0") as process:
        assert process.wait(600) == 1, lab.output()
    assert (len(lab.submitted("train_bundle")), len(lab.submitted("train"))) == (1, 1)
    failures = [line for line in lab.output().splitlines() if line.startswith("Failed: ")]
    assert len(failures) == 3
    assert all("PyTorch cannot use the one here: torch" in line and "`device: cpu`" in line for line in failures)
    assert lab.newly_trained() == []

    rewrite(lab.profile, "gpu: 1", "gpu: 0")
    lab.edit({"tables": {"t": {"seeds": [0, 1]}}})
    with lab.running("snakemake", "--profile", "profiles/slurm") as process:
        assert process.wait(600) == 0, lab.output()
    assert "--gpus" not in lab.submitted("train_bundle")[1] and len(lab.jobs()) == 3
    assert lab.newly_trained() == ["ce/seed0", "ce/seed1"]
    assert [json.loads(file.read_text())["warnings"] for file in lab.root.glob("runs/*/*/*/*/summary.json")] == [[], []]


def test_an_audits_chunks_spread_over_the_nodes_and_a_cancelled_one_loses_only_itself(tmp_path, node1, backbone_folder):
    params = {"device": "cpu", "chunk_size": 15}
    lab = add_photos(ClusterLab(tmp_path / "a lab", params, "main", FIRST_PROFILE), backbone_folder)

    def running():
        return [job for job, state in lab.jobs().items() if state == "RUNNING"]

    with lab.running("snakemake", ISSUES, CLEAN, "--profile", "profiles/slurm") as process:
        wait_for(lambda: list(lab.root.glob("private/mine/photos/setup-*/done")) or process.poll() is not None, 600)
        with FileLock(lab.root / "state" / LOCK):  # The chunks wait for the cache, so none can end.
            wait_for(lambda: len(running()) == 3 or process.poll() is not None, 600)
            assert {fields(job)["NodeList"] for job in running()} == {node1, "node2"}, lab.output()
            slurm("scancel", running()[0])
        assert process.wait(900) == 0, lab.output()

    assert sorted(lab.jobs().values()) == ["CANCELLED", *["COMPLETED"] * 5]
    with_gpu = {
        rule: [" --gpus=1 " in line for line in lab.submitted(f"photo_{rule}")] for rule in ("chunk", "audit", "clean")
    }
    assert with_gpu == {"chunk": [True] * 4, "audit": [True], "clean": [False]}
    assert embedded(lab) == 41
    assert "computed the features of 0 photos" in lab.one("logs/private/mine/photos/audit-*.log").read_text()
    assert len((lab.root / ISSUES).read_text().splitlines()) == 42 and (lab.root / CLEAN).exists()
