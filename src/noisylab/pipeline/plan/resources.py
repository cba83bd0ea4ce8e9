"""What a job asks of a cluster. The numbers are generous guesses: a job that runs out of time resumes."""

import math
from typing import Any

from noisylab.datasets.source import Source
from noisylab.recipe import STREAMED_SIDE

SECONDS_PER_MEGAPIXEL = {
    "small_cnn": 0.03,
    "compact_cnn": 0.04,
    "resnet18": 0.12,
    "preact_resnet18": 0.12,
    "resnet34": 0.2,
}
"""Of training on a mid-range GPU, with the stem for small images. The large stem needs a sixteenth of it."""
OTHER_NETWORKS = 0.4
HEADROOM = 3
"""For methods with several stages or several passes."""
START_MINUTES = 15
UNKNOWN_SIZE = 200_000
STREAMING_CORES = 8
"""What a run on streamed images asks for under `workers: auto`. Few nodes have less for each GPU."""
CPU_WORKERS = 4
SECONDS_PER_VECTOR, SECONDS_PER_EMBEDDING = 2e-5, 0.005
"""To train a head, and to embed an image with EMBEDDING_CORES and no GPU."""
EMBEDDING_CORES, WIDEST_FEATURES = 8, 2048
SECONDS_PER_PHOTO = {"chunk": 0.03, "audit": 0.005, "clean": 0.005, "classifier": 0.01}
"""For each job behind the photo targets, with EMBEDDING_CORES and no GPU."""


def sample_count(source: Source, train_size: int | str) -> int:
    whole = source.train_size or UNKNOWN_SIZE
    return min(whole, train_size) if isinstance(train_size, int) else whole


def training_resources(
    recipe: dict[str, Any], members: int, samples: int, side: int | None, execution: dict[str, Any]
) -> dict[str, int]:
    if recipe.get("features"):
        passes = recipe["epochs"] * (recipe["epoch_samples"] or samples) * members
        minutes = START_MINUTES + math.ceil(HEADROOM * passes * SECONDS_PER_VECTOR / 60)
        megabytes = 4000 + math.ceil(samples * 8 * WIDEST_FEATURES / 1e6)
        return {"minutes": min(minutes, execution["max_minutes"]), "mem_mb": megabytes, "cpus": execution["threads"]}
    size = recipe["image_size"] or side or STREAMED_SIDE
    megapixels = recipe["epochs"] * (recipe["epoch_samples"] or samples) * members * size**2 / 1e6
    seconds = megapixels * SECONDS_PER_MEGAPIXEL.get(recipe["network"], OTHER_NETWORKS) / (16 if size > 64 else 1)
    workers = 0 if side else execution["workers"]
    if workers == "auto":
        workers = CPU_WORKERS if execution["device"] == "cpu" else max(1, STREAMING_CORES - execution["threads"])
    data_mb = 4 * samples * 3 * side**2 / 1e6 if side else 1000 * (1 + workers)
    return {
        "minutes": min(START_MINUTES + math.ceil(HEADROOM * seconds / 60), execution["max_minutes"]),
        "mem_mb": (4000 if recipe["network"] == "small_cnn" else 8000) + math.ceil(data_mb),
        "cpus": execution["threads"] + workers,
    }


def features_resources(samples: int, side: int | None, execution: dict[str, Any]) -> dict[str, int]:
    minutes = START_MINUTES + math.ceil(HEADROOM * samples * SECONDS_PER_EMBEDDING / 60)
    megabytes = 8000 + math.ceil(samples * (8 * WIDEST_FEATURES + 3 * (side or 0) ** 2) / 1e6)
    return {"minutes": min(minutes, execution["max_minutes"]), "mem_mb": megabytes, "cpus": EMBEDDING_CORES}


def photo_resources(step: str, photos: int, max_minutes: int) -> dict[str, int]:
    minutes = START_MINUTES + math.ceil(HEADROOM * photos * SECONDS_PER_PHOTO[step] / 60)
    megabytes = (2000 if step == "clean" else 8000) + math.ceil(photos * 8 * WIDEST_FEATURES / 1e6)
    return {
        "minutes": min(minutes, max_minutes),
        "mem_mb": megabytes,
        "cpus": 1 if step == "clean" else EMBEDDING_CORES,
    }


def data_resources(samples: int, side: int | None, execution: dict[str, Any]) -> dict[str, int]:
    return {
        "minutes": min(START_MINUTES + samples // 3000, execution["max_minutes"]),
        "mem_mb": 2000 + math.ceil(samples * (3 * 3 * side**2 if side else 4000) / 1e6),
        "cpus": CPU_WORKERS if execution["workers"] == "auto" else max(1, execution["workers"]),
    }
