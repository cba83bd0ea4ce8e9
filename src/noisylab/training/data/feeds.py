"""Feeds turn lists of sample numbers into batches. This one keeps all images on the device."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from noisylab.methods.contract import Batch, Steps, StrongBatch
from noisylab.training.augment.randaugment import DRAWS, rand_augment
from noisylab.utils.streams import Seed as Seed
from noisylab.utils.streams import View, pass_generator

IMAGENET = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
NOISE_WINDOWS = 2**18
DROPPED = 0.2
"""The share of a feature vector that its strong view loses."""


def draws(seed: Seed, step: int, rows: int, columns: int) -> np.ndarray:
    """Uniform numbers for augmenting a batch. A row's numbers depend only on the seed, the step and its position."""
    return pass_generator((*seed, step)).random((rows, columns))


@dataclass(frozen=True)
class InputTransform:
    """How stored pixels become a network's input."""

    mean: Sequence[float]
    """For each channel, on a scale of 0 to 1. Grey images are repeated where there are three."""
    std: Sequence[float]
    size: int
    augment: str = "none"


class Feed:
    """Serves any list of sample numbers as batches. A subclass supplies `inputs` and `strong_inputs`."""

    shape: tuple[int, ...]
    """Of one sample."""

    def __init__(self, labels: np.ndarray, device: torch.device) -> None:
        self.labels = torch.from_numpy(labels.astype(np.int64))
        self.device = device
        self._resident_labels = self.labels.to(device)

    def __len__(self) -> int:
        return len(self.labels)

    def inputs(self, steps: Steps, indices: Sequence[Tensor], seed: Seed | None) -> Iterator[Tensor]:
        """The input of each step. `indices` holds the same numbers as `steps`, on the device."""
        raise NotImplementedError

    def strong_inputs(self, steps: Steps, indices: Sequence[Tensor], seed: Seed) -> Iterator[Tensor]:
        raise NotImplementedError

    def strong_batches(self, steps: Steps, seed: Seed) -> Iterator[StrongBatch]:
        """The batches that `batches` gives, with a strong view each."""
        if len(steps):
            views = self.strong_inputs(steps, self.to_device(steps), (*seed, View.STRONG))
            for batch, strong in zip(self.batches(steps, seed), views, strict=True):
                yield StrongBatch(*batch, strong)

    def batches(self, steps: Steps, seed: Seed | None = None) -> Iterator[Batch]:
        """Without a seed there is no augmentation."""
        if not len(steps):
            return
        indices = self.to_device(steps)
        progress = torch.arange(len(steps), device=self.device) / len(steps)
        for step, images in enumerate(self.inputs(steps, indices, seed)):
            yield Batch(images, self._resident_labels[indices[step]], indices[step], progress[step])

    def to_device(self, parts: Sequence[np.ndarray]) -> Sequence[Tensor]:
        """Move a whole pass's numbers in one copy."""
        return torch.from_numpy(np.concatenate(parts)).to(self.device).split([len(part) for part in parts])


class FeatureFeed(Feed):
    """Feature vectors of shape (N, D), for training a head alone. Augmenting adds Gaussian `noise`."""

    def __init__(self, features: np.ndarray, labels: np.ndarray, device: torch.device, noise: float = 0.0) -> None:
        super().__init__(labels, device)
        self.features, self.noise = torch.from_numpy(features).to(device), noise
        self.shape = features.shape[1:]

    def inputs(self, steps: Steps, indices: Sequence[Tensor], seed: Seed | None) -> Iterator[Tensor]:
        vectors = (self.features.index_select(0, index).float() for index in indices)
        if seed is None or not self.noise:
            return vectors
        rng = pass_generator(seed)
        noises = self._windows(rng.standard_normal(NOISE_WINDOWS + self.shape[0], np.float32), steps, rng)
        return (vector.add_(noise, alpha=self.noise) for vector, noise in zip(vectors, noises, strict=True))

    def strong_inputs(self, steps: Steps, indices: Sequence[Tensor], seed: Seed) -> Iterator[Tensor]:
        rng = pass_generator((*seed, View.OPERATIONS))
        factors = (rng.random(NOISE_WINDOWS + self.shape[0]) >= DROPPED) / np.float32(1 - DROPPED)
        return map(Tensor.mul_, self.inputs(steps, indices, seed), self._windows(factors, steps, rng))

    def _windows(self, values: np.ndarray, steps: Steps, rng: np.random.Generator) -> Iterator[Tensor]:
        """Each row takes a window of one long draw, since drawing for every row would take as long as the step."""
        windows = torch.from_numpy(values).to(self.device).unfold(0, self.shape[0], 1)
        starts = self.to_device([rng.integers(NOISE_WINDOWS, size=len(rows)) for rows in steps])
        return (windows.index_select(0, start) for start in starts)


