"""A planned job, and its frozen spec."""

import json
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

from noisylab.errors import DamagedError
from noisylab.files import check_format, read_json, write_file

FORMAT = 1
KEY_LENGTH = 16
DONE = "done"
DONE_WITH_WEIGHTS = "done-with-weights"

WORKERS = {
    "download": "noisylab.jobs.download",
    "backbone": "noisylab.jobs.backbone",
    "pack": "noisylab.jobs.pack",
    "corrupt": "noisylab.jobs.corrupt",
    "relabel": "noisylab.jobs.relabel",
    "train": "noisylab.jobs.train",
    "render": "noisylab.jobs.render",
}
"""For each kind of job, the module whose `run(context)` does it."""
HUMAN_LABELS = "noisylab.datasets.human"


@dataclass(frozen=True)
class Job:
    kind: str
    key: str
    path: str
    """What it makes, relative to the workspace."""
    title: str
    settings: dict[str, Any]
    """What can change the result. The key covers these, the code, and the keys of the inputs."""
    code: dict[str, str] = field(default_factory=dict)
    """The fingerprint of each unit of code, as it was at planning."""
    inputs: dict[str, str] = field(default_factory=dict)
    """The path of each input, by role."""
    options: dict[str, Any] = field(default_factory=dict)
    """What cannot change the result: paths, counts of workers, resources."""
    identity: dict[str, Any] = field(default_factory=dict)
    """Everything that the key stands for, the inputs' part included, flattened. It tells why a run is due."""

    @property
    def target(self) -> str:
        """The file that Snakemake sees. It is only a marker, since Snakemake deletes an output before its job runs."""
        return f"{self.path}/{DONE_WITH_WEIGHTS if self.options.get('keep_weights') else DONE}"

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT, **vars(self)}, indent=1, default=asdict) + "\n"

    def freeze(self, spec: Path) -> None:
        content = self.to_json().encode()
        if not spec.exists() or spec.read_bytes() != content:
            write_file(spec, content)

    @classmethod
    def load(cls, spec: Path) -> "Job":
        content = read_json(spec)
        check_format(spec, content.pop("format", None) if isinstance(content, dict) else None, FORMAT)
        if content.keys() != {known.name for known in fields(cls)}:
            raise DamagedError(spec, "it is not a job's spec")
        return cls(**content)
