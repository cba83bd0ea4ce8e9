"""The job that writes a dataset's test images under one corruption and severity. Every run shares these shards."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from noisylab.noise.corruptions import constants_for, corrupt_test_images
from noisylab.pipeline.jobs.context import Context
from noisylab.pipeline.store.specs import CorruptTestsJob
from noisylab.shards.manifest import Manifest
from noisylab.shards.read import ShardedSplit
from noisylab.shards.write import LARGE_PER_SHARD, SMALL_PER_SHARD, Sample, encode_compressed, encode_raw, write_split


def _write(context: Context[CorruptTestsJob], clean: ShardedSplit, constants: int) -> None:
    settings, labels = context.job.settings, clean.labels
    corrupt = partial(corrupt_test_images, name=settings.name, severity=settings.severity, constants=constants)
    images = corrupt(clean.array(), samples=clean.samples) if clean.shape else None

    def samples(chunk: np.ndarray) -> Iterator[Sample]:
        for row in np.searchsorted(clean.samples, chunk).tolist():
            if images is not None:
                image = encode_raw(images[row])
            else:
                (pixels,) = corrupt(clean.pixels(row)[None], samples=clean.samples[[row]])
                image = encode_compressed(pixels, lossless=True)
            yield Sample(int(clean.samples[row]), int(labels[row]), image)

    per_shard, workers = SMALL_PER_SHARD if clean.shape else LARGE_PER_SHARD, context.job.options.workers
    write_split(context.out, clean.split, clean.samples, samples, per_shard=per_shard, workers=workers)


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
