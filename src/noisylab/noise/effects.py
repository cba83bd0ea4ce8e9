"""The arithmetic of each corruption (Hendrycks and Dietterich, ICLR 2019).

Each function takes uint8 (N, H, W, C) images and gives grey levels of the same shape, neither clipped nor rounded.
A random one also takes a generator for each image.
"""

from collections.abc import Sequence
from functools import lru_cache
from io import BytesIO

import numpy as np
from PIL import Image

Generators = Sequence[np.random.Generator]
_BLUR_BAND = 64
_ROUNDING_GUARD = 1e-9
"""Grey levels are truncated, as in the original. Without this, 99.999999999999 would lose a level."""


def truncate(levels: np.ndarray) -> np.ndarray:
    """As uint8. Floats are overwritten."""
    if levels.dtype == np.uint8:
        return levels
    levels += _ROUNDING_GUARD
    return np.clip(levels, 0, 255, out=levels).astype(np.uint8)


def gaussian_blur(images: np.ndarray, sigma: float) -> np.ndarray:
    planes = np.ascontiguousarray(images.transpose(0, 3, 1, 2), dtype=float)
    tall, wide = np.empty_like(planes), planes
    for source, target, weights in _blur_bands(planes.shape[2], sigma):
        np.matmul(weights, planes[:, :, source], out=tall[:, :, target])
    for source, target, weights in _blur_bands(planes.shape[3], sigma):
        np.matmul(tall[..., source], np.ascontiguousarray(weights.T), out=wide[..., target])
    return wide.transpose(0, 2, 3, 1)


def fog(images: np.ndarray, strength: float, decay: float, rngs: Generators) -> np.ndarray:
    _, height, width, _ = images.shape
    side = 1 << max(height - 1, width - 1, 1).bit_length()
    haze = plasma(side, decay, rngs)[:, :height, :width] * (255 * strength)
    brightest = images.max(axis=(1, 2, 3), keepdims=True).astype(float)
    planes = np.ascontiguousarray(images.transpose(0, 3, 1, 2), dtype=float)
    planes += haze[:, None]
    planes *= brightest / (brightest + 255 * strength)
    return planes.transpose(0, 2, 3, 1)


def contrast(images: np.ndarray, factor: float) -> np.ndarray:
    count, height, width, channels = images.shape
    # Whole rows as the last axis: NumPy is several times slower along an axis of three channels.
    rows = images.reshape(count, height, width * channels).astype(float)
    means = (np.ones(height) @ rows).reshape(count, width, channels).sum(axis=1) / (height * width)
    rows *= factor
    rows += np.tile((1 - factor) * means, width)[:, None]
    return rows.reshape(images.shape)


def gaussian_noise(images: np.ndarray, sigma: float, rngs: Generators) -> np.ndarray:
    return images + np.stack([rng.normal(0, 255 * sigma, images.shape[1:]) for rng in rngs])


def shot_noise(images: np.ndarray, photons: float, rngs: Generators) -> np.ndarray:
    counts = [rng.poisson(means) for means, rng in zip(images * (photons / 255), rngs, strict=True)]
    return np.stack(counts) * (255 / photons)


def impulse_noise(images: np.ndarray, share: float, rngs: Generators) -> np.ndarray:
    draws = np.stack([rng.random(images.shape[1:]) for rng in rngs])
    return np.where(draws < share, (draws < share / 2) * np.uint8(255), images)


def defocus_blur(images: np.ndarray, radius: float, smoothing: float) -> np.ndarray:
    kernel = _disc(radius, smoothing)
    reach = len(kernel) // 2
    padded = np.pad(images.transpose(0, 3, 1, 2), [(0, 0), (0, 0), (reach, reach), (reach, reach)], mode="reflect")
    shape = padded.shape[2:]
    blurred = np.fft.irfft2(np.fft.rfft2(padded.astype(float)) * np.fft.rfft2(kernel, shape), shape)
    return blurred[:, :, 2 * reach :, 2 * reach :].transpose(0, 2, 3, 1)


def brightness(images: np.ndarray, gain: float) -> np.ndarray:
    """Raise the HSV value, which scales a pixel's channels alike and turns black into grey."""
    planes = np.ascontiguousarray(images.transpose(0, 3, 1, 2), dtype=float)
    value = planes.max(axis=1, keepdims=True)
    planes += value == 0
    planes *= np.minimum(value + 255 * gain, 255) / np.maximum(value, 1)
    return planes.transpose(0, 2, 3, 1)


