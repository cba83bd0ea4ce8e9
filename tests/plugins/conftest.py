import json
import sys

import numpy as np
import pytest
import torch
from workspaces import Lab

from noisylab.pipeline.jobs.runner import run_job
from noisylab.pipeline.plan.pending import WorkspaceState, pending_specs
from noisylab.shards.read import ShardedSplit


class Bench(Lab):
    """A workspace whose jobs run in this process."""

    def write(self, text, name="own_lab.py"):
        (self.root / name).write_text(text)

    def train(self):
        plan = self.plan()
        pending_specs(WorkspaceState(plan), ["t"])
        for job in plan.runs(["t"]):
            run_job(job, plan.workspace)
        return plan.runs(["t"])

    def keys(self):
        return {job.settings.method.name: job.key for job in self.plan().runs(["t"])}

    def read(self, job, name):
        return json.loads((self.root / job.path / f"{name}.json").read_text())

    def scores(self, job):
        return dict(np.load(self.root / job.path / "scores.npz"))

    def shards(self, job, role="clean", split="train"):
        return ShardedSplit(self.root / job.inputs[role], split)


@pytest.fixture
def bench(tmp_path, monkeypatch, own_tables_only):
    monkeypatch.setattr(sys, "path", list(sys.path))
    threads = torch.get_num_threads()

    def make(plugin=None, *, table=(), recipe=(), **params):
        usual = {"tables": {"t": {"noises": ["clean"], "methods": ["ce"]}}, "plugins": ["own_lab.py"] * bool(plugin)}
        lab = Bench(tmp_path / "lab", usual, {"tables": {"t": dict(table)}, "recipes": {"cycle": dict(recipe)}}, params)
        if plugin:
            lab.write(plugin)
        return lab

    yield make
    torch.set_num_threads(threads)
    for name in [name for name in sys.modules if name.startswith("own_")]:
        del sys.modules[name]
