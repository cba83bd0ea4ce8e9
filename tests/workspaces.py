"""A workspace in a temporary folder, driven by the real commands."""

import csv
import fnmatch
import os
import re
import shutil
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from functools import cache
from pathlib import Path

from ruamel.yaml import YAML
from startup import forking

from noisylab.config.reading import merge
from noisylab.pipeline.commands.init import COPIED, SOURCE, update_workspace
from noisylab.pipeline.plan.pending import WorkspaceState, pending_specs
from noisylab.pipeline.plan.plan import Plan
from noisylab.pipeline.sharing.privacy import protect_private_data
from noisylab.pipeline.store.specs import load_job
from noisylab.pipeline.store.workspace import Workspace
from noisylab.utils.files import write_file

TINY = {
    "targets": ["t"],
    "datasets": {"fashion_sample": {"train_size": 120, "test_size": 60}},
    "recipes": {name: {"epochs": 2, "widths": [4, 8], "batch_size": 32} for name in ("cycle", "dual")},
    "tables": {"t": {"datasets": ["fashion_sample"], "noises": ["0.2y+0.3x"], "methods": ["ce", "gce"], "seeds": [0]}},
}
ENVIRONMENT = {
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    "CUDA_VISIBLE_DEVICES": "",
    "NOISYLAB_MIRROR": "file:///no-test-may-download",
    **{f"GIT_{role}_NAME": "Test" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_EMAIL": "test@example.org" for role in ("AUTHOR", "COMMITTER")},
}
LOOKS_MAY_WRITE = ("state", ".snakemake")
fork_server = cache(forking.start_server)


class Lab:
    forks = True
    """Whether commands are spared their imports (see startup/forking.py)."""

    def __init__(self, root, *overrides, fresh=True):
        self.root, self.params = Path(root), merge(TINY, *overrides)
        self.env, self._seen = os.environ | ENVIRONMENT, Counter()
        if fresh:
            for name in COPIED:
                write_file(self.root / name, (SOURCE / name).read_bytes())
            self.edit()

    def edit(self, *overrides):
        self.params = merge(self.params, *overrides)
        YAML().dump(self.params, self.root / "params.yaml")

    def forking_env(self):
        return self.env | fork_server() if self.forks else self.env

    def run(self, *command, ok=True, **options):
        """The output of a command that must succeed, or with `ok=False` must fail."""
        env = self.env if options else self.forking_env()  # A fork would escape a limit.
        done = subprocess.run(
            [str(part) for part in command], cwd=self.root, env=env, text=True, timeout=900,
            stdout=subprocess.PIPE, stderr=subprocess.STDOUT, stdin=subprocess.DEVNULL, **options,
        )  # fmt: skip
        assert (done.returncode == 0) == ok, done.stdout
        return done.stdout

    def start(self, *command):
        """A command in the background, leading a process group of its own."""
        with (self.root.parent / "background.log").open("a") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            return subprocess.Popen(command, cwd=self.root, env=self.forking_env(), process_group=0, **streams)

    def snakemake(self, *arguments, **options):
        return self.run("snakemake", *(arguments or ["results/t.csv"]), "--cores", "2", **options)

    def build(self, tool="snakemake"):
        """Bring the table up to date, and give what had to be trained."""
        self.snakemake() if tool == "snakemake" else self.run("dvc", "repro")
        return self.newly_trained()

    def newly_trained(self):
        """`method/seedN` of each run that was trained since the last call."""
        logs = (self.root / "logs" / "runs").rglob("*.log")
        now = Counter({log: log.read_text().count(" finished: ") for log in logs})
        new, self._seen = now - self._seen, now
        return sorted(f"{log.parent.name}/{log.name.partition('-')[0]}" for log in new.elements())

    def logs(self):
        """A running Snakemake deletes a rule's log as its job starts, so one that vanishes is left out."""
        texts = []
        for folder, _, names in sorted(os.walk(self.root / "logs")):
            for name in sorted(fnmatch.filter(names, "*.log")):
                with suppress(FileNotFoundError):
                    texts.append(Path(folder, name).read_text())
        return "".join(texts)

    def table(self, name="t"):
        return (self.root / "results" / f"{name}.csv").read_bytes()

    def rows(self, name="t"):
        return list(csv.DictReader(self.table(name).decode().splitlines()))

    def plan(self):
        return Plan(Workspace(self.root, self.root))

    def one(self, pattern):
        (path,) = self.root.glob(pattern)
        return path

    def specs(self, *targets):
        """`run` also captures the notices, which `plan` writes to stderr."""
        return [line for line in self.run("noisylab", "plan", *targets).splitlines() if line.endswith(".json")]

    def snapshot(self):
        """The time and content of all that lies outside state/ and Snakemake's own folder."""
        paths = (path for path in self.root.rglob("*") if path.relative_to(self.root).parts[0] not in LOOKS_MAY_WRITE)
        return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in paths}

    def use_dvc(self):
        self.run("git", "init", "--quiet")
        self.run("dvc", "init", "--quiet")
        update_workspace(Workspace(self.root, self.root))
        self.commit()
        return self

    def commit(self):
        self.run("git", "add", "--all")
        self.run("git", "commit", "--quiet", "--allow-empty", "--message", "step")

    def use_own_copy_of_the_package(self):
        """Gives the copy's folder, whose code a test may edit."""
        copy = self.root.parent / "checkout"
        copy_sources(copy, "src", "workflow")
        self.env["PYTHONPATH"] = f"{copy / 'src'}{os.pathsep}{self.env['PYTHONPATH']}"
        return copy / "src" / "noisylab"


def copy_sources(target, *folders):
    """With their bytecode, but for what another process is just writing."""
    for folder in folders:
        shutil.copytree(SOURCE / folder, target / folder, ignore=shutil.ignore_patterns("*.pyc.*"))


def rewrite(path, pattern, replacement):
    text, count = re.subn(pattern, replacement, path.read_text(), count=1)
    assert count == 1
    path.write_text(text)


def wait_for(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return result


def train_here(lab, *tables):
    """Train what is pending in this process, which spares a start for each job. Gives the runs' folders."""
    from noisylab.pipeline.jobs.runner import run_job

    plan = lab.plan()
    state, runs = WorkspaceState(plan), plan.runs(tables or ["t"])
    state.schedule(runs)
    state.freeze([])
    for job in state.pending.values():
        run_job(job, plan.workspace)
    return [lab.root / run.path for run in runs]


def build_here(lab, *targets):
    """Make the targets in this process, as `noisylab plan` and `noisylab job` would. Gives the jobs that ran."""
    from noisylab.pipeline.jobs.runner import run_job

    protect_private_data(plan := lab.plan())
    jobs = [
        load_job(lab.root / spec)
        for spec in pending_specs(WorkspaceState(plan, restore=True), list(targets or plan.targets))
    ]
    for job in jobs:
        run_job(job, plan.workspace)
    return jobs
