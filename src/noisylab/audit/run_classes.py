"""The class names for the export of a run, which a run on private data does not hold."""

import importlib
import shlex
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from noisylab.config.datasets import lineage, source_of
from noisylab.config.reading import read_params
from noisylab.datasets.source import Dataset
from noisylab.errors import NoisylabError
from noisylab.pipeline.store.specs import DONE
from noisylab.pipeline.store.weights import find_names
from noisylab.pipeline.store.workspace import PRIVATE, Workspace


def _read_if_unchanged(workspace: Workspace, dataset: str, digest: str) -> Dataset | None:
    """The user's own files, if they are here and hold what the run was trained on."""
    with suppress(NoisylabError):
        root, params = lineage(dataset, read_params(workspace).datasets)
        reader = importlib.import_module(source_of(root, params).reader)
        location = workspace.location(root, params.paths(), params.reading())
        if reader.content(root, location).digest == digest:
            return reader.read(root, location)
    return None


def run_classes(facts: Mapping[str, Any], spec: Mapping[str, Any], workspace: Workspace) -> list[str]:
    """`facts` is the header of the run's weights, and `spec` its spec.json."""
    shards = spec["inputs"]["clean"]
    if names := facts.get("classes") or find_names(workspace, shards):
        return list(names)
    *_, dataset, folder = shards.split("/")
    if found := _read_if_unchanged(workspace, dataset, spec["identity"]["pack.content"]):
        return list(found.classes)[: facts["class_count"]]  # The classes that are set aside come last.
    command = shlex.join(["snakemake", "--cores", "2", f"{PRIVATE}/{dataset}/{folder}/{DONE}"])
    raise NoisylabError(
        f"{dataset} is private, so this run does not hold its class names, and {workspace.root} does not have its"
        f" shards. Export the run in the workspace that trained it, or bring the data here and run: {command}"
    )
