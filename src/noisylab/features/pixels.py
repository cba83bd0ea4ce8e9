"""From a user's file to the pixels that are looked at."""

import numpy as np
from PIL import Image

from noisylab.datasets.images.decoder import ImageSource, decode
from noisylab.datasets.value_range import ValueRange

WORKING_SIDE = 448
"""Larger images are shrunk to this short side, or to the network's input if that is larger."""
LONGEST = 3
"""A banner is cut or squeezed until it is only this many times as long as wide."""


def working_image(source: ImageSource, side: int, value_range: ValueRange | None) -> np.ndarray:
    """The whole picture, with a short side of at most `side`."""
    return squeezed(decode(source, short_side=side, value_range=value_range))


def squeezed(pixels: np.ndarray) -> np.ndarray:
    height, width = (min(length, LONGEST * min(pixels.shape[:2])) for length in pixels.shape[:2])
    return resized(pixels, width, height)


def middle(pixels: np.ndarray) -> np.ndarray:
    """As models of format 1 see a picture: a banner keeps only its middle."""
    top, left = (max(0, length - LONGEST * min(pixels.shape[:2])) // 2 for length in pixels.shape[:2])
    return np.ascontiguousarray(pixels[top : pixels.shape[0] - top, left : pixels.shape[1] - left])


def resized(pixels: np.ndarray, width: int, height: int | None = None) -> np.ndarray:
    """All of the image, squeezed where it must be. Without `height`, to a square."""
    return np.asarray(Image.fromarray(pixels).resize((width, height or width), Image.Resampling.BICUBIC))


def square(pixels: np.ndarray, size: int) -> np.ndarray:
    """The largest centred square of an image, resized."""
    height, width = pixels.shape[:2]
    side = min(height, width)
    top, left = (height - side) // 2, (width - side) // 2
    return resized(pixels[top : top + side, left : left + side], size)
