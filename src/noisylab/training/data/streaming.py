"""The feed for large images: worker processes read, decode and crop them batch by batch."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from noisylab.errors import NoisylabError
from noisylab.methods.contract import Steps
from noisylab.training.data.feeds import ImageFeed, InputTransform, Seed, draws
from noisylab.training.data.workers import Workers

Load = Callable[[int], np.ndarray | Image.Image]
CENTRE_SHARE = 224 / 256
AREAS = (0.08, 1.0)
WIDEST = 4 / 3


def _cut(image: Image.Image, augment: str, draw: Sequence[float] | None) -> tuple[Image.Image, bool]:
    """The centre, or the part that five uniform numbers decide, and whether it is to be flipped."""
    width, height = image.size
    crop_width = crop_height = min(width, height) * CENTRE_SHARE
    across, down, flip, area, aspect = (0.5, 0.5, 0, 0, 0) if draw is None else draw
    if draw is not None and augment in ("resized_crop", "randaugment"):
        pixels, ratio = (AREAS[0] + area * (AREAS[1] - AREAS[0])) * width * height, WIDEST ** (2 * aspect - 1)
        crop_width, crop_height = min(math.sqrt(pixels * ratio), width), min(math.sqrt(pixels / ratio), height)
    crop_width, crop_height = max(1, round(crop_width)), max(1, round(crop_height))
    left, top = round(across * (width - crop_width)), round(down * (height - crop_height))
    return image.crop((left, top, left + crop_width, top + crop_height)), flip >= 0.5


def crop(image: Image.Image, size: int, augment: str, draw: Sequence[float] | None) -> Image.Image:
    """A square of `size`, resized by Pillow."""
    image, flip = _cut(image, augment, draw)
    if image.size != (size, size):
        image = image.resize((size, size), Image.Resampling.BILINEAR)
    return image.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if flip else image


def fast_crop(image: Image.Image, size: int, augment: str, draw: Sequence[float] | None) -> np.ndarray:
    """As `crop`, by torch's vectorised kernel, which rounds a few values in a hundred the other way."""
    image, flip = _cut(image, augment, draw)
    pixels = torch.from_numpy(np.array(image.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if flip else image))
    resized = functional.interpolate(pixels[None].permute(0, 3, 1, 2), size, mode="bilinear", antialias=True)
    return resized[0].permute(1, 2, 0).numpy()


class _Order(NamedTuple):
    """A whole batch with its random numbers, so that no result depends on which worker makes it."""

    samples: list[int]
    draws: list[Any]


def _orders(steps: Steps, seed: Seed | None) -> Iterator[_Order]:
    for step, rows in enumerate(steps):
        numbers = [None] * len(rows) if seed is None else draws(seed, step, len(rows), 5).tolist()
        yield _Order(np.asarray(rows).tolist(), numbers)


@dataclass(frozen=True)
class _Cropper:
    load: Load
    transform: InputTransform
    resize: str
    mirror: bool

    def __call__(self, order: _Order, *, shared: bool = False) -> Tensor:
        size, augment, cut = self.transform.size, self.transform.augment, fast_crop if self.resize == "fast" else crop
        batch = torch.empty(len(order.samples), size, size, 3, dtype=torch.uint8)
        try:
            batch = batch.share_memory_() if shared else batch
        except RuntimeError as error:
            raise NoisylabError(f"{error}. Give /dev/shm more room, or lower `workers`.") from None
        for pixels, sample, draw in zip(batch.numpy(), *order, strict=True):
            image = self.load(sample)
            image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
            unflipped = draw and [*draw[:2], 0, *draw[3:]]
            pixels[:] = np.asarray(cut(image, size, augment, draw if self.mirror else unflipped))
        return batch


class StreamingFeed(ImageFeed):
    """`load(i)` gives sample i as an RGB image or array of any size. With workers it must be picklable."""

    def __init__(
        self,
        load: Load,
        labels: np.ndarray,
        transform: InputTransform,
        device: torch.device,
        workers: int = 0,
        resize: str = "pillow",
        mirror: bool = True,
    ) -> None:
        super().__init__(labels, transform, device, transform.size)
        self.load, self._make = load, _Cropper(load, transform, resize, mirror)
        shared = partial(self._make, shared=True)
        self._workers = Workers(shared, workers, pin=device.type == "cuda") if workers > 0 else None

    def crops(self, steps: Steps, indices: Sequence[Tensor], seed: Seed | None) -> Iterator[Tensor]:
        orders = _orders(steps, None if self.transform.augment == "none" else seed)
        for pixels in self._workers.map(orders) if self._workers and len(steps) > 1 else map(self._make, orders):
            yield pixels.to(self.device, non_blocking=True)

    def _finish(self, pixels: Tensor) -> Tensor:
        if self.device.type == "cpu":  # numpy asks for huge pages, where torch would fault on every small one.
            pixels = torch.from_numpy(pixels.numpy().astype(np.float32))
        return self.normalised(pixels)
