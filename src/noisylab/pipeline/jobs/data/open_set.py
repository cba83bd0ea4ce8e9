"""Open-set noise: images from outside the classes take the place of training images, and get their labels."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from noisylab.errors import NoisylabError
from noisylab.pipeline.jobs.context import Context
from noisylab.pipeline.store.specs import CorruptJob
from noisylab.shards.read import ShardedSplit
from noisylab.shards.write import LARGE_PER_SHARD, SMALL_PER_SHARD, Sample, encode_compressed, encode_raw, write_split
from noisylab.utils.streams import Stream, generator


def _fitted(image: Image.Image, shape: tuple[int, int, int] | None) -> np.ndarray:
    image = image.convert("L" if shape and shape[2] == 1 else "RGB")
    return np.atleast_3d(np.asarray(ImageOps.fit(image, shape[:2]) if shape else image))


def run(context: Context[CorruptJob]) -> dict[str, Any]:
    settings, clean = context.job.settings, ShardedSplit(context.input("clean"))
    outliers, count, labels = ShardedSplit(context.input("outliers")), round(settings.rate * len(clean)), clean.labels
    if count > len(outliers):
        raise NoisylabError(
            f"{count:,} images must be replaced, but there are only {len(outliers):,} outliers."
            f" Lower the rate to {100 * len(outliers) // len(clean) / 100:g} or less, or give more `outliers`."
        )
    rng = generator(settings.seed, Stream.OUTLIERS_OR_HOLD_OUT)
    rows, strangers = (rng.permutation(len(split))[:count].tolist() for split in (clean, outliers))
    replacements = dict(zip(rows, strangers, strict=True))

    def samples(chunk: np.ndarray) -> Iterator[Sample]:
        for row in np.searchsorted(clean.samples, chunk).tolist():
            pixels = _fitted(outliers.image(replacements[row]), clean.shape)
            image = encode_raw(pixels) if clean.shape else encode_compressed(pixels, lossless=True)
            notes = {"corruption": "outlier", "outlier": int(outliers.samples[replacements[row]])}
            yield Sample(int(clean.samples[row]), int(labels[row]), image, notes)

    per_shard, workers = SMALL_PER_SHARD if clean.shape else LARGE_PER_SHARD, context.job.options.workers
    write_split(context.out, "train", clean.samples[sorted(rows)], samples, per_shard=per_shard, workers=workers)
    return {"shape": clean.shape, "count": count, "realised_rate": count / len(clean), "open_set": True}
