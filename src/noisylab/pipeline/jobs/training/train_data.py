"""From a run's shards to the feeds of the loop."""

import io
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from noisylab.errors import NoisylabError
from noisylab.noise.labels import realised_matrix
from noisylab.pipeline.jobs.context import Context
from noisylab.pipeline.store.specs import TrainJob
from noisylab.recipe import STREAMED_SIDE, Recipe
from noisylab.shards.layout import fact_name, features_name
from noisylab.shards.manifest import Manifest
from noisylab.shards.read import Images, ShardedSplit
from noisylab.training.data.feeds import IMAGENET, FeatureFeed, Feed, InputTransform, ResidentFeed
from noisylab.training.data.hold_out import hold_out
from noisylab.training.data.streaming import Load, StreamingFeed
from noisylab.training.diagnostics import Truth
from noisylab.training.loop import Data

STATISTICS_SAMPLES, FEATURE_STATISTICS_SAMPLES = 2_000, 10_000
FEATURES_AT_ONCE = 1_024


class Pixels:
    """Small images are held in memory, and large ones stream."""

    def __init__(
        self,
        clean: ShardedSplit,
        corrupted: ShardedSplit | None,
        is_corrupted: np.ndarray,
        recipe: Recipe,
        device: torch.device,
        workers: int,
    ) -> None:
        self._splits, self._device, self._workers, self._resize = (clean, corrupted), device, workers, recipe.resize
        self._pixels = clean.array() if clean.shape else None
        self.transform = _transform(recipe, self._pixels)
        if self._pixels is not None and corrupted is not None:
            self._pixels[is_corrupted] = corrupted.array()

    def part(self, rows: np.ndarray, labels: np.ndarray) -> Feed:
        images = Images(*self._splits, rows) if self._pixels is None else self._pixels[rows]
        return self.feed(images, labels, self._workers)

    def whole(self, split: ShardedSplit) -> Feed:
        images = split.array() if split.shape else Images(split, None, np.arange(len(split)))
        return self.feed(images, split.labels, self._workers)

    def feed(self, images: np.ndarray | Load, labels: np.ndarray, workers: int) -> Feed:
        if isinstance(images, np.ndarray):
            return ResidentFeed(images, labels, self.transform, self._device)
        return StreamingFeed(images, labels, self.transform, self._device, workers, self._resize)


