"""kill -9, and a disk that is really full."""

import os
import random
import signal
import subprocess
import time
from contextlib import suppress

import psutil
import pytest
from startup import forking
from workspaces import Lab, build_here, wait_for

pytestmark = pytest.mark.slow
KILLS = 20
GRID = {
    "datasets": {"fashion_sample": {"train_size": 250}},
    "recipes": {"cycle": {"epochs": 24}},
    "tables": {"t": {"methods": ["m_dyr", "confidence_lm", "ccr", "elr", "t_revision", "dividemix_ccr"], "members": 2}},
}


def jobs_of(process):
    """The forks that do a command's jobs."""
    group = {}
    for one in psutil.process_iter():
        with suppress(psutil.Error, ProcessLookupError):
            if os.getpgid(one.pid) == process.pid and forking.__file__ in one.cmdline():
                group[one] = one.create_time(), one.pid
    return sorted(group, key=group.get)[1:]  # The first is Snakemake's.


def test_twenty_kills_leave_the_table_byte_for_byte(tmp_path):
    whole, broken = Lab(tmp_path / "whole", GRID), Lab(tmp_path / "broken", GRID)
    build_here(whole)
    broken.run("noisylab", "--version")  # So that no kill falls while the fork server starts.
    chance, groups, kills = random.Random(0), [], 0
    try:
        while kills < KILLS:
            epochs = broken.logs().count(": loss")
            cores = "2" if kills % 3 == 1 else "1"
            process = broken.start("snakemake", "--cores", cores, "results/t.csv")
            groups.append(process.pid)
            # The first kills fall in planning and in the data jobs, and the rest a little after an epoch has ended.
            if kills < 6:
                wait_for(lambda: kills < 2 or jobs_of(process))  # noqa: B023
                time.sleep(chance.uniform(0, 2 if kills < 2 else 0.3))
            else:
                wait_for(lambda: broken.logs().count(": loss") > epochs or process.poll() is not None)  # noqa: B023
                time.sleep(chance.uniform(0, 0.12))
            assert process.poll() is None, f"the grid ended after {kills} kills"
            victim, jobs = chance.choice(["all", "all", "a job", "snakemake"]), jobs_of(process)
            with suppress(psutil.Error, ProcessLookupError):
                if victim == "a job" and jobs:
                    chance.choice(jobs).kill()
                    time.sleep(0.1)
                elif victim == "snakemake":
                    process.kill()
                    time.sleep(0.1)
                # After the last kill, what is left alive races the next command.
                if kills < KILLS - 1:
                    os.killpg(process.pid, signal.SIGKILL)
            process.kill()
            process.wait()
            kills += 1
        broken.snakemake()
    finally:
        for group in groups[-1:]:
            with suppress(ProcessLookupError):
                os.killpg(group, signal.SIGKILL)
    assert broken.logs().count("resumed after epoch") >= 5
    for name in ("t.csv", "t.runs.csv", "t.md", "curves/t.csv"):
        assert (broken.root / "results" / name).read_bytes() == (whole.root / "results" / name).read_bytes()


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", disk], capture_output=True).returncode:
        pytest.skip("mounting a small file system needs root")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_full_disk_names_the_file_and_the_same_command_carries_on(tmp_path, small_disk):
    grid = {"recipes": {"cycle": {"widths": [32, 128]}}, "tables": {"t": {"methods": ["ce"]}}}
    lab, whole = Lab(tmp_path / "lab", grid), Lab(tmp_path / "whole", grid)
    build_here(whole)
    (lab.root / "state").mkdir()
    (lab.root / "state" / "work").symlink_to(small_disk)
    lab.plan()
    lab.snakemake("data")
    space = os.statvfs(small_disk)
    (small_disk / "ballast").write_bytes(bytes(space.f_bavail * space.f_frsize - 200_000))
    output = lab.snakemake(ok=False)
    assert "checkpoint: No space left on device" in output and "Traceback" not in output
    (small_disk / "ballast").unlink()
    lab.build()
    assert lab.table() == whole.table()
