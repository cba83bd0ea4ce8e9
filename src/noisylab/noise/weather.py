"""Snow and frost. They take and give what the functions of `effects` do."""

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

from noisylab.noise.distortions import streaked, zoomed
from noisylab.noise.effects import Generators, truncate

_LUMA = np.array([0.299, 0.587, 0.114])
_ICE = (
    ((80, 149, 165), 15),
    ((196, 200, 210), 19),
    ((199, 203, 213), 19),
    ((145, 159, 172), 25),
    ((101, 113, 125), 35),
)
"""The mean colour of each of the five photos that the original lays over images, and its deviation in grey levels."""
_BRIGHTNESS_DEVIATION = 10
"""Between parts of one such photo."""
_AREA_PER_CRYSTAL, _CRYSTAL_LENGTHS, _BARBS, _CLOUD_SIZE = 450, (15, 70), 8, 20
"""Lengths are in pixels at the scale of ImageNet-C."""
_CRYSTALS, _GRAIN, _CLOUDS = 0.8, 0.35, 0.45
"""The weights of the three textures."""


def snow(
    images: np.ndarray,
    mean: float,
    deviation: float,
    zoom: float,
    threshold: float,
    radius: int,
    sigma: float,
    clarity: float,
    rngs: Generators,
) -> np.ndarray:
    """Flakes are the peaks of enlarged noise, streaked by their fall. `clarity` is the share that is not whitened."""
    noise = zoomed(np.stack([rng.normal(mean, deviation, images.shape[1:3]) for rng in rngs], axis=-1), zoom)
    peaks = truncate(np.where(noise < threshold, 0, 255 * noise)).transpose(2, 0, 1)[..., None]
    flakes = streaked(peaks, radius, sigma, np.array([rng.uniform(-135, -45) for rng in rngs]))
    whitened = np.maximum(images, 1.5 * _grey(images) + 127.5)
    return clarity * images + (1 - clarity) * whitened + flakes + flakes[:, ::-1, ::-1]


def frost(images: np.ndarray, clarity: float, opacity: float, scale: float, rngs: Generators) -> np.ndarray:
    """The original adds a part of a photo of frost. This adds a drawing with the colours and contrast of those."""
    _, height, width, channels = images.shape
    ice = np.stack([frosted_pane(height, width, scale, rng) for rng in rngs])
    return clarity * images + opacity * (ice if channels == 3 else _grey(ice))


def frosted_pane(height: int, width: int, scale: float, rng: np.random.Generator) -> np.ndarray:
    """(H, W, 3) grey levels of feathery ice crystals on a clouded, grainy ground. `scale` shrinks the crystals."""
    colour, deviation = _ICE[rng.integers(len(_ICE))]
    grain, rough = rng.standard_normal((2, height, width))
    clouds = ndimage.gaussian_filter(rough, _CLOUD_SIZE * scale, mode="wrap", truncate=2)
    crystals = ndimage.gaussian_filter(_crystals(height, width, scale, rng), 0.3 + 0.4 * scale)
    texture = _standardised(_CRYSTALS * _standardised(crystals) + _GRAIN * grain + _CLOUDS * _standardised(clouds))
    return np.clip((deviation * texture + rng.normal(0, _BRIGHTNESS_DEVIATION))[..., None] + colour, 0, 255)


def _crystals(height: int, width: int, scale: float, rng: np.random.Generator) -> np.ndarray:
    """Stems with pairs of barbs at 60 degrees, which shorten towards the tip. Points are complex numbers."""
    margin = _CRYSTAL_LENGTHS[1] * scale / 2
    wide, tall = width + 2 * margin, height + 2 * margin
    across, down, turn, length, shade = rng.random((5, round(wide * tall / scale**2 / _AREA_PER_CRYSTAL), 1))
    stems = scale * np.interp(length, (0, 1), _CRYSTAL_LENGTHS) * np.exp(2j * np.pi * turn)
    along = np.linspace(0, 1, _BARBS)
    joints = across * wide - margin + 1j * (down * tall - margin) + stems * (along - 0.5)
    left, right = (joints + stems * 0.3 * (1 - along) * np.exp(side * np.pi / 3) for side in (1j, -1j))
    paths = np.stack([joints, left, joints, right, joints], axis=-1).reshape(len(joints), -1).view(float)
    pen = ImageDraw.Draw(canvas := Image.new("F", (width, height)))
    for path, brightness in zip(np.floor(paths).tolist(), shade[:, 0].tolist(), strict=True):
        pen.line(path, brightness)
    return np.asarray(canvas, float)


def _standardised(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / (values.std() or 1)


def _grey(images: np.ndarray) -> np.ndarray:
    return images if images.shape[3] == 1 else (images * _LUMA).sum(axis=3, keepdims=True)
