"""A planned job, typed by its kind, and its frozen spec. Settings are in the job's key, and options are not."""

import json
from dataclasses import asdict, dataclass, field, is_dataclass
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar

from pydantic import TypeAdapter, ValidationError

from noisylab.datasets.cuts import Cut
from noisylab.datasets.source import Download
from noisylab.errors import DamagedError
from noisylab.results import PREDICTIONS
from noisylab.results.corrupted_tests import missing_sets
from noisylab.results.layout import Table
from noisylab.results.run import Run
from noisylab.training.run_settings import RunSettings
from noisylab.utils.files import read_versioned, write_file, write_json

FORMAT = 1
DONE, DONE_WITH_WEIGHTS = "done", "done-with-weights"
TEST_ROLE = "test:"
"""With the name of a corrupted test set, the role of its shards or features among a run's inputs."""
CLEAN_FEATURES = "clean_features"
"""The role of the input that tells the features of corrupted images their precision. It is in no key."""
PHOTO_KIND = "photo_"
"""The kinds of the jobs behind the photo targets begin with this."""
UNSTORED_KINDS = ("download", "render", "photo_setup", "photo_chunk", "photo_files")
"""These jobs write to files that their key does not name, so they do their work whenever they are started."""
Form = Literal["table", "figure", "report"]


class Sparse:
    """Its JSON leaves out what is None."""


@dataclass(frozen=True)
class DownloadSettings:
    dataset: str
    files: list[Download]


@dataclass(frozen=True)
class BackboneSettings:
    name: str


@dataclass(frozen=True)
class PackSettings:
    content: str
    side: int | None
    train_size: int | Literal["all"]
    test_size: int | Literal["all"]


@dataclass(frozen=True)
class CutSettings(PackSettings):
    cut: Cut


@dataclass(frozen=True)
class CorruptSettings:
    rate: float
    seed: int
    severity: int
    constants: int | Literal["auto"]
    names: list[str]


@dataclass(frozen=True)
class CorruptTestsSettings:
    name: str
    severity: int


@dataclass(frozen=True)
class OpenSetSettings:
    rate: float
    seed: int
    content: str
    """The key of the outliers' shards."""


@dataclass(frozen=True)
class SyntheticLabels(Sparse):
    kind: str
    rate: float
    seed: int
    class_map: list[tuple[int, int]] | None = None


@dataclass(frozen=True)
class HumanLabels:
    kind: Literal["human"]
    set: str
    content: str


@dataclass(frozen=True)
class FeatureSettings:
    backbone: str
    """Its name, or the digest of its folder."""
    weights: str | None
    """The digest of a local file."""
    size: int | None
    precision: str


@dataclass(frozen=True)
class RenderSettings(Sparse):
    name: str
    form: Form
    tables: list[Table]
    shared: list[str] | None = None
    """For the report, the datasets whose images it may show, and below the tables whose data is absent."""
    unplanned: list[str] | None = None


@dataclass(frozen=True, kw_only=True)
class Options:
    absent: str | None = None
    """Why the job cannot be done here, if it cannot."""
    resources: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class DataOptions(Options):
    dataset: str
    workers: int
    reader: str = ""
    """The permanent id of its module."""
    paths: dict[str, str] = field(default_factory=dict)
    reading: dict[str, Any] = field(default_factory=dict)
    plugins: list[str] = field(default_factory=list)
    definition: str = ""
    """The unit of the plug-in's function that gives the dataset."""


@dataclass(frozen=True)
class CorrectedValue:
    """A value that the preset has changed since a release, under its name in a job's identity."""

    name: str
    before: Any
    after: Any
    reason: str


@dataclass(frozen=True)
class RunOptions(Options):
    module: str
    """That of the method: a plug-in's name, or the permanent id of one in the library."""
    plugins: list[str]
    weights: str | None
    device: str
    threads: int
    workers: int | Literal["auto"]
    jobs_per_gpu: int
    compile: bool | Literal["auto"]
    keep_weights: bool
    needs_predictions: bool = field(default=False, kw_only=True)
    """Whether a finished run is out of date all the same if it has not stored its test predictions."""
    max_minutes: int
    corrected: list[CorrectedValue] = field(default_factory=list)
    corrupted_tests: dict[str, str] = field(default_factory=dict)
    """By the name of each set that the run is evaluated on after training, the key of that result."""


@dataclass(frozen=True)
class FeatureOptions(Options):
    dataset: str
    folder: str | None
    weights: str | None
    device: str
    cores: int
    jobs_per_gpu: int


@dataclass(frozen=True)
class RenderOptions(Options):
    locks: dict[str, dict[str, Any]] = field(default_factory=dict)
    """What planning has to add to each lock file. Planning itself changes none."""