class ImageFeed(Feed):
    """A subclass supplies `crops`."""

    def __init__(self, labels: np.ndarray, transform: InputTransform, device: torch.device, side: int) -> None:
        super().__init__(labels, device)
        self.transform, self.side = transform, side
        self.shape = (len(transform.mean), transform.size, transform.size)
        # Repeated along a row of pixels: an inner loop over three channels would not be vectorised.
        mean, std = (torch.tensor([values] * side, device=device) for values in (transform.mean, transform.std))
        self._scale, self._shift = 1 / (255 * std), -mean / std

    def crops(self, steps: Steps, indices: Sequence[Tensor], seed: Seed | None) -> Iterator[Tensor]:
        """For each step, uint8 of shape (B, side, side, C) on the device."""
        raise NotImplementedError

    def inputs(self, steps: Steps, indices: Sequence[Tensor], seed: Seed | None) -> Iterator[Tensor]:
        if seed is not None and self.transform.augment == "randaugment":
            return self.strong_inputs(steps, indices, seed)
        return map(self._finish, self.crops(steps, indices, seed))

    def strong_inputs(self, steps: Steps, indices: Sequence[Tensor], seed: Seed) -> Iterator[Tensor]:
        for step, pixels in enumerate(self.crops(steps, indices, seed)):
            yield self._finish(rand_augment(pixels, draws((*seed, View.OPERATIONS), step, len(pixels), DRAWS)))

    def _finish(self, pixels: Tensor) -> Tensor:
        images, size = self.normalised(pixels.contiguous()), self.transform.size
        return images if size == self.side else functional.interpolate(images, size, mode="bilinear", antialias=True)

    def normalised(self, pixels: Tensor) -> Tensor:
        """From (B, H, W, C) to float32 of shape (B, C, H, W), channels last in memory. Floats are overwritten."""
        images = pixels.float()
        out = images if images.shape[-1] == self._scale.shape[-1] else None  # Grey images may get three channels.
        return torch.addcmul(self._shift, images, self._scale, out=out).permute(0, 3, 1, 2)


class ResidentFeed(ImageFeed):
    """Small square images, uint8 of shape (N, H, H, C). Augmenting is a zero-padded crop and a flip."""

    def __init__(self, images: np.ndarray, labels: np.ndarray, transform: InputTransform, device: torch.device) -> None:
        super().__init__(labels, transform, device, images.shape[1])
        self.pad = 0 if transform.augment == "none" else max(1, round(self.side / 8))
        padded = functional.pad(torch.from_numpy(images).to(device), (0, 0, *[self.pad] * 4))
        self.pixels = padded.contiguous()

    def crops(self, steps: Steps, indices: Sequence[Tensor], seed: Seed | None) -> Iterator[Tensor]:
        if seed is None or not self.pad:
            centres = self.pixels.narrow(1, self.pad, self.side).narrow(2, self.pad, self.side)
            return (centres.index_select(0, index) for index in indices)
        ranges = (2 * self.pad + 1, 2 * self.pad + 1, 2)
        choices = [(draws(seed, step, len(rows), 3) * ranges).astype(np.int64) for step, rows in enumerate(steps)]
        _, padded, _, channels = self.pixels.shape
        corners = [
            ((np.asarray(rows, np.int64) * padded + choice[:, 0]) * padded + choice[:, 1]) * channels
            for rows, choice in zip(steps, choices, strict=True)
        ]
        flips = [choice[:, 2, None, None, None].astype(np.uint8) for choice in choices]
        return map(self._augmented, self.to_device(corners), self.to_device(flips))

    def _augmented(self, corners: Tensor, flips: Tensor) -> Tensor:
        """`corners` holds the offset in `pixels` of each crop's first byte."""
        _, padded, _, channels = self.pixels.shape
        row, width = padded * channels, self.side * channels
        count = self.pixels.numel() - (self.side - 1) * row - width + 1
        # A view of the crop at every offset, so that cropping copies whole rows.
        crops = self.pixels.as_strided((count, self.side, width), (1, row, 1))
        pixels = crops.index_select(0, corners).view(-1, self.side, self.side, channels)
        # Exact, since uint8 wraps around, and three times as fast as `where`.
        return pixels.flip(2).sub_(pixels).mul_(flips).add_(pixels)
