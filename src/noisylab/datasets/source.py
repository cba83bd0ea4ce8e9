"""What every reader gives, and what it is given."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from noisylab.datasets.value_range import ValueRange
from noisylab.errors import NoisylabError

if TYPE_CHECKING:
    import numpy as np

Role = Literal["train", "validation", "test"]


class AbsentError(NoisylabError):
    """The data is not on this machine and cannot be fetched. Its digest may still be known from data.lock."""


class UnreadableImage(NoisylabError):
    """A file that gives no image. `reason` says why without naming the file."""

    def __init__(self, origin: str, reason: str) -> None:
        super().__init__(origin, reason)
        self.origin = origin
        self.reason = reason

    def __str__(self) -> str:
        return f"cannot use {self.origin}: {self.reason}"


@dataclass(frozen=True)
class Split:
    """Samples in a fixed order. `image(i)` is uint8 of shape (H, W, 1 or 3) and may be called from several threads."""

    role: Role
    labels: "np.ndarray"
    origins: Sequence[str]
    image: Callable[[int], "np.ndarray"]
    from_files: bool
    """Whether the origins are paths. Otherwise they are numbers in an array."""
    facts: Mapping[str, "np.ndarray"] = field(default_factory=dict)
    """A number for each sample, where the user gave them: `true_labels`, and `groups` that no split may divide."""


@dataclass(frozen=True)
class Dataset:
    """A dataset as its source holds it. The training split is named `train`."""

    classes: Sequence[str]
    splits: Mapping[str, Split]
    rejected: Sequence[tuple[str, str]] = ()
    """(origin, reason) of each file that could not be used."""
    warnings: Sequence[str] = ()
    """What the user should hear about data that is usable, such as a class with no images."""
    value_range: ValueRange | None = None
    """By which its 16-bit, signed and float images became 8-bit, if it has any."""


@dataclass(frozen=True)
class Download:
    """One file to fetch. Without a published hash, the size is checked."""

    name: str
    urls: tuple[str, ...]
    size: int
    sha256: str | None = None


@dataclass(frozen=True)
class Reading:
    """What settles how a user's lists and folders are read."""

    encoding: str | None = None
    """Of a list without a byte-order mark. UTF-8 if it is not given."""
    path_column: str | None = None
    label_column: str | None = None
    splits: bool = True
    """Whether columns and folders that look like splits or groups are followed."""
    value_range: Sequence[float] | None = None
    """The values that become black and white in 16-bit, signed and float images. None fits them to the dataset."""


@dataclass(frozen=True)
class Location:
    """Where a dataset's files are."""

    paths: Mapping[str, Path]
    """The user's `path`, `labels` and the like from params.yaml, absolute. Keys that are not set are absent."""
    downloads: Path
    """The folder that holds this dataset's fetched files."""
    cache: Path
    """A folder for digests and unpacked archives. The user's own folders are never written to."""
    reading: Reading = Reading()


@dataclass(frozen=True)
class Content:
    """What a dataset holds, for keys. It does not depend on where the files are."""

    digest: str
    partial: bool = False
    classes: int | None = None
    """Their count, where only the files tell it."""
    notices: Sequence[str] = field(default=(), compare=False)
    """What was left out or looks wrong. Such rows change no digest, so no job would run to report them."""
    side: int | None = None
    """Of small square images, where only the images tell it."""


@dataclass(frozen=True)
class Source:
    """What planning knows about a dataset without opening it."""

    label: str
    reader: str
    """The short id of a module with `downloads`, `content` and `read`, each a function of (name, location)."""
    side: int | None
    """The side of its square images, or None where sizes vary and the images stream."""
    train_size: int | None
    class_count: int | None
    test_sets: tuple[str, ...] = ("test",)
    has_validation: bool = False
    """Whether it has a split of its own for choosing the epoch."""
    true_labels: bool = True
    """False where the training labels carry real noise and the true ones are unknown."""
    private: bool = False
    keys: tuple[str, ...] = ("path",)
    """The keys of `datasets.NAME` in params.yaml that hold paths."""
    class_map: Mapping[int, int] = field(default_factory=dict)
    """Which class turns into which under `classmap` noise."""

    @property
    def unit(self) -> str:
        """The reader's permanent id in full, as keys and specs have it."""
        return f"noisylab.{self.reader}"
