"""Decoding images for a model of any release in the way that its training images were decoded."""

from contextlib import suppress

import numpy as np

from noisylab.datasets.images.decoder import ImageSource, decode, decode_per_image, decode_strictly
from noisylab.datasets.source import UnreadableImage
from noisylab.datasets.value_range import ValueRange

FIRST_WITH_RANGE = 3
"""The first format of a model that has a value range, and was trained on sRGB."""


def decode_for_model(source: ImageSource, version: int, side: int | None, value_range: ValueRange | None) -> np.ndarray:
    """`version` is the model's format, and `side` the short side to which it shrinks a larger image."""
    if version >= FIRST_WITH_RANGE or value_range is not None:
        return decode(source, short_side=side, value_range=value_range)
    if version == 1:
        with suppress(UnreadableImage):
            return decode_strictly(source, short_side=side)
    return decode_per_image(source, short_side=side)