@dataclass(frozen=True)
class PhotoJobOptions(Options):
    dataset: str
    paths: dict[str, str]
    reading: dict[str, Any]
    backbone: str | None
    cache: str
    """The folder of the photo commands' cache. Every node takes the planner's, whatever its own environment says."""
    scan: str
    """The key of the record of scanned photos."""
    device: str
    threads: int
    jobs_per_gpu: int
    files: list[str] = field(default_factory=list)
    """The paths of a chunk's photos."""
    on_node: bool = False
    """Whether jobs on other machines may be using the cache. Only under a local Snakemake is that ruled out."""


SettingsOfKind = TypeVar("SettingsOfKind")
OptionsOfKind = TypeVar("OptionsOfKind", bound=Options)


def plain(value: Any) -> Any:
    """With dataclasses as dictionaries, as they are hashed and stored."""
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, str | int | dict) or not is_dataclass(value):
        return value
    return {name: plain(one) for name, one in vars(value).items() if one is not None or not isinstance(value, Sparse)}


@dataclass(frozen=True)
class Job(Generic[SettingsOfKind, OptionsOfKind]):
    __pydantic_config__ = {"extra": "forbid"}

    kind: str
    key: str
    path: str
    """What it makes, relative to the workspace."""
    title: str
    settings: SettingsOfKind
    code: dict[str, str]
    """The fingerprint of each unit of code, as it was at planning."""
    inputs: dict[str, str]
    """The path of each input, by role."""
    options: OptionsOfKind
    identity: dict[str, Any]
    """Everything that the key stands for, the inputs' part included, flattened. It tells why a run must be trained."""

    @property
    def keeps_weights(self) -> bool:
        return isinstance(self.options, RunOptions) and self.options.keep_weights

    @property
    def corrupted_tests(self) -> dict[str, str]:
        return self.options.corrupted_tests if isinstance(self.options, RunOptions) else {}

    def lacks_predictions(self, folder: Path) -> bool:
        """Whether the finished run in `folder` lacks the test predictions that a table's columns need.

        A run that diverged, or has no test set, has none to give.
        """
        if not (isinstance(self.options, RunOptions) and self.options.needs_predictions):
            return False
        return PREDICTIONS not in (run := Run(folder)).manifest.files and bool(run.summary["test"])

    def lacks_tests(self, folder: Path) -> bool:
        """Whether the finished run in `folder` has yet to be evaluated on a corrupted test set that is asked for."""
        return bool(missing_sets(Run(folder), self.corrupted_tests))

    @property
    def target(self) -> str:
        """The file that Snakemake sees. It is only a marker, since Snakemake deletes an output before its job runs."""
        return f"{self.path}/{DONE_WITH_WEIGHTS if self.keeps_weights else DONE}"

    def spec(self) -> dict[str, Any]:
        return {"format": FORMAT, **plain(self)}

    def freeze(self, path: Path) -> None:
        content = json.dumps(self.spec()).encode()
        if not path.exists() or path.read_bytes() != content:
            write_file(path, content)


DownloadJob = Job[DownloadSettings, Options]
BackboneJob = Job[BackboneSettings, Options]
PackJob = Job[CutSettings | PackSettings, DataOptions]
CorruptJob = Job[CorruptSettings | OpenSetSettings, DataOptions]
CorruptTestsJob = Job[CorruptTestsSettings, DataOptions]
LabelNoiseJob = Job[SyntheticLabels | HumanLabels, DataOptions]
FeaturesJob = Job[FeatureSettings, FeatureOptions]
TrainJob = Job[RunSettings, RunOptions]
RenderJob = Job[RenderSettings, RenderOptions]
PhotoJob = Job[dict[str, str], PhotoJobOptions]

JOB_TYPES: dict[str, Any] = {
    "download": DownloadJob,
    "backbone": BackboneJob,
    "pack": PackJob,
    "corrupt": CorruptJob,
    "corrupt_tests": CorruptTestsJob,
    "relabel": LabelNoiseJob,
    "features": FeaturesJob,
    "train": TrainJob,
    "render": RenderJob,
    **{PHOTO_KIND + step: PhotoJob for step in ("setup", "chunk", "audit", "clean", "classifier", "files")},
}


def load_job(path: Path) -> Job:
    content = read_versioned(path, FORMAT)
    del content["format"]
    try:
        job: Job = TypeAdapter(JOB_TYPES[content["kind"]]).validate_python(content)
    except (KeyError, TypeError, ValidationError):
        raise DamagedError(path, "it is not a job's spec") from None
    return job


@dataclass(frozen=True)
class Bundle:
    """Short runs that take turns in one job."""

    targets: list[str]
    """The marker of each run. The first needs the most memory."""
    minutes: int

    @staticmethod
    def spec_name(name: str) -> str:
        return f"state/bundles/{name}.json"

    def freeze(self, path: Path) -> None:
        write_json(path, {"format": FORMAT, **asdict(self)})

    @classmethod
    def load(cls, path: Path) -> "Bundle":
        stored = read_versioned(path, FORMAT)
        return cls(stored["targets"], stored["minutes"])
