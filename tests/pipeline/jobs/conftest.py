import json
from contextlib import suppress
from dataclasses import replace

import pytest
import torch
from workspaces import Lab

from noisylab.pipeline.jobs.context import Paused
from noisylab.pipeline.jobs.runner import run_job
from noisylab.pipeline.plan.pending import WorkspaceState, pending_specs


class OneRun:
    """A planned run of three epochs, trained in this process."""

    def __init__(self, root):
        table = {"noises": ["clean"], "methods": ["ce"]}
        self.lab = Lab(root, {"recipes": {"cycle": {"epochs": 3}}, "tables": {"t": table}})
        self.plan = self.lab.plan()
        pending_specs(WorkspaceState(self.plan), ["t"])
        (self.job,) = self.plan.runs(["t"])

    def train(self, *, one_epoch=False, **options):
        job = replace(self.job, options=replace(self.job.options, **options))
        with suppress(Paused):
            run_job(job, self.plan.workspace, 0 if one_epoch else None)

    def read(self, name):
        return json.loads((self.lab.root / self.job.path / f"{name}.json").read_text())


@pytest.fixture
def one_run(tmp_path, own_tables_only):
    threads = torch.get_num_threads()
    yield OneRun(tmp_path / "lab")
    torch.set_num_threads(threads)
