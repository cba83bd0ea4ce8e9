"""The job that writes corrupted images. Its shards hold only those samples, under their keys in the clean shards."""

from typing import Any

import numpy as np

from noisylab.noise.corruptions import choose_corruptions, constants_for, corrupt
from noisylab.pipeline.jobs.context import Context
from noisylab.pipeline.jobs.data import open_set
from noisylab.pipeline.store.specs import CorruptJob, OpenSetSettings
from noisylab.shards.read import ShardedSplit
from noisylab.shards.write import (
    write_versions,
)
from noisylab.utils.streams import Stream, generator


def run(context: Context[CorruptJob]) -> dict[str, Any]:
    if isinstance(settings := context.job.settings, OpenSetSettings):
        return open_set.run(context)
    clean = ShardedSplit(context.input("clean"))
    names, seed = settings.names, settings.seed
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

    def pixels(row: int) -> np.ndarray:
        return corrupted(clean.pixels(row)[None], np.array([row]))[0] if images is None else images[row]

    chosen, workers = np.flatnonzero(choices >= 0), context.job.options.workers
    index = write_versions(context.out, clean, chosen, pixels, workers, lambda row: {"corruption": names[choices[row]]})
    return {
        "shape": clean.shape,
        "count": len(index),
        "realised_rate": len(index) / len(clean),
        "corruptions": {name: int((choices == choice).sum()) for choice, name in enumerate(names)},
        "severity": settings.severity,
        "constants": constants,
    }
