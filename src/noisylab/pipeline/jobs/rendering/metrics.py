"""Importing the plug-ins' metrics that a table shows."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from noisylab.errors import NoisylabError
from noisylab.pipeline.store.workspace import Workspace
from noisylab.plugins.definitions import Definition
from noisylab.plugins.loading import import_definition
from noisylab.results.layout import Table


def import_metrics(workspace: Workspace, plugins: Sequence[str], units: Iterable[str]) -> dict[str, Definition]:
    found = {}
    for unit in units:
        if (definition := import_definition(workspace, plugins, [unit], "metric")) is None:
            raise NoisylabError(f"the code of {unit} has changed since it was planned. Run the same command again.")
        found[definition.name] = definition
    return found


def with_metrics(table: Table, workspace: Workspace) -> Table:
    """The table with its metrics' functions, which rendering needs and a frozen spec cannot hold."""
    return replace(table, definitions=import_metrics(workspace, table.plugins, (one.unit for one in table.metrics)))
