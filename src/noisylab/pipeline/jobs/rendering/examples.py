"""What the report takes from shards that may be passed on: class names, and corrupted and relabelled samples."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from noisylab.errors import DamagedError
from noisylab.results.layout import Cell, Table
from noisylab.results.report.examples import Example
from noisylab.results.run import Run
from noisylab.shards.manifest import Manifest
from noisylab.shards.read import Images, ShardedSplit

PER_KIND = 6


def _examples(cell: Cell, inputs: dict[str, str], root: Path) -> Iterator[Example]:
    clean = ShardedSplit(root / inputs["clean"])
    corrupted = ShardedSplit(root / inputs["images"]) if "images" in inputs else None
    true, classes = clean.labels, clean.manifest.facts["classes"]
    given = ShardedSplit(root / inputs["labels"]).labels if "labels" in inputs else true
    corruptions = {}
    if corrupted is not None:
        for position, sample in enumerate(corrupted.samples[:PER_KIND]):
            corruptions[int(np.searchsorted(clean.samples, sample))] = corrupted.notes(position)["corruption"]
    whole = ~np.isin(clean.samples, [] if corrupted is None else corrupted.samples)
    rows = np.array([*corruptions, *np.flatnonzero((given != true) & whole)[:PER_KIND]], np.int64)
    for position, row in enumerate(rows.tolist()):
        image = np.atleast_3d(np.asarray(Images(clean, corrupted, rows)(position)))
        yield Example(
            cell.dataset_label, cell.noise, image, classes[true[row]], classes[given[row]], corruptions.get(row)
        )


def class_names(tables: list[Table], root: Path, shared: list[str]) -> dict[str, list[str]]:
    """By `shared` dataset, where this clone has its shards."""
    found: dict[str, list[str]] = {}
    for cell in (
        cell for table in tables for cell in table.cells if cell.dataset in shared and cell.dataset not in found
    ):
        with suppress(DamagedError):
            shards = Run(root / cell.runs[0].path).spec["inputs"]["clean"]
            found[cell.dataset] = Manifest(root / shards).facts["classes"]
    return found


def collect_examples(tables: list[Table], root: Path, shared: list[str]) -> list[Example]:
    """A few for each dataset and noise. Only `shared` datasets give any, since the report is tracked."""
    found: dict[tuple[str, str], list[Example]] = {}
    for cell in (cell for table in tables for cell in table.cells):
        if cell.dataset in shared and (cell.dataset, cell.noise) not in found:
            with suppress(DamagedError):  # The run is not finished, or this clone has no shards.
                inputs = Run(root / cell.runs[0].path).spec["inputs"]
                found[cell.dataset, cell.noise] = list(_examples(cell, inputs, root))
    return [example for examples in found.values() for example in examples]
