"""A dataset as planning has found it."""

from dataclasses import dataclass

from noisylab.config.params import DatasetParams
from noisylab.datasets.source import Content, Source
from noisylab.pipeline.plan.resources import sample_count
from noisylab.pipeline.store.workspace import PRIVATE, SHARDS


@dataclass(frozen=True)
class PlannedData:
    name: str
    root: str
    """The dataset whose files are read, of which this may be a variant."""
    source: Source
    params: DatasetParams
    content: Content
    absent: str | None
    """Why the raw data cannot be read here, if it cannot."""
    definition: str
    """The unit of the plug-in's function that gives it, if one does."""

    @property
    def label(self) -> str:
        return self.name if self.params.kind or self.params.base else self.source.label

    @property
    def shared(self) -> bool:
        return self.params.share or not self.source.private

    @property
    def folder(self) -> str:
        return f"{SHARDS if self.shared else PRIVATE}/{self.name}"

    @property
    def side(self) -> int | None:
        return self.source.side or self.content.side if self.params.image_size == "native" else self.params.image_size

    @property
    def samples(self) -> int:
        return sample_count(self.source, self.params.train_size)
