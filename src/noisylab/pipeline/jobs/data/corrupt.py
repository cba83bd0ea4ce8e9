"""The job that writes corrupted images. Its shards hold only those samples, under their keys in the clean shards."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from noisylab.noise.corruptions import choose_corruptions, constants_for, corrupt
from noisylab.pipeline.jobs.context import Context
from noisylab.pipeline.jobs.data import open_set
from noisylab.pipeline.store.specs import CorruptJob, OpenSetSettings
from noisylab.shards.read import ShardedSplit
from noisylab.shards.write import LARGE_PER_SHARD, SMALL_PER_SHARD, Sample, encode_compressed, encode_raw, write_split
from noisylab.utils.streams import Stream, generator


def run(context: Context[CorruptJob]) -> dict[str, Any]:
    if isinstance(settings := context.job.settings, OpenSetSettings):
        return open_set.run(context)
    clean = ShardedSplit(context.input("clean"))
    names, seed, labels = settings.names, settings.seed, clean.labels
    usual = constants_for(clean.shape[0]) if clean.shape else 224
    constants = usual if settings.constants == "auto" else settings.constants
    choices = choose_corruptions(len(clean), settings.rate, names, generator(seed, Stream.CORRUPTED_SAMPLES))
    images = clean.array() if clean.shape else None

    def corrupted(batch: np.ndarray, rows: np.ndarray) -> np.ndarray:
        name = names[choices[rows[0]]]
        return corrupt(batch, name, settings.severity, constants=constants, seed=seed, samples=clean.samples[rows])

    if images is not None:
        for choice in np.unique(choices[choices >= 0]):
            rows = np.flatnonzero(choices == choice)
            images[rows] = corrupted(images[rows], rows)

    def samples(chunk: np.ndarray) -> Iterator[Sample]:
        for row in np.searchsorted(clean.samples, chunk).tolist():
            if images is not None:
                image = encode_raw(images[row])
            else:
                image = encode_compressed(corrupted(clean.pixels(row)[None], np.array([row]))[0], lossless=True)
            yield Sample(int(clean.samples[row]), int(labels[row]), image, {"corruption": names[choices[row]]})

    per_shard, workers = SMALL_PER_SHARD if clean.shape else LARGE_PER_SHARD, context.job.options.workers
    index = write_split(
        context.out, "train", clean.samples[choices >= 0], samples, per_shard=per_shard, workers=workers
    )
    return {
        "shape": clean.shape,
        "count": len(index),
        "realised_rate": len(index) / len(clean),
        "corruptions": {name: int((choices == choice).sum()) for choice, name in enumerate(names)},
        "severity": settings.severity,
        "constants": constants,
    }
