"""Image corruptions by name and severity, with the constants of CIFAR-C, Tiny-ImageNet-C and ImageNet-C."""

import zlib
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from noisylab.errors import NoisylabError, suggest
from noisylab.noise import distortions, effects, weather
from noisylab.noise.names import CORRUPTIONS, SEVERITIES
from noisylab.noise.strengths import CONSTANTS
from noisylab.utils.streams import Stream, generator, image_generator

SIZES = (32, 64, 224)

_MODULES = {
    **dict.fromkeys(("glass_blur", "motion_blur", "zoom_blur", "elastic_transform"), distortions),
    **dict.fromkeys(("snow", "frost"), weather),
}
"""Of the effects that are not in `effects`."""
_RANDOM = {"fog", "gaussian_noise", "shot_noise", "impulse_noise", *_MODULES} - {"zoom_blur"}
_CHUNK_VALUES = 1 << 17
"""Pixel values worked on at a time: few enough to stay in the processor's cache."""


def corrupt(
    images: np.ndarray, name: str, severity: int, *, constants: int, seed: int, samples: np.ndarray
) -> np.ndarray:
    """Corrupt uint8 (N, H, W, C) images, grey or RGB, into a new array of the same shape and type.

    Args:
        images: The images to corrupt.
        name: The corruption, such as "fog".
        severity: The strength, from 1 to 5.
        constants: The image size whose published strengths to use: 32, 64 or 224. `constants_for` chooses one.
        seed: The random seed.
        samples: Each image's position in its dataset. An image's result depends on this and on `seed`, but never on
            its place in the batch or on the other images.

    Example:
        foggy = corrupt(images, "fog", 3, constants=32, seed=0, samples=np.arange(len(images)))
    """
    if seed < 0:
        raise NoisylabError(f"a seed must be 0 or more, not {seed}")
    return _corrupt(images, name, severity, constants, samples, partial(image_generator, seed))


def corrupt_test_images(
    images: np.ndarray, name: str, severity: int, *, constants: int, samples: np.ndarray
) -> np.ndarray:
    """Corrupt test images, with the arguments of `corrupt` but no seed.

    Every run gets the same result. The random numbers are independent of those of training images and other test sets.
    """
    draws = partial(generator, severity, Stream.TEST_CORRUPTION, zlib.crc32(name.encode()))
    return _corrupt(images, name, severity, constants, samples, draws)


def _corrupt(
    images: np.ndarray,
    name: str,
    severity: int,
    constants: int,
    samples: np.ndarray,
    generator_of: Callable[[int], np.random.Generator],
) -> np.ndarray:
    if name not in CORRUPTIONS:
        raise NoisylabError(f"unknown corruption '{name}'. {suggest(name, CORRUPTIONS)}")
    if severity not in SEVERITIES:
        raise NoisylabError(f"severity must be 1, 2, 3, 4 or 5, not {severity!r}")
    if constants not in SIZES:
        raise NoisylabError(f"there are corruption constants for 32, 64 and 224 px, not for {constants!r}")
    if images.dtype != np.uint8 or images.ndim != 4 or images.shape[3] not in (1, 3) or 0 in images.shape[1:]:
        raise NoisylabError(f"images must be uint8 (N, H, W, 1 or 3), not {images.dtype} {images.shape}")
    numbers = np.asarray(samples)
    if numbers.shape != (len(images),) or (len(numbers) and (numbers.dtype.kind not in "iu" or numbers.min() < 0)):
        raise NoisylabError(f"samples must hold a whole number from 0 up for each of the {len(images)} images")

    effect = getattr(_MODULES.get(name, effects), name)
    arguments = [by_severity[int(severity) - 1] for by_severity in CONSTANTS[name][constants]]
    result = np.empty(images.shape, np.uint8)
    step = max(1, _CHUNK_VALUES // int(np.prod(images.shape[1:])))
    for start in range(0, len(images), step):
        chunk = slice(start, start + step)
        if name in _RANDOM:
            levels = effect(images[chunk], *arguments, [generator_of(number) for number in numbers[chunk].tolist()])
        else:
            levels = effect(images[chunk], *arguments)
        result[chunk] = effects.truncate(levels)
    return result


def constants_for(side: int) -> int:
    """Return whichever of 32, 64 and 224 is nearest to the images' side. A tie goes to the smaller size."""
    return min(SIZES, key=lambda size: abs(size - side))


def choose_corruptions(count: int, rate: float, names: Sequence[str], rng: np.random.Generator) -> np.ndarray:
    """Choose exactly round(rate * count) samples to corrupt.

    The result holds an index into `names` for each chosen sample, and -1 for each sample that stays clean.
    """
    choices = np.full(count, -1, np.int64)
    chosen = rng.permutation(count)[: round(rate * count)]
    choices[chosen] = rng.integers(len(names), size=len(chosen))
    return choices
