"""Decoding images for a stored model in the way that its training images were decoded."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from noisylab.datasets.images.decoder import Source, decode, decode_per_image, decode_strictly, read_header
from noisylab.datasets.images.range_fitting import FITTED_ON, describe_range, fit_range, measure_extents, poor_fits
from noisylab.datasets.source import UnreadableImage
from noisylab.datasets.value_range import ValueRange
from noisylab.utils.progress import Reporter
from noisylab.utils.streams import Stream, generator

FIRST_WITH_RANGE = 3
"""The first format of a model that has a value range, and was trained on sRGB."""


def decode_for_model(source: Source, version: int, side: int | None, value_range: ValueRange | None) -> np.ndarray:
    """`version` is the model's format, and `side` the short side to which it shrinks a larger image."""
    if version >= FIRST_WITH_RANGE or value_range is not None:
        return decode(source, short_side=side, value_range=value_range)
    if version == 1:
        with suppress(UnreadableImage):
            return decode_strictly(source, short_side=side)
    return decode_per_image(source, short_side=side)


def prediction_range(
    images: Sequence[tuple[str, Source]],
    version: int,
    stored: ValueRange | None,
    given: ValueRange | None,
    reporter: Reporter,
) -> ValueRange | None:
    """The range for these named images: the one that the user has `given`, the model's, or else one fitted to them."""
    if not (deep := _deep_sample(images)):
        return None
    if version < FIRST_WITH_RANGE and given is None:
        reporter.warn(
            "This model is from an earlier release, which scaled each 16-bit, signed or float image by its own values, "
            "and it predicts in the same way. Train it again to get one scale for all images."
        )
        return None
    extents, known = measure_extents(deep), given or stored
    value_range = known or fit_range(list(extents.values()))
    fitted = "was fitted to these images, since the model has none; set it with --value-range"
    reporter.say(
        describe_range(value_range, "is the one you gave" if given else "is the model's" if stored else fitted)
    )
    reporter.warn(*poor_fits(value_range, extents, fitted=known is None))
    return value_range


def _deep_sample(images: Sequence[tuple[str, Source]]) -> dict[str, Source]:
    deep: dict[str, Source] = {}
    for number in generator(0, Stream.AUDIT).permutation(len(images)):
        name, source = images[number]
        with suppress(UnreadableImage):
            if read_header(source).deep:
                deep[name] = source
        if len(deep) == FITTED_ON:
            break
    return deep