class Features:
    """Standardised by the training set as the method gets it, corrupted images and all."""

    def __init__(self, folders: list[Path], is_corrupted: np.ndarray, recipe: Recipe, device: torch.device) -> None:
        self._clean, *others = manifests = [Manifest(folder) for folder in folders]
        self._device, self._noise, self._backbone = device, recipe.feature_noise, recipe.features
        for corrupted in others:
            self._check_weights(corrupted)
        self.warnings = [warning for manifest in manifests for warning in manifest.facts["warnings"]]
        self.precisions = sorted({manifest.facts["ran"]["precision"] for manifest in manifests})
        if len(self.precisions) > 1:
            self.warnings.append(
                f"clean and corrupted images were embedded in different precisions ({' and '.join(self.precisions)}),"
                " by which a head might tell them apart; embed both on one kind of device"
            )
        self._train = _read_features(self._clean, "train")
        for corrupted in others:
            self._train[is_corrupted] = _read_features(corrupted, "train")
        some = self._train[:: -(-len(self._train) // FEATURE_STATISTICS_SAMPLES)].float()
        self._mean, self._std = some.mean(0), some.std(0, correction=0)
        self._std.clamp_(min=0.01 * float(self._std.mean()) + 1e-12)  # A unit that hardly fires is not blown up.
        self.transform = InputTransform(self._mean.tolist(), self._std.tolist(), self._clean.facts["size"])

    def part(self, rows: np.ndarray, labels: np.ndarray) -> Feed:
        return self.feed(self._train, rows, labels)

    def whole(self, split: ShardedSplit, corrupted: Path | None = None) -> Feed:
        """`corrupted` holds the features of a corrupted copy of the split, which then take its place."""
        self._check_weights(features := self._clean if corrupted is None else Manifest(corrupted))
        return self.feed(_read_features(features, split.split), np.arange(len(split)), split.labels)

    def _check_weights(self, other: Manifest) -> None:
        if other.facts["weights"] != self._clean.facts["weights"]:
            raise NoisylabError(
                f"{self._clean.folder} and {other.folder} were embedded with different weights of {self._backbone}."
                " Delete both, and the runs on them, or name a folder with one version as `features`."
            )

    def feed(self, features: Tensor, rows: np.ndarray, labels: np.ndarray) -> Feed:
        vectors = np.empty((len(rows), features.shape[1]), np.float32)
        for start in range(0, len(rows), FEATURES_AT_ONCE):
            block = slice(start, start + FEATURES_AT_ONCE)
            torch.from_numpy(vectors[block]).copy_(features[rows[block]]).sub_(self._mean).div_(self._std)
        return FeatureFeed(vectors, labels, self._device, self._noise)


def _read_features(manifest: Manifest, split: str) -> Tensor:
    """Mapped, and private once written to: fresh memory for whole copies would be most of a short run's start."""
    manifest.verify(name := features_name(split))
    return torch.from_numpy(np.load(manifest.sized(name), mmap_mode="c", allow_pickle=False))


def read_fact(clean: ShardedSplit, name: str) -> np.ndarray | None:
    if not clean.manifest.facts["splits"]["train"].get(name):
        return None
    return np.load(io.BytesIO(clean.manifest.read(fact_name("train", name))), allow_pickle=False)


class RunData:
    def __init__(self, context: Context[TrainJob], recipe: Recipe, device: torch.device, workers: int) -> None:
        self._folder = context.input("clean")
        clean, roles = ShardedSplit(self._folder), context.job.inputs
        facts = clean.manifest.facts
        corrupted = ShardedSplit(context.input("images")) if "images" in roles else None
        noisy = ShardedSplit(context.input("labels")) if "labels" in roles else clean
        self.classes: list[str] = facts["classes"]
        self.value_range: dict[str, Any] | None = facts.get("value_range")
        # A reader's warnings may name private files, and a run's warnings are pushed and printed in tables.
        self.warnings = [] if noisy is clean else list(noisy.manifest.facts["warnings"])
        if facts["warnings"]:
            self.warnings.append(
                f"reading the data gave {len(facts['warnings'])} warnings and left out {len(facts['rejected'])} files;"
                " the manifest of its clean shards has them"
            )

        is_corrupted = np.isin(clean.samples, [] if corrupted is None else corrupted.samples)
        self.inputs: Pixels | Features
        if recipe.features is None:
            self.inputs = Pixels(clean, corrupted, is_corrupted, recipe, device, workers)
        else:
            folders = [context.input(role) for role in ("features", "corrupted_features") if role in roles]
            self.inputs = Features(folders, is_corrupted, recipe, device)
            self.warnings += self.inputs.warnings

        splits = {name: split["role"] for name, split in facts["splits"].items()}
        own_validation = next((name for name, role in splits.items() if role == "validation"), None)
        share = 0 if own_validation else recipe.validation
        open_set = corrupted is not None and corrupted.manifest.facts.get("open_set", False)
        rows, held = hold_out(
            len(clean), share, context.job.settings.seed, read_fact(clean, "groups"), open_set=open_set
        )

        def part(rows: np.ndarray) -> Feed:
            return self.inputs.part(rows, noisy.labels[rows])

        outliers = is_corrupted & open_set  # No label is right for these.
        known = context.job.settings.true_labels or noisy is not clean or outliers.any()
        matrix = np.array(noisy.manifest.facts.get("true_matrix") or np.eye(len(self.classes)))
        flipped = ((noisy.labels != clean.labels) | outliers)[rows]
        truth = told = Truth(flipped if known else None, is_corrupted[rows], matrix if known else None)
        if (true := read_fact(clean, "true_labels")) is not None:
            matrix = realised_matrix(true, noisy.labels, len(self.classes))
            truth = Truth(((noisy.labels != true) | outliers)[rows], is_corrupted[rows], matrix)
        self.samples = clean.samples[rows]
        self.data = Data(
            classes=len(self.classes),
            train=part(rows),
            tests={name: self._whole(name) for name, role in splits.items() if role == "test"},
            validation=self._whole(own_validation) if own_validation else part(held) if len(held) else None,
            noisy_validation=own_validation is None,
            truth=truth,
            told=told,
        )

    def _whole(self, name: str) -> Feed:
        return self.inputs.whole(ShardedSplit(self._folder, name))

    def corrupted_test(self, folder: Path, split: str) -> Feed:
        """`folder` holds a corrupted test set: its features if the run is on features, and otherwise its shards."""
        if isinstance(self.inputs, Features):
            return self.inputs.whole(ShardedSplit(self._folder, split), folder)
        return self.inputs.whole(ShardedSplit(folder, split))

    @property
    def transform(self) -> InputTransform:
        return self.inputs.transform


def _transform(recipe: Recipe, clean: np.ndarray | None) -> InputTransform:
    """Normalise as a backbone expects; otherwise small images by their own statistics, large ones by ImageNet's."""
    size = recipe.image_size or (STREAMED_SIDE if clean is None else clean.shape[1])
    if recipe.pretrained:
        from noisylab.models.backbones.pretrained import statistics  # timm takes seconds to import

        return InputTransform(*statistics(recipe.network), size, recipe.augment)
    if clean is None:
        return InputTransform(*IMAGENET, size, recipe.augment)
    values = clean[:: -(-len(clean) // STATISTICS_SAMPLES)].reshape(-1, clean.shape[3]) / 255
    return InputTransform(values.mean(0).tolist(), values.std(0).clip(0.01).tolist(), size, recipe.augment)
