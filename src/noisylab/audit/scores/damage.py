"""Damage done on purpose, in random strengths, so that a classifier can learn what it does to a folder's images."""

import io
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from PIL import Image, ImageFilter

from noisylab.audit.scores.measures import measure
from noisylab.noise.corruptions import constants_for, corrupt
from noisylab.utils.streams import Stream, generator

THUMBNAIL = 48
"""Images up to this long side are rarely JPEG files."""
_LEAST_SEVERITY = {32: 3, 64: 3, 224: 2}
"""By image size. The constants for large images are much harsher, and their mild end already spoils a photo."""
Rng: TypeAlias = np.random.Generator


def _between(rng: Rng, least: float, most: float) -> float:
    return float(np.exp(rng.uniform(np.log(least), np.log(most))))


def _as_jpeg(image: Image.Image, quality: float) -> Image.Image:
    image.save(file := io.BytesIO(), "JPEG", quality=round(quality))
    return Image.open(file)


def _from_levels(levels: np.ndarray) -> Image.Image:
    return Image.fromarray(levels.round().clip(0, 255).astype(np.uint8))


def _corrupted(image: Image.Image, name: str, rng: Rng) -> np.ndarray:
    constants = constants_for(min(image.size))
    severity, seed = int(rng.integers(_LEAST_SEVERITY[constants], 6)), int(rng.integers(2**31))
    return corrupt(np.asarray(image)[None], name, severity, constants=constants, seed=seed, samples=np.arange(1))[0]


def _blurred(image: Image.Image, rng: Rng) -> Image.Image:
    least = max(0.65, max(image.size) / 200)
    radius = _between(rng, least, max(2 * least, max(image.size) / 50)) * (2.5 if rng.random() < 0.15 else 1)
    if rng.random() < 0.8:
        return image.filter(ImageFilter.GaussianBlur(radius))
    return image.filter(ImageFilter.BoxBlur((4 * radius, 0) if rng.random() < 0.5 else (0, 4 * radius)))  # A shake.


def _dark(image: Image.Image, rng: Rng) -> Image.Image:
    gain = _between(rng, 0.05, 0.22)
    return image.point(lambda level: gain * level)


def _overexposed(image: Image.Image, rng: Rng) -> Image.Image:
    gain, lift = _between(rng, 2.3, 4), rng.uniform(10, 90)
    return image.point(lambda level: min(255, lift + gain * level))


def _compressed(image: Image.Image, rng: Rng) -> Image.Image:
    return _as_jpeg(image, _between(rng, 2, 20 if max(image.size) <= THUMBNAIL else 10))


def _grainy(image: Image.Image, rng: Rng) -> Image.Image:
    shape = image.height, image.width, 3 if rng.random() < 0.7 else 1
    if rng.random() < 0.15:
        return Image.fromarray(_corrupted(image, "impulse_noise", rng))
    return _from_levels(np.asarray(image) + _between(rng, 18, 55) * rng.standard_normal(shape, np.float32))


def _pixelated(image: Image.Image, rng: Rng) -> Image.Image:
    least = max(1.5, max(image.size) / 100)
    block = _between(rng, least, max(2 * least, max(image.size) / 18))
    if rng.random() < 0.5:  # Blocks of whole pixels are all alike, and others differ by one.
        return Image.fromarray(np.asarray(image.reduce(side := round(block))).repeat(side, 0).repeat(side, 1))
    small = image.resize((max(1, round(image.width / block)), max(1, round(image.height / block))))
    return small.resize(image.size, Image.Resampling.NEAREST)


def _hazy(image: Image.Image, rng: Rng) -> Image.Image:
    return Image.fromarray(_corrupted(image, "fog", rng))


def _low_contrast(image: Image.Image, rng: Rng) -> Image.Image:
    levels = _corrupted(image, "contrast", rng)
    cast = levels.mean((0, 1))  # The corruption keeps the mean colour, but a faded photo may lose that too.
    return _from_levels(levels - (cast - cast.mean()) * (rng.random() < 0.5))


DAMAGES: dict[str, Callable[[Image.Image, Rng], Image.Image]] = {
    "blurred": _blurred,
    "dark": _dark,
    "overexposed": _overexposed,
    "compressed": _compressed,
    "grainy": _grainy,
    "pixelated": _pixelated,
    "hazy": _hazy,
    "low contrast": _low_contrast,
}


def measure_damaged(pixels: np.ndarray, seed: int) -> np.ndarray:
    """A row of measures for each of the `DAMAGES`, done to this image. Most are then saved as a camera would."""
    rng, image, rows = generator(seed, Stream.AUDIT), Image.fromarray(pixels), []
    for damage in DAMAGES.values():
        copy = damage(image, rng)
        if max(image.size) > THUMBNAIL and rng.random() < 0.75:
            copy = _as_jpeg(copy, rng.uniform(75, 95))
        rows.append(measure(np.asarray(copy)))
    return np.stack(rows)


def damaged_record(pixels: np.ndarray, digest: str) -> bytes:
    """`measure_damaged` for the photo cache. It lies here so that only an edit to this code outdates the records."""
    return measure_damaged(pixels, int(digest[:8], 16)).tobytes()
