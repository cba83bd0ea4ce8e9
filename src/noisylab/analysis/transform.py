"""From a user's images to a run's input, along the way that the run's own test images took."""

import io
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from noisylab.errors import NoisylabError
from noisylab.pipeline.jobs.data.pack import resized
from noisylab.pipeline.jobs.training.train_data import Features, Pixels
from noisylab.shards.write import encode_compressed

Embed = Callable[[Sequence[np.ndarray]], Tensor]
_CHANNELS = (1, 3, 4)
_ACCEPTED = "a PIL image, an array of pixels, or a list or batch of those"


class RunTransform:
    """Call it on an image, or on a list or batch of images, to get what the run's network takes.

    One image gives (C, H, W) and several give (N, C, H, W). A run on frozen features gives (D,) and (N, D).
    Pixels are whole numbers from 0 to 255, or floats from 0 to 1. Their channels come last, or in a tensor first.

    >>> run.network()(run.transform([Image.open("cat.jpg")])).softmax(1)
    """

    def __init__(
        self,
        inputs: Pixels | Features,
        shape: tuple[int, int, int] | None,
        decode: Callable[[Image.Image], np.ndarray],
        backbone: Callable[[], Embed],
    ) -> None:
        """`shape` is that of the images in the shards, or None where their sizes vary. `decode` is the dataset's."""
        self._inputs, self._shape, self._decode, self._backbone = inputs, shape, decode, backbone
        self.mean, self.std = inputs.transform.mean, inputs.transform.std
        """For each channel, of pixels between 0 and 1. On frozen features, for each feature."""
        self.size, self.augment = inputs.transform.size, inputs.transform.augment

    def __repr__(self) -> str:
        return f"<transform to {self.size} px>"

    def __call__(self, images: Any) -> Tensor:
        pictures, single = self._pictures(images)
        if not pictures:
            raise NoisylabError("transform needs at least one image")
        stored, labels = [self._as_stored(picture) for picture in pictures], np.zeros(len(pictures), np.int64)
        if isinstance(self._inputs, Features):
            feed = self._inputs.feed(self._embed(stored), np.arange(len(stored)), labels)
        else:
            feed = self._inputs.feed(np.stack(stored) if self._shape else stored.__getitem__, labels, workers=0)
        batch = next(feed.batches([np.arange(len(stored))])).images
        return batch[0] if single else batch

    @cached_property
    def _embed(self) -> Embed:
        return self._backbone()

    @property
    def _is_grey(self) -> bool:
        return self._shape is not None and self._shape[2] == 1

    def _pictures(self, images: Any) -> tuple[list[Image.Image], bool]:
        """With whether one image was given, and not a batch."""
        if isinstance(images, Image.Image):
            return [images], True
        if isinstance(images, list | tuple):
            parts = [self._pictures(image) for image in images]
            if not all(single for _, single in parts):
                raise NoisylabError("each item of a list must be one image, and not a batch")
            return [picture for (picture,), _ in parts], False
        if not isinstance(images, np.ndarray | Tensor):
            raise NoisylabError(f"transform takes {_ACCEPTED}, and not a {type(images).__name__}")
        pixels = self._channels_last(_in_eight_bits(images), is_tensor=isinstance(images, Tensor))
        batch = pixels if pixels.ndim == 4 else pixels[None]
        return [Image.fromarray(one[..., 0] if one.shape[2] == 1 else one) for one in batch], pixels.ndim == 3

    def _channels_last(self, pixels: np.ndarray, *, is_tensor: bool) -> np.ndarray:
        """(H, W, C) or (N, H, W, C). For a grey dataset, an array of three planes is three images."""
        if pixels.ndim not in (2, 3, 4) or 0 in pixels.shape:
            raise NoisylabError(f"transform takes {_ACCEPTED}, and not the shape {pixels.shape}")
        if pixels.ndim > 2 and pixels.shape[-1] in _CHANNELS:
            return pixels
        if pixels.ndim > 2 and pixels.shape[-3] in (1, 3) and (pixels.ndim == 4 or is_tensor or not self._is_grey):
            return np.moveaxis(pixels, -3, -1)
        if pixels.ndim == 4:
            raise NoisylabError(f"a batch needs an axis of 1 or 3 channels, which the shape {pixels.shape} lacks")
        return pixels[..., None]

    def _as_stored(self, picture: Image.Image) -> np.ndarray:
        """As the shards would hold it. Large images are kept as JPEG, which changes them slightly."""
        pixels = self._decode(picture)
        if self._is_grey:
            pixels = np.asarray(Image.fromarray(pixels).convert("L"))[..., None]
        if self._shape:
            return resized(pixels, self._shape[0])
        _, content = encode_compressed(resized(pixels, None), lossless=False)
        return np.asarray(Image.open(io.BytesIO(content), formats=["JPEG"]))


def _in_eight_bits(images: np.ndarray | Tensor) -> np.ndarray:
    if isinstance(images, Tensor):
        images = (images.to(torch.float32) if images.is_floating_point() else images).numpy(force=True)
    top = 1 if images.dtype.kind == "f" else 255
    if images.dtype.kind not in "iuf" or not ((images >= 0) & (images <= top)).all():
        raise NoisylabError(
            "pixels must be whole numbers from 0 to 255, or floats from 0 to 1."
            + (f" These are {images.dtype} from {images.min()} to {images.max()}." * (images.dtype.kind in "iuf"))
        )
    return np.rint(images * (255 / top)).astype(np.uint8)
