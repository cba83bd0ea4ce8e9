"""The job that writes noisy labels: tars with one label for each key of the clean shards, and no image."""

import copy
import logging
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from PIL import ImageOps

from noisylab.datasets.published import cifar_n as human
from noisylab.errors import NoisylabError
from noisylab.noise.labels import NoisyLabels, add_label_noise, dominance_warning, realised_matrix
from noisylab.pipeline.jobs.context import Context
from noisylab.pipeline.store.specs import HumanLabels, LabelNoiseJob, SyntheticLabels
from noisylab.plugins.definitions import Definition
from noisylab.plugins.loaded_modules import LoadedModules
from noisylab.plugins.loading import import_definition
from noisylab.shards.read import ShardedSplit
from noisylab.shards.write import Sample, write_split
from noisylab.utils.streams import Stream, generator

log = logging.getLogger(__name__)
PER_SHARD = 100_000
THUMBNAIL = (32, 32)
"""Instance noise and plug-ins see large images at this size."""
SURE_TO_CHANGE = 20
"""If a plug-in's rate asks for this many wrong labels, chance cannot explain that it changes none."""
RATE_TOLERANCE = 0.02


def plugged_noise(
    definition: Definition,
    rate: float,
    labels: np.ndarray,
    class_count: int,
    rng: np.random.Generator,
    images: Callable[[], np.ndarray],
) -> NoisyLabels:
    """The function runs twice, since labels that one key does not fix would differ from one machine to the next."""
    noisy, again = (
        np.array(definition(labels.copy(), class_count, rate, copy.deepcopy(rng), optional=images)) for _ in range(2)
    )
    if noisy.shape != labels.shape:
        given = "None" if noisy.shape == () and noisy.item() is None else f"the shape {noisy.shape}"
        raise NoisylabError(f"{definition} must return a label for each of the {len(labels):,} samples, not {given}")
    try:
        matrix = realised_matrix(labels, noisy, class_count)
    except NoisylabError as error:
        raise NoisylabError(f"{definition} returns wrong labels: {error}") from None
    if not np.array_equal(noisy, again):
        raise NoisylabError(f"{definition} gives other labels when it runs again. Draw random numbers from `rng` only.")
    changed = float((noisy != labels).mean())
    if not changed and rate * len(labels) >= SURE_TO_CHANGE:
        raise NoisylabError(f"{definition} changes no label at a rate of {rate:g}. It must return the noisy labels.")
    if abs(changed - rate) > RATE_TOLERANCE:
        log.warning("%s changes %.1f %% of the labels at a rate of %g", definition, 100 * changed, rate)
    return NoisyLabels(noisy.astype(np.int64), matrix)


def _human(context: Context[LabelNoiseJob], settings: HumanLabels, clean: ShardedSplit, classes: int) -> NoisyLabels:
    name = context.job.options.dataset
    location = context.workspace.location(name, context.job.options.paths)
    if human.content(name, location) != settings.content:
        raise NoisylabError(
            f"{human.find(name, location)} has changed since it was planned. Run the same command again."
        )
    labels = human.read_human(name, settings.set, human.find(name, location), clean.labels, clean.samples)
    return NoisyLabels(labels, realised_matrix(clean.labels, labels, classes))


def _images(clean: ShardedSplit) -> np.ndarray:
    thumbnails = (np.asarray(ImageOps.fit(clean.image(row), THUMBNAIL)) for row in range(len(clean)))
    return clean.array() if clean.shape else np.stack(list(thumbnails))


def _synthetic(
    context: Context[LabelNoiseJob], settings: SyntheticLabels, clean: ShardedSplit, classes: int
) -> NoisyLabels:
    rng, class_map, job = generator(settings.seed, Stream.LABEL_NOISE), dict(settings.class_map or ()), context.job
    if own := import_definition(context.workspace, job.options.plugins, job.code, "label_noise"):
        noisy = plugged_noise(own, settings.rate, clean.labels, classes, rng, partial(_images, clean))
        LoadedModules(context.workspace, job.options.plugins, own.unit).check()
        return noisy
    images, eligible = _images(clean) if settings.kind == "instance" else None, None
    if "avoid" in job.inputs:
        eligible = ~np.isin(clean.samples, ShardedSplit(context.input("avoid")).samples)
    return add_label_noise(
        settings.kind, settings.rate, clean.labels, classes, rng, class_map=class_map, images=images, eligible=eligible
    )


def run(context: Context[LabelNoiseJob]) -> dict[str, Any]:
    clean = ShardedSplit(context.input("clean"))
    settings, classes = context.job.settings, len(clean.manifest.facts["classes"])
    if isinstance(settings, HumanLabels):
        labels, matrix = _human(context, settings, clean, classes)
    else:
        labels, matrix = _synthetic(context, settings, clean, classes)

    def samples(chunk: np.ndarray) -> Iterator[Sample]:
        return map(Sample, chunk.tolist(), labels[np.searchsorted(clean.samples, chunk)].tolist())

    write_split(context.out, "train", clean.samples, samples, per_shard=PER_SHARD)
    if warning := dominance_warning(matrix):
        log.warning(warning)
    return {
        "count": len(labels),
        "realised_rate": float((labels != clean.labels).mean()),
        "true_matrix": matrix.tolist(),
        "warnings": [warning] if warning else [],
    }
