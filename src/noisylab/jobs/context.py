"""What the worker of a job is given."""

from dataclasses import dataclass
from pathlib import Path

from noisylab.plan.job import Job
from noisylab.plan.workspace import Workspace


class Paused(Exception):
    """The job's slice of time is over. Its checkpoint is saved, and the same command carries on."""


@dataclass(frozen=True)
class Context:
    job: Job
    workspace: Workspace
    deadline: float | None = None
    """On the clock of `time.monotonic`."""

    @property
    def work(self) -> Path:
        """The job's own folder, which outlives a crash."""
        return self.workspace.work(self.job.path)

    @property
    def out(self) -> Path:
        """Where the worker writes its files. The folder is published when the worker returns."""
        return self.work / "building"

    def input(self, role: str) -> Path:
        return self.workspace.root / self.job.inputs[role]
