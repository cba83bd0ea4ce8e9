"""What the training loop needs to train a head on frozen features or a whole network, and the stored model."""

import hashlib
import math
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import nn

from noisylab.audit.scan.scanner import Scanner
from noisylab.audit.train.samples import Samples, Splits
from noisylab.classifier.model import (
    FORMAT,
    HEAD_SCALE,
    Classifier,
    Combine,
    ModelCard,
    Preprocessing,
    fixed_steps,
)
from noisylab.datasets.value_range import ValueRange
from noisylab.errors import NoisylabError
from noisylab.features.embedding import Embedding, spread_sample
from noisylab.features.exposure import blend_exposed_axes
from noisylab.features.file_batches import threads
from noisylab.features.ood_score import outlier_limit, pooled
from noisylab.features.pixels import resized, working_image
from noisylab.models.backbones import pretrained
from noisylab.models.depths import depths
from noisylab.recipe import Recipe
from noisylab.training import device as devices
from noisylab.training.data.feeds import FeatureFeed, Feed, InputTransform
from noisylab.training.data.hold_out import MOST_REPEATS, repeat_rare
from noisylab.training.data.streaming import CENTRE_SHARE, StreamingFeed
from noisylab.utils.system import workers_would_rerun_script

UNKNOWN_SHARE = 0.02
"""A model would call at least this share of its own training photos unknown."""
_FEWEST_HEAD_STEPS = 600
_SMALLEST_BATCH = 20
"""The confidence filter drops a twentieth of each batch."""


def _originals(samples: Samples, scanner: Scanner) -> Samples:
    """One for each family of duplicates, in the order of their digests, which is as good as random."""
    originals = samples[np.unique(scanner.originals(samples.files, samples.groups))]
    return originals[np.argsort(originals.digests)]


def build_classifier(
    scanner: Scanner,
    classes: list[str],
    learnt: Samples,
    members: Sequence[nn.Module],
    *,
    head_only: bool,
    temperature: float,
    combine: Combine = "probabilities",
    embedding: Embedding | None = None,
    frozen_head: nn.Linear | None = None,
) -> Classifier:
    """The model to store. It tells unknown images by the photos that it has `learnt`."""
    backbone, originals = scanner.backbone, _originals(learnt, scanner)
    sample, familiarity = scanner.familiarity(originals.digests, originals.labels, len(classes))
    reference = pooled(sample)
    limit = max(outlier_limit(familiarity), float(np.quantile(familiarity, UNKNOWN_SHARE)))
    _, mean, std, _ = pretrained.describe(backbone.name, backbone.weights)
    steps = {"shrink_to": scanner.side, "size": backbone.size, "mean": mean, "std": std}
    steps["value_range"] = scanner.reader.value_range
    card = ModelCard(
        format=FORMAT,
        classes=classes,
        backbone=backbone.name,
        head_only=head_only,
        members=len(members),
        widths=scanner.widths(),
        preprocessing=Preprocessing.model_validate(steps | fixed_steps(True)),
        precision="auto" if backbone.precision else None,
        combine=combine,
        frozen_head=None if frozen_head is None else True,
        temperature=temperature,
        unknown_below=limit if reference else None,
    )
    frozen = pretrained.backbone(backbone.name, backbone.weights, 0, backbone.size)
    return Classifier(card, members, frozen, embedding, reference, frozen_head)


class Learner:
    embedding: Embedding | None = None
    """What a head's features go through. Whole networks have none."""
    temperature = 1.0
    """The one that usually calibrates what it learns."""
    blended = False
    """Whether an axis of the embedding would have given a photo away."""

    def __init__(self, scanner: Scanner, splits: Splits, device: torch.device, mirror: bool) -> None:
        self.scanner, self.backbone, self.classes, self.device = scanner, scanner.backbone, splits.classes, device
        self.splits, self.head_only, self.mirror = splits, self.embedding is not None, mirror
        _, self.mean, self.std, _ = pretrained.describe(self.backbone.name, self.backbone.weights)

    def recipe(self, count: int, epochs: int | None) -> Recipe:
        """For `count` training samples."""
        raise NotImplementedError

    def feed(self, samples: Samples) -> Feed:
        raise NotImplementedError

    def new_network(self) -> nn.Module:
        raise NotImplementedError

    def rows(self, labels: np.ndarray) -> np.ndarray:
        """The row numbers to train on, among which those of rare classes recur."""
        return repeat_rare(labels)

    def seconds_per_sample(self, samples: Samples, recipe: Recipe) -> float:
        """Times a few steps of one network, reading included."""
        rows, moments = np.arange(min(recipe.batch_size, len(samples))), []
        bfloat16 = devices.uses_bfloat16(recipe.precision, self.device)
        network = devices.Network(self.new_network(), bfloat16).to(self.device)
        for batch in self.feed(samples[rows]).batches([rows] * 3, (0,)):
            loss = nn.functional.cross_entropy(network(batch.images), batch.labels)
            loss.backward()
            loss.item()  # Waits for a GPU.
            moments.append(time.monotonic())
        return (moments[-1] - moments[0]) / (len(moments) - 1) / len(rows)


