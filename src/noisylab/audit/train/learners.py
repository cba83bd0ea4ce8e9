"""The two ways to learn, as the training loop needs them: a head on frozen features, or the whole network."""

import hashlib
import math
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from noisylab.audit.scan.scanner import Scanner
from noisylab.audit.train.samples import Samples, Splits
from noisylab.classifier.model import (
    FORMAT,
    HEAD_SCALE,
    Classifier,
    Combine,
    ModelCard,
    Preprocessing,
    before_crop,
    fixed_steps,
)
from noisylab.datasets.value_range import ValueRange
from noisylab.errors import NoisylabError
from noisylab.features.embedding import FITTED_ON, Embedding, spread_sample
from noisylab.features.exposure import blend_exposed_axes
from noisylab.features.file_batches import threads
from noisylab.features.ood_score import pooled, stranger_below
from noisylab.features.pixels import working_image
from noisylab.models.backbones import pretrained
from noisylab.recipe import Recipe
from noisylab.training import device as devices
from noisylab.training.data.feeds import FeatureFeed, Feed, InputTransform
from noisylab.training.data.streaming import StreamingFeed

UNKNOWN_SHARE = 0.02
"""A model would call at least this share of its own training photos unknown."""
_FEWEST_HEAD_STEPS = 600
_SMALLEST_BATCH = 20
"""The confidence filter drops a twentieth of each batch."""


def _originals(samples: Samples, scanner: Scanner) -> Samples:
    """One for each family of duplicates, in the order of their digests, which is as good as random."""
    originals = samples[np.unique(scanner.originals(samples.files, samples.groups))]
    return originals[np.argsort(originals.digests)]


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

    def new_network(self, samples: Samples) -> nn.Module:
        """A network that is to learn from `samples`."""
        raise NotImplementedError

    def classifier(
        self, members: Sequence[nn.Module], combine: Combine, temperature: float, learnt: Samples
    ) -> Classifier:
        backbone, scanner = self.backbone, self.scanner
        originals = _originals(learnt, scanner)
        sample, familiarity = scanner.familiarity(originals.digests, originals.labels, len(self.classes))
        reference = pooled(sample)
        limit = max(stranger_below(familiarity), float(np.quantile(familiarity, UNKNOWN_SHARE)))
        steps = {"shrink_to": scanner.side, "size": backbone.size, "mean": self.mean, "std": self.std}
        steps["value_range"] = scanner.reader.value_range
        card = ModelCard(
            format=FORMAT,
            classes=self.classes,
            backbone=backbone.name,
            head_only=self.head_only,
            members=len(members),
            widths=scanner.widths(),
            preprocessing=Preprocessing.model_validate(steps | fixed_steps(self.head_only)),
            precision="auto" if backbone.precision else None,
            combine=combine,
            temperature=temperature,
            unknown_below=limit if reference else None,
        )
        frozen = pretrained.backbone(backbone.name, backbone.weights, 0, backbone.size)
        return Classifier(card, members, frozen, self.embedding, reference)

    def seconds_per_sample(self, samples: Samples, recipe: Recipe) -> float:
        """Times a few steps of one network, reading included."""
        rows, moments = np.arange(min(recipe.batch_size, len(samples))), []
        bfloat16 = devices.uses_bfloat16(recipe.precision, self.device)
        network = devices.Network(self.new_network(samples[rows]), bfloat16).to(self.device)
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

    def new_network(self, samples: Samples) -> nn.Module:
        return nn.Linear(self.embedding.axes.shape[1], len(self.classes))


def _load(root: Path, samples: Samples, side: int, size: int, values: ValueRange | None, row: int) -> np.ndarray:
    file = root / samples.paths[row]
    with suppress(OSError):
        if hashlib.sha256(data := file.read_bytes()).hexdigest() == samples.digests[row]:
            return before_crop(working_image(data, side, values), size)
    raise NoisylabError(
        f"{file} has changed or gone during training. Put it back and run the same command, which then resumes."
    )


class NetworkLearner(Learner):
    def recipe(self, count: int, epochs: int | None) -> Recipe:
        return Recipe(
            epochs=epochs or 10,
            batch_size=min(64, max(_SMALLEST_BATCH, count // 32)),
            optimizer="adam",
            lr=1e-5 if self.backbone.is_transformer else 1e-4,
            weight_decay=0,
            schedule="cosine",
            augment="crop_flip",
        )

    def feed(self, samples: Samples) -> Feed:
        transform = InputTransform(self.mean, self.std, self.backbone.size, "crop_flip")
        # Picklable, for the feed's workers.
        reader = self.scanner.reader
        load = partial(_load, reader.root, samples, reader.side, self.backbone.size, reader.value_range)
        workers = threads() * (self.device.type == "cuda")
        # A mirrored arrow or letter would be mislabelled, and frozen features cannot tell which classes are such.
        return StreamingFeed(load, samples.labels, transform, self.device, workers, mirror=False)

    def new_network(self, samples: Samples) -> nn.Module:
        """Its head starts from a fit to the frozen features, since a random one would first wreck the backbone.

        Each network's fit sees other samples, so that the members of an ensemble differ.
        """
        backbone = self.backbone
        network: Any = pretrained.backbone(backbone.name, backbone.weights, len(self.classes), backbone.size)
        head, width = network.get_classifier(), self.scanner.widths()[0]
        if isinstance(head, nn.Linear) and head.in_features == width and head.bias is not None:
            some = samples[torch.randperm(len(samples))[: min(FITTED_ON, math.ceil(0.8 * len(samples)))].numpy()]
            roots = torch.from_numpy(self.scanner.features(some.digests)[:, :width].astype(np.float32))
            head.load_state_dict(_ridge_head(roots * roots.abs(), torch.from_numpy(some.labels), len(self.classes)))
        return network


def _ridge_head(features: Tensor, labels: Tensor, classes: int) -> dict[str, Tensor]:
    """Ridge regression on the classes, scaled so that a perfect fit gives its class about nine chances in ten."""
    mean = features.mean(0)
    centred = features - mean
    spread = centred.T @ centred
    spread += (spread.diagonal().mean() + 1e-6) * torch.eye(len(spread))
    sums = torch.zeros(classes, len(spread)).index_add_(0, labels, centred)
    weight = math.log(9 * classes) * torch.linalg.solve(spread, sums.T).T
    return {"weight": weight, "bias": -weight @ mean}