def pixelate(images: np.ndarray, scale: float) -> np.ndarray:
    size = images.shape[2], images.shape[1]
    coarse = max(1, int(scale * size[0])), max(1, int(scale * size[1]))
    box = Image.Resampling.BOX
    pictures = [_picture(image).resize(coarse, box).resize(size, box) for image in images]
    return np.stack([np.asarray(picture) for picture in pictures]).reshape(images.shape)


def jpeg_compression(images: np.ndarray, quality: int) -> np.ndarray:
    decoded = []
    for image in images:
        file = BytesIO()
        _picture(image).save(file, "JPEG", quality=quality)
        decoded.append(np.asarray(Image.open(file, formats=["JPEG"])))
    return np.stack(decoded).reshape(images.shape)


def plasma(side: int, decay: float, rngs: Generators) -> np.ndarray:
    """(N, side, side) diamond-square maps that wrap around, each scaled to [0, 1]. `side` is a power of two."""
    # The batch is the last axis, so that even the coarsest level works on long runs of memory.
    jitter = np.ascontiguousarray(np.stack([rng.random(side * side - 1) for rng in rngs]).T) * 2 - 1
    corners = np.zeros((1, 1, len(rngs)))
    amplitude = 100.0**2
    while (size := len(corners)) < side:
        offsets = amplitude * jitter[size * size - 1 : 4 * size * size - 1].reshape(3, size, size, -1)
        across = corners + np.roll(corners, -1, axis=1)
        down = corners + np.roll(corners, -1, axis=0)
        centres = (across + np.roll(across, -1, axis=0)) / 4 + offsets[0]
        finer = np.empty((2 * size, 2 * size, len(rngs)))
        finer[::2, ::2] = corners
        finer[1::2, 1::2] = centres
        finer[::2, 1::2] = (across + centres + np.roll(centres, 1, axis=0)) / 4 + offsets[1]
        finer[1::2, ::2] = (down + centres + np.roll(centres, 1, axis=1)) / 4 + offsets[2]
        corners = finer
        amplitude /= decay**2
    corners -= corners.min(axis=(0, 1))
    corners /= corners.max(axis=(0, 1))
    return np.ascontiguousarray(corners.transpose(2, 0, 1))


def _gaussian_taps(sigma: float, reach: int) -> np.ndarray:
    taps = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
    return taps / taps.sum()


@lru_cache(maxsize=32)
def _blur_bands(length: int, sigma: float) -> list[tuple[slice, slice, np.ndarray]]:
    """The blur along one axis, edge pixels repeated, as small matrices that each map a source span to a target span."""
    reach = int(4 * sigma + 0.5)
    bands = []
    for start in range(0, length, _BLUR_BAND):
        stop = min(start + _BLUR_BAND, length)
        low, high = max(0, start - reach), min(length, stop + reach)
        sources = np.clip(np.arange(start, stop)[:, None] + np.arange(-reach, reach + 1), 0, length - 1)
        weights = np.zeros((stop - start, high - low))
        np.add.at(weights, (np.arange(stop - start)[:, None], sources - low), _gaussian_taps(sigma, reach)[None])
        bands.append((slice(low, high), slice(start, stop), weights))
    return bands


@lru_cache(maxsize=32)
def _disc(radius: float, smoothing: float) -> np.ndarray:
    """The smoothed disc, cut to its support. As in the original, it is not normalised again after smoothing."""
    half, reach = (8, 1) if radius <= 8 else (int(radius), 2)
    grid = np.arange(-half, half + 1) ** 2
    disc = grid[:, None] + grid <= radius**2
    taps = _gaussian_taps(smoothing, reach)
    padded = np.pad(disc / disc.sum(), reach, mode="reflect")
    kernel = np.lib.stride_tricks.sliding_window_view(padded, (len(taps), len(taps))) @ taps @ taps
    support = kernel.any(axis=0)
    return kernel[support][:, support]


def _picture(image: np.ndarray) -> Image.Image:
    return Image.fromarray(image[..., 0] if image.shape[2] == 1 else image)
