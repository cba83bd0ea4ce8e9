"""Open-set noise: images from outside the classes take the place of training images, and get their labels."""

from typing import Any

import numpy as np
from PIL import Image, ImageOps

from noisylab.errors import NoisylabError
from noisylab.pipeline.jobs.context import Context
from noisylab.pipeline.store.specs import CorruptJob
from noisylab.shards.read import ShardedSplit
from noisylab.shards.write import (
    write_versions,
)
from noisylab.utils.streams import Stream, generator


def _fitted(image: Image.Image, shape: tuple[int, int, int] | None) -> np.ndarray:
    image = image.convert("L" if shape and shape[2] == 1 else "RGB")
    return np.atleast_3d(np.asarray(ImageOps.fit(image, shape[:2]) if shape else image))


def run(context: Context[CorruptJob]) -> dict[str, Any]:
    settings, clean = context.job.settings, ShardedSplit(context.input("clean"))
    outliers, count = ShardedSplit(context.input("outliers")), round(settings.rate * len(clean))
    if count > len(outliers):
        raise NoisylabError(
            f"{count:,} images must be replaced, but there are only {len(outliers):,} outliers."
            f" Lower the rate to {100 * len(outliers) // len(clean) / 100:g} or less, or give more `outliers`."
        )
    rng = generator(settings.seed, Stream.OUTLIERS_OR_HOLD_OUT)
    rows, chosen = (rng.permutation(len(split))[:count].tolist() for split in (clean, outliers))
    replacements = dict(zip(rows, chosen, strict=True))

    write_versions(
        context.out,
        clean,
        np.array(sorted(rows), np.int64),
        lambda row: _fitted(outliers.image(replacements[row]), clean.shape),
        context.job.options.workers,
        lambda row: {"corruption": "outlier", "outlier": int(outliers.samples[replacements[row]])},
    )
    return {"shape": clean.shape, "count": count, "realised_rate": count / len(clean), "open_set": True}
