"""The reader of a dataset, which planning and packing share."""

import importlib
from collections.abc import Sequence
from typing import Any

from noisylab.errors import NoisylabError
from noisylab.pipeline.keys.units import module_of
from noisylab.pipeline.store.workspace import Workspace
from noisylab.plugins.loading import import_definition


def find_reader(workspace: Workspace, reader_id: str, plugins: Sequence[str] = (), unit: str = "") -> Any:
    """`unit` is that of the plug-in's function, if one gives the dataset."""
    reader = importlib.import_module(module_of(reader_id))
    if not unit:
        return reader
    if (definition := import_definition(workspace, plugins, [unit], "dataset")) is None:
        raise NoisylabError(f"{unit} was removed after this job was planned. Run the same command again.")
    return reader.Reader(definition)
