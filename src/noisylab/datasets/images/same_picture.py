"""Whether two decoded images are one picture, perhaps resized or saved again. Pixels alone decide.

The test is strict, since a copy of a test image leaves the training set. Whatever resizing and compression cannot
explain makes two images differ: a small object, a word, a colour, the exposure or a camera's noise. All limits are in
levels of 0 to 255.
"""

from collections.abc import Iterator

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter, maximum_filter, minimum_filter, uniform_filter

LONG_SIDE = 768
"""Larger images are compared at this size."""
_EXPOSURE, _SPOT, _COLOUR, _TEXTURE, _SAVED_ALIKE = 1.5, 10, 12, 1.5, 0.5


def same_picture(first: np.ndarray, second: np.ndarray) -> bool:
    """For uint8 images of shape (H, W, 3), whose sizes and proportions may differ."""
    large, small = (Image.fromarray(one) for one in sorted((first, second), key=np.size, reverse=True))
    scale = min(1, LONG_SIDE / max(small.size))
    width, height = (max(1, round(scale * min(sides))) for sides in zip(large.size, small.size, strict=True))
    target = _planes(small, width, height)
    return any(_agree(_planes(version, width, height), target) for version in _resamplings(large, small.size))


def nearly_equal(first: np.ndarray, second: np.ndarray) -> bool:
    """The further test for two files of one size and encoding.

    Saving a picture again as it was saved before changes next to nothing. Two frames of a fixed camera differ by
    their noise, which `same_picture` would put down to compression.
    """
    one, other = (np.asarray(Image.fromarray(pixels).convert("L"), np.int16) for pixels in (first, second))
    return bool(np.abs(one - other).mean() <= _SAVED_ALIKE)


def _resamplings(large: Image.Image, size: tuple[int, int]) -> Iterator[Image.Image]:
    """Good filters all give much the same. Those that skip pixels, as OpenCV's default does, leave their own marks."""
    yield large
    if large.size != size:
        yield large.transform(size, Image.Transform.EXTENT, (0, 0, *large.size), Image.Resampling.BILINEAR)
        yield large.resize(size, Image.Resampling.NEAREST)


def _planes(image: Image.Image, width: int, height: int) -> np.ndarray:
    """(3, H, W): the brightness and two colour differences, as JPEG has them."""
    resized = image.resize((width, height), Image.Resampling.BICUBIC)
    return np.asarray(resized.convert("YCbCr"), np.float32).transpose(2, 0, 1).copy()


def _agree(first: np.ndarray, second: np.ndarray) -> bool:
    change, picture = first[0] - second[0], (first[0] + second[0]) / 2
    if abs(np.median(change)) > _EXPOSURE or not np.ptp(picture):  # A blank picture shows nothing to tell it by.
        return False
    # Blurring removes what compression adds. Filters differ at edges, so the limit grows with the local contrast.
    blurred = gaussian_filter(change, 1.5)
    contrast = maximum_filter(picture, 7) - minimum_filter(picture, 7)
    if (np.abs(blurred) > _SPOT + 0.06 * contrast).any():
        return False
    # Any two dark or blank pictures are close in levels, so the change must also be small beside what they show.
    if np.sqrt(np.square(blurred).mean()) > 0.15 * picture.std():
        return False
    # Two patches of gravel or cloth look the same once blurred, so their fine texture must match too.
    unmatched, texture = _fine_energy(change), _fine_energy(picture)
    if np.mean(unmatched > _TEXTURE**2 + texture) > 0.1:
        return False
    return bool(np.abs(gaussian_filter(first[1:] - second[1:], 4, axes=(1, 2))).max() <= _COLOUR)


def _fine_energy(plane: np.ndarray) -> np.ndarray:
    """For each pixel, the mean square of the fine detail around it."""
    return uniform_filter(np.square(gaussian_filter(plane, 0.7) - gaussian_filter(plane, 2)), 9)
