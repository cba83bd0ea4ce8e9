"""What the worker of a job is given."""

from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from noisylab.errors import NoisylabError
from noisylab.pipeline.keys.fingerprints import Code
from noisylab.pipeline.store.specs import Job
from noisylab.pipeline.store.workspace import Workspace
from noisylab.plugins.loading import find_roots

Planned = TypeVar("Planned", bound=Job)


class Paused(Exception):
    """The job's slice of time is over. Its checkpoint is saved, and the same command carries on."""


@dataclass(frozen=True)
class Context(Generic[Planned]):
    job: Planned
    workspace: Workspace
    deadline: float | None = None
    """On the clock of `time.monotonic`."""
    workers: int = 0
    """Processes that may decode a run's streamed images on this machine."""
    scratch: bool = False
    """Whether the run is trained apart, and never published."""

    @property
    def work(self) -> Path:
        """The job's own folder, which outlives a crash."""
        return (self.workspace.scratch if self.scratch else self.workspace.work)(self.job.path)

    @property
    def out(self) -> Path:
        """Where the worker writes its files. The folder is published when the worker returns."""
        return self.work / "building"

    def check_code(self) -> None:
        """Edited code must not store results under the key of the old. Call it again once all is imported."""
        code = Code(find_roots(self.workspace, getattr(self.job.options, "plugins", [])))
        for unit, planned in self.job.code.items():
            if code.fingerprint(unit) != planned:
                raise NoisylabError(
                    f"the code of {unit} has changed since this job was planned. Run the same command again."
                )

    def input(self, role: str) -> Path:
        return self.workspace.root / self.job.inputs[role]