class HeadLearner(Learner):
    embedding: Embedding
    temperature = 0.45  # Its weight decay, which guards against wrong labels, leaves a head too modest.

    def __init__(self, scanner: Scanner, splits: Splits, device: torch.device, mirror: bool) -> None:
        fitted = scanner.fit_embedding(sorted(set(splits.train.digests)))
        originals = _originals(splits.train, scanner)
        self.embedding = blend_exposed_axes(fitted, scanner.features(originals[spread_sample(len(originals))].digests))
        self.blended = self.embedding is not fitted
        super().__init__(scanner, splits, device, mirror)

    def recipe(self, count: int, epochs: int | None) -> Recipe:
        batch = min(128, max(_SMALLEST_BATCH, count // 16))
        return Recipe(
            epochs=epochs or min(80, max(20, math.ceil(_FEWEST_HEAD_STEPS * batch / count))),
            batch_size=batch,
            lr=0.1,
            weight_decay=min(8 / count, 0.02),  # A fixed prior on the weights, which more data outweighs.
            schedule="cosine",
            augment="none",
            precision="float32",
        )

    def feed(self, samples: Samples) -> Feed:
        vectors = self.scanner.embed(self.embedding, samples.digests)
        vectors *= HEAD_SCALE
        return FeatureFeed(vectors, samples.labels, self.device)

    def new_network(self) -> nn.Module:
        return nn.Linear(self.embedding.axes.shape[1], len(self.classes))


def _load(root: Path, samples: Samples, side: int, size: int, values: ValueRange | None, row: int) -> np.ndarray:
    """The whole picture with its edges continued. The feed's centred crop is the picture, and its others are shifts."""
    file, margin = root / samples.paths[row], round(size / CENTRE_SHARE) - size
    with suppress(OSError):
        if hashlib.sha256(data := file.read_bytes()).hexdigest() == samples.digests[row]:
            sides = round(margin / 2), margin - round(margin / 2)
            return np.pad(resized(working_image(data, side, values), size), (sides, sides, (0, 0)), "edge")
    raise NoisylabError(
        f"{file} has changed or gone during training. Put it back and run the same command, which then resumes."
    )


class NetworkLearner(Learner):
    """Fine-tunes the later half of the backbone, on epochs in which the classes are equally frequent."""

    def recipe(self, count: int, epochs: int | None) -> Recipe:
        layers = pretrained.backbone(self.backbone.name, None, 0).modules()
        # Batch normalisation keeps a network stable at a rate that would wipe out what others have learnt.
        cautious = 1e-5 if self.backbone.is_transformer else 1e-4
        return Recipe(
            epochs=epochs or 10,
            epoch_samples=count,
            batch_size=min(64, max(_SMALLEST_BATCH, count // 64)),
            optimizer="adamw",
            lr=1e-3 if any(isinstance(layer, nn.BatchNorm2d) for layer in layers) else cautious,
            head_lr=1e-3,
            lr_warmup=0.1,
            weight_decay=0.01,
            schedule="cosine",
            augment="crop_flip",
        )

    def rows(self, labels: np.ndarray) -> np.ndarray:
        sizes = np.bincount(labels)
        repeats = np.ceil(sizes.mean() / sizes).clip(max=MOST_REPEATS).astype(np.int64)
        return np.repeat(np.arange(len(labels)), repeats[labels])

    def feed(self, samples: Samples) -> Feed:
        transform = InputTransform(self.mean, self.std, self.backbone.size, "crop_flip")
        # Picklable, for the feed's workers.
        reader = self.scanner.reader
        load = partial(_load, reader.root, samples, reader.side, self.backbone.size, reader.value_range)
        workers = threads() * (self.device.type == "cuda" and not workers_would_rerun_script())
        # A mirrored arrow or letter would be mislabelled, and frozen features cannot tell which classes are such.
        return StreamingFeed(load, samples.labels, transform, self.device, workers, mirror=False)

    def new_network(self) -> nn.Module:
        """Its head starts near zero, since the gradients of a confident random head would first harm the backbone."""
        name, size = self.backbone.name, self.backbone.size
        network = pretrained.backbone(name, self.backbone.weights, len(self.classes), size)
        for parameter, depth in depths(network, (3, size, size)).items():
            if depth == 0:
                nn.init.normal_(parameter, std=0.003)
        return self.thaw_later_half(network)

    def thaw_later_half(self, network: nn.Module) -> nn.Module:
        layers = depths(network, (3, self.backbone.size, self.backbone.size))
        deepest = max(layers.values())
        for parameter, depth in layers.items():
            parameter.requires_grad_(2 * depth <= deepest)
        return network
