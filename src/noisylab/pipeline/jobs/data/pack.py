"""The job that writes a dataset's clean shards."""

import logging
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from noisylab.datasets.cuts import Cut
from noisylab.datasets.source import Split, UnreadableImage
from noisylab.errors import NoisylabError
from noisylab.pipeline.jobs.context import Context
from noisylab.pipeline.store.specs import CutSettings, PackJob
from noisylab.plugins.readers import find_reader
from noisylab.shards.layout import SHORT_SIDE, fact_name
from noisylab.shards.write import LARGE_PER_SHARD, SMALL_PER_SHARD, Sample, encode_compressed, encode_raw, write_split
from noisylab.utils.streams import Fixed, fixed_generator

log = logging.getLogger(__name__)


def resized(image: np.ndarray, side: int | None) -> np.ndarray:
    """A centred square of `side`; without one, the whole image at no more than the stored size."""
    height, width, channels = image.shape
    if height == width == side or (side is None and min(height, width) <= SHORT_SIDE):
        return image
    picture, scale = Image.fromarray(image[..., 0] if channels == 1 else image), SHORT_SIDE / min(height, width)
    if side is None:
        return np.atleast_3d(np.asarray(picture.resize((round(width * scale), round(height * scale)), reducing_gap=3)))
    return np.atleast_3d(np.asarray(ImageOps.fit(picture, (side, side))))


def _pack_split(
    folder: Path, name: str, split: Split, numbers: np.ndarray, context: Context[PackJob]
) -> tuple[np.ndarray, list[list[str]]]:
    """The index, and the origin and reason of each image that could not be read."""
    settings = context.job.settings
    side, size = settings.side, settings.train_size if split.role == "train" else settings.test_size
    if size != "all":
        numbers = np.sort(fixed_generator(Fixed.SUBSET).permutation(numbers)[:size])

    def samples(chunk: np.ndarray) -> Iterator[Sample]:
        for number in chunk.tolist():
            try:
                image = resized(split.image(number), side)
            except UnreadableImage:
                continue
            encoded = encode_raw(image) if side else encode_compressed(image, lossless=False)
            notes = {"origin": split.origins[number]} if split.from_files else None
            yield Sample(number, int(split.labels[number]), encoded, notes)
        log.info("%s: packed up to sample %d of %d", name, chunk[-1] + 1 if len(chunk) else 0, len(split.labels))

    per_shard = SMALL_PER_SHARD if side else LARGE_PER_SHARD
    index = write_split(folder, name, numbers, samples, per_shard=per_shard, workers=context.job.options.workers)
    rejected = []
    for number in np.setdiff1d(numbers, index["sample"]).tolist():
        try:
            split.image(number)
        except UnreadableImage as error:
            rejected.append([split.origins[number], error.reason])
        else:
            raise _changed(context, f"{split.origins[number]} could be read only at the second try")
    return index, rejected


def _changed(context: Context[PackJob], how: str) -> NoisylabError:
    for file in context.out.iterdir():
        file.unlink()
    return NoisylabError(
        f"{context.job.options.dataset} has changed since it was planned: {how}. Run the same command again."
    )


def run(context: Context[PackJob]) -> dict[str, Any]:
    options, side = context.job.options, context.job.settings.side
    name, reader = options.dataset, find_reader(context.workspace, options.reader, options.plugins, options.definition)
    cut: Cut | None = context.job.settings.cut if isinstance(context.job.settings, CutSettings) else None
    location = context.workspace.location(name, options.paths, options.reading)

    def check_content() -> None:
        if reader.content(name, location).digest != context.job.settings.content:
            raise _changed(context, "its function returns other data" if options.definition else "its files differ")

    check_content()
    dataset = reader.read(name, location)
    classes = list(dataset.classes)[: cut.classes(len(dataset.classes)).stop if cut else None]
    splits, rejected, channels = {}, [list(entry) for entry in dataset.rejected], 3
    for split_name, split in dataset.splits.items():
        if cut and cut.outliers and split.role != "train":
            continue
        numbers = np.arange(len(split.labels))
        if cut:
            numbers = cut.numbers(split.labels, len(dataset.classes), training=split.role == "train")
        index, unreadable = _pack_split(context.out, split_name, split, numbers, context)
        if len(index) < (2 if split.role == "train" else 1):
            reason = f" The first that failed is {unreadable[0][0]}: {unreadable[0][1]}." if unreadable else ""
            raise NoisylabError(f"the {split_name} split of {name} has {len(index)} usable images.{reason}")
        splits[split_name] = {"role": split.role, "count": len(index)}
        for fact, values in split.facts.items():
            if fact == "true_labels" and values[index["sample"]].max() >= len(classes):
                continue  # Some images are truly of a class that is set aside.
            np.save(context.out / fact_name(split_name, fact), values[index["sample"]])
            splits[split_name][fact] = True
        rejected += unreadable
        channels = split.image(int(index["sample"][0])).shape[2]
    check_content()
    warnings = list(dataset.warnings)
    if rejected:
        warnings.append(
            f"{len(rejected)} files of {name} could not be used; {context.job.path}/manifest.json lists them"
        )
    for warning in warnings:
        log.warning(warning)
    print(f"{context.job.title}: " + ", ".join(f"{facts['count']:,} {split}" for split, facts in splits.items()))
    shape = [side, side, channels] if side else None
    return {
        "classes": classes,
        "shape": shape,
        "splits": splits,
        "rejected": rejected,
        "warnings": warnings,
        **({"value_range": asdict(dataset.value_range)} if dataset.value_range else {}),
    }
