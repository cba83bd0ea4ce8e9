"""The corruptions that move pixels: glass, motion and zoom blur, and the elastic transform.

They take and give what the functions of `effects` do.
"""

import math

import numpy as np
from scipy import ndimage

from noisylab.noise.effects import Generators, gaussian_blur, truncate


def glass_blur(images: np.ndarray, sigma: float, reach: int, rounds: int, rngs: Generators) -> np.ndarray:
    """Blur, let each pixel take the value of one nearby, and blur again.

    The paper speaks of swapping pixels. Its code, and so the published test sets, overwrite one with the other.
    """
    count, height, width, channels = images.shape
    pixels = truncate(gaussian_blur(images, sigma)).reshape(-1, channels)
    places = np.arange(len(pixels)).reshape(count, height, width)
    inner = np.s_[:, reach + 1 : max(0, height - reach + 1), reach + 1 : max(0, width - reach + 1)]
    for _ in range(rounds):
        steps = np.stack([rng.integers(-reach, reach, (*places[inner].shape[1:], 2)) for rng in rngs])
        sources = places.copy()
        sources[inner] += steps[..., 0] * width + steps[..., 1]
        pixels = pixels[_copied_from_the_end(sources.ravel())]
    return gaussian_blur(pixels.reshape(images.shape), sigma)


def _copied_from_the_end(sources: np.ndarray) -> np.ndarray:
    """Where each value comes from after `values[i] = values[sources[i]]` has run for every i, from the last down.

    A source behind i has been overwritten already, so each chain of those is followed to its end, by doubling.
    """
    ends = np.maximum(sources, np.arange(len(sources)))
    while not np.array_equal(further := ends[ends], ends):
        ends = further
    return sources[ends]


def motion_blur(images: np.ndarray, radius: int, sigma: float, rngs: Generators) -> np.ndarray:
    return streaked(images, radius, sigma, np.array([rng.uniform(-45, 45) for rng in rngs]))


def streaked(images: np.ndarray, radius: int, sigma: float, degrees: np.ndarray) -> np.ndarray:
    """ImageMagick's motion blur: half a Gaussian along each image's own angle, rounded to whole grey levels."""
    distances = np.arange(2 * radius + 1)
    weights = np.exp(-0.5 * (distances / sigma) ** 2)
    reach, angles = 2 * radius, np.radians(degrees)[:, None]
    down, across = (reach + np.ceil(distances * part(angles) - 0.5).astype(int) for part in (np.sin, np.cos))
    padded = np.pad(images, [(0, 0), (reach, reach), (reach, reach), (0, 0)], mode="edge")
    shifted = np.lib.stride_tricks.sliding_window_view(padded, images.shape[1:], axis=(1, 2, 3))
    total, each = np.zeros(images.shape), np.arange(len(images))
    for tap, weight in enumerate(weights / weights.sum()):
        total += weight * shifted[each, down[:, tap], across[:, tap], 0]
    return np.rint(total, out=total)


def zoom_blur(images: np.ndarray, stop: float, step: float) -> np.ndarray:
    """The mean of the image and its enlargements. As in the original, rounding lets some ranges include `stop`."""
    factors = np.arange(1, stop, step).tolist()
    # The batch is the last axis, so that each pixel that is picked is a long run of memory.
    pixels = np.ascontiguousarray(images.transpose(1, 2, 3, 0), dtype=float)
    total = pixels.copy()
    for factor in factors:
        total += zoomed(pixels, factor)
    return (total / (len(factors) + 1)).transpose(3, 0, 1, 2)


def zoomed(pixels: np.ndarray, factor: float) -> np.ndarray:
    """The middle of (H, W, ...) pixels, enlarged to the same shape by linear interpolation."""
    for axis in (0, 1):
        length = pixels.shape[axis]
        kept = math.ceil(length / factor)
        enlarged = round(kept * factor)
        places = (length - kept) // 2 + np.linspace(0, kept - 1, enlarged)[(enlarged - length) // 2 :][:length]
        before = places.astype(int)
        low, rise = pixels.take(before, axis), pixels.take(np.minimum(before + 1, length - 1), axis)
        rise -= low
        rise *= (places - before).reshape(-1, *[1] * (pixels.ndim - axis - 1))
        pixels = np.add(low, rise, out=low)
    return pixels


def elastic_transform(images: np.ndarray, strength: float, sigma: float, shift: float, rngs: Generators) -> np.ndarray:
    """A random affine map, which moves three corners of a centred square by up to `shift`, and then a smooth warp."""
    _, height, width, channels = images.shape
    grid = np.indices((height, width), dtype=float)
    half = max(1, min(height, width) // 3)
    corners = np.array([height // 2, width // 2]) + half * np.array([[1, 1], [-1, 1], [-1, -1]])
    result = np.empty(images.shape)
    for image, target, rng in zip(images, result, rngs, strict=True):
        moved = corners + rng.uniform(-shift, shift, corners.shape)
        back = np.linalg.solve(np.column_stack([moved, np.ones(3)]), corners).T
        field = ndimage.gaussian_filter(rng.uniform(-1, 1, grid.shape), (0, sigma, sigma), mode="reflect", truncate=3)
        warp = grid + strength * field
        for channel in range(channels):
            plane = ndimage.affine_transform(image[..., channel], back, output=float, order=1, mode="mirror")
            target[..., channel] = ndimage.map_coordinates(plane, warp, order=1, mode="reflect")
    return result
