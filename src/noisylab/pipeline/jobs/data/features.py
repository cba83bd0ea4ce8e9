"""The job that embeds the images of clean or corrupted shards with a frozen backbone."""

import io
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import torch

from noisylab.errors import NoisylabError
from noisylab.features.backbone import batch_size, normalise
from noisylab.features.extractor import IMAGES_AT_ONCE, Extractor
from noisylab.features.folders import folder_digest
from noisylab.features.journal import Journal, digest_pixels
from noisylab.features.pixels import square
from noisylab.features.precision import arithmetic
from noisylab.models.backbones import hub, pretrained
from noisylab.pipeline.jobs.context import Context, Paused
from noisylab.pipeline.jobs.hardware import usable_cores
from noisylab.pipeline.jobs.networks import backbone_weights, job_device
from noisylab.pipeline.store.artefacts import WEIGHTS
from noisylab.pipeline.store.specs import CLEAN_FEATURES, FeaturesJob
from noisylab.shards.layout import features_name
from noisylab.shards.manifest import Manifest
from noisylab.shards.read import ShardedSplit
from noisylab.training.device import describe
from noisylab.utils.files import digest_file, digest_value, write_file
from noisylab.utils.progress import plain_console, show_progress

BATCHES_PER_PART = 8
"""What an interruption can cost."""


def _weights(context: Context[FeaturesJob]) -> Path:
    settings, options = context.job.settings, context.job.options
    if options.folder is None:
        weights = backbone_weights(context, options.weights, settings.weights)
        assert weights is not None
        return weights
    folder = context.workspace.locate(options.folder)
    description, tensors = hub.convert(folder, options.folder)
    if folder_digest(folder, options.folder, context.workspace.cache) != settings.backbone:
        raise NoisylabError(f"{folder} has changed since this job was planned. Run the same command again.")
    pretrained.write_weights(tensors, context.work / WEIGHTS, description)
    return context.work / WEIGHTS


class Embedder:
    def __init__(self, context: Context[FeaturesJob]) -> None:
        job, weights = context.job, _weights(context)
        self.device, self.warnings = job_device(job.options.device)
        self.about = pretrained.describe(job.settings.backbone, weights)
        self.size, self.threads = job.settings.size or self.about.size, min(job.options.cores, usable_cores())
        network = pretrained.backbone(self.about.architecture, weights, 0, self.size)
        self.extractor = Extractor(network, job.options.folder or job.settings.backbone, self.size, stages=False)
        # Corrupted images must differ from the clean ones by the corruption alone, and not by the arithmetic.
        clean = Manifest(context.input(CLEAN_FEATURES)).facts["ran"] if CLEAN_FEATURES in job.inputs else None
        self.extractor.speed_up(clean["precision"] if clean else job.settings.precision, self.device, self.threads)
        if clean and self.extractor.precision != clean["precision"]:
            raise NoisylabError(
                f"the clean images were embedded in {clean['precision']} on {clean['device']}, and the corrupted ones"
                f" must be too, which {describe(self.device)} cannot do. Run this on that kind of device, or set the"
                " recipe's `feature_precision: float32`, which every device has."
            )
        on_cpu = self.device.type == "cpu"
        self.batch = 2 * IMAGES_AT_ONCE * self.threads if on_cpu else batch_size(self.size, self.device)
        self.ran = {"precision": self.extractor.precision, "device": describe(self.device), "torch": torch.__version__}
        # All that decides an image's features, but for the image.
        own = {name: value for name, value in job.identity.items() if "features" in name or "correction." in name}
        # Each corrupted test set has its own journal, since a journal is read whole and they share no image.
        own |= {name: value for name, value in job.identity.items() if name.startswith("corrupt_tests.")}
        self.weights = digest_file(weights)
        kind = digest_value([own, self.weights, self.ran | {"precision": arithmetic(self.extractor.precision)}])[:16]
        self.journal = Journal(context.workspace.cache / "features" / job.options.dataset / kind)

    def _prepare(self, pixels: np.ndarray) -> np.ndarray:
        return square(np.broadcast_to(pixels, (*pixels.shape[:2], 3)), self.size)

    def __call__(self, load: Callable[[int], np.ndarray], rows: range) -> list[np.ndarray]:
        """The features of these images, from the journal where it has them."""
        self.journal.refresh()
        with ThreadPoolExecutor(self.threads) as pool:
            images = list(pool.map(load, rows))
            digests = list(pool.map(digest_pixels, images))
            new = {digest: one for digest, one in zip(digests, images, strict=True) if digest not in self.journal.rows}
            squares = list(pool.map(self._prepare, new.values()))
        batches = (squares[start : start + self.batch] for start in range(0, len(squares), self.batch))
        parts = [self.extractor(normalise(batch, self.about.mean, self.about.std, self.device)) for batch in batches]
        if parts:
            self.journal.add(list(new), torch.cat(parts).cpu().numpy())
        return [self.journal.rows[digest] for digest in digests]


def run(context: Context[FeaturesJob]) -> dict[str, Any]:
    embed, folder, started = Embedder(context), context.input("shards"), time.monotonic()
    context.check_code()  # What goes into the journal outlives this job.
    names = Manifest(folder).facts.get("splits", ["train"])
    splits, done, step = [ShardedSplit(folder, name) for name in names], 0, BATCHES_PER_PART * embed.batch
    total = sum(map(len, splits))
    print(f"{context.job.title}: {total:,} images, in {embed.ran['precision']} on {embed.ran['device']}", flush=True)
    with show_progress(plain_console(), context.job.title, total) as update:
        for split in splits:
            load = split.array().__getitem__ if split.shape else split.pixels
            features = np.empty((len(split), *embed.extractor.widths), np.float16)
            for start in range(0, len(split), step):
                rows, known = range(start, min(start + step, len(split))), embed.journal.written
                features[start : rows.stop] = embed(load, rows)
                done += len(rows)
                if embed.journal.written:  # Replaying the journal says nothing of the time left.
                    update(done)
                progressed = embed.journal.written > known and done < total
                if progressed and context.deadline is not None and time.monotonic() >= context.deadline:
                    raise Paused(f"paused after {done:,} of {total:,} images")
            np.save(content := io.BytesIO(), features)
            write_file(context.out / features_name(split.split), content.getvalue())
    facts = {"architecture": embed.about.architecture, "size": embed.size, "width": embed.extractor.widths[0]}
    facts["weights"] = embed.weights
    return facts | {"ran": embed.ran, "warnings": embed.warnings, "seconds": round(time.monotonic() - started, 1)}
