"""The job that writes a dataset's test images under one corruption and severity. Every run shares these shards."""

from functools import partial
from typing import Any

import numpy as np

from noisylab.noise.corruptions import constants_for, corrupt_test_images
from noisylab.pipeline.jobs.context import Context
from noisylab.pipeline.store.specs import CorruptTestsJob
from noisylab.shards.manifest import Manifest
from noisylab.shards.read import ShardedSplit
from noisylab.shards.write import (
    write_versions,
)


def _write(context: Context[CorruptTestsJob], clean: ShardedSplit, constants: int) -> None:
    settings = context.job.settings
    corrupt = partial(corrupt_test_images, name=settings.name, severity=settings.severity, constants=constants)
    images = corrupt(clean.array(), samples=clean.samples) if clean.shape else None

    def pixels(row: int) -> np.ndarray:
        return corrupt(clean.pixels(row)[None], samples=clean.samples[[row]])[0] if images is None else images[row]

    write_versions(context.out, clean, np.arange(len(clean)), pixels, context.job.options.workers)


def run(context: Context[CorruptTestsJob]) -> dict[str, Any]:
    settings, facts = context.job.settings, Manifest(context.input("clean")).facts
    constants = constants_for(facts["shape"][0]) if facts["shape"] else 224
    splits = {name: split for name, split in facts["splits"].items() if split["role"] == "test"}
    for name in splits:
        _write(context, ShardedSplit(context.input("clean"), name), constants)
    return {
        "shape": facts["shape"],
        "splits": {name: {"role": "test", "count": split["count"]} for name, split in splits.items()},
        "corruption": settings.name,
        "severity": settings.severity,
        "constants": constants,
    }
