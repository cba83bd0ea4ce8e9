from importlib import import_module
from pathlib import Path

import pytest
from miniatures import write_miniature

from noisylab.datasets.registry import FOLDER, SOURCES
from noisylab.datasets.source import Location
from noisylab.pipeline.keys.units import module_of


class Reader:
    """A dataset's reader, bound to a section of params.yaml."""

    def __init__(self, name, workspace, **section):
        self.name = name
        self.source = SOURCES.get(name, FOLDER)
        self.module = import_module(module_of(self.source.unit))
        self.paths = {key: Path(value) for key, value in section.items() if key != "kind" and value is not None}
        self.workspace = workspace
        self.location = Location(self.paths, workspace / "downloads", workspace / "cache")

    def at(self, **section):
        return Reader(self.name, self.workspace, **(self.paths | section))

    def downloads(self):
        return self.module.downloads(self.name, self.location)

    def content(self):
        return self.module.content(self.name, self.location)

    def read(self):
        return self.module.read(self.name, self.location)

    def samples(self):
        """Everything that reaches the shards."""
        dataset = self.read()
        return list(dataset.classes), {
            name: [(origin, split.labels[i], split.image(i).tobytes()) for i, origin in enumerate(split.origins)]
            for name, split in dataset.splits.items()
        }


@pytest.fixture
def reader(tmp_path):
    return lambda name, **section: Reader(name, tmp_path / "workspace", **section)


@pytest.fixture
def miniature(tmp_path, reader):
    return lambda name: reader(name, **write_miniature(name, tmp_path / "copies"))


@pytest.fixture
def full_fashion():
    folder = Path("/usr/share/datasets/fashion-mnist")
    if not folder.is_dir():
        pytest.skip("needs Debian's package dataset-fashion-mnist")
    return folder
