"""A few numbers about an image's pixels: sharpness, contrast, colour and brightness. None depends on the backbone."""

from typing import NamedTuple

import numpy as np

from noisylab.noise.corruptions import constants_for, corrupt

DAMAGES = {"gaussian_blur": "blurred", "fog": "hazy", "contrast": "low contrast"}
"""The corruptions that the audit learns to recognise, and what it calls them."""
_LEAST_SEVERITY = {32: 5, 64: 4, 224: 2}
"""By image size. The constants for large images are much harsher, and their mild end already spoils a photo."""
_SMALLEST = 8


class Measures(NamedTuple):
    """In grey levels, from 0 to 255. An order is that of a difference between neighbours: higher ones see finer detail.

    Each order is taken along both axes; `weak` is the lower root mean square of the two.
    """

    weak_first: float
    strong_first: float
    weak_second: float
    strong_second: float
    weak_fourth: float
    strong_fourth: float
    largest_step: float
    median_step: float
    mean_step: float
    largest_bend: float
    deviation: float
    span: float
    """Of the channel that spans most."""
    colour_deviation: float
    mean_colour: float
    strongest_colour: float
    colour_step: float
    darkest: float
    brightest: float
    """Of any channel, so that pure blue is bright."""
    mean: float
    median: float
    grain: float
    """The deviation of white noise that would explain the median fourth difference."""


def _rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.square(values).mean()))


def measure(pixels: np.ndarray) -> np.ndarray:
    """The `Measures` of a uint8 (H, W, 3) image, as float32."""
    short = [(0, max(0, _SMALLEST - side)) for side in pixels.shape[:2]]
    channels = np.pad(pixels, [*short, (0, 0)], mode="edge").transpose(2, 0, 1).astype(np.float32, order="C")
    grey = channels.mean(0)
    colour = channels - grey
    first, second, fourth = ([np.diff(grey, order, axis) for axis in (0, 1)] for order in (1, 2, 4))
    steps = np.abs(np.concatenate([difference.ravel() for difference in first]))
    measures = [
        *(value for differences in (first, second, fourth) for value in sorted(map(_rms, differences))),
        steps.max(),
        np.median(steps),
        steps.mean(),
        max(np.abs(difference).max() for difference in second),
        grey.std(),
        np.ptp(channels, axis=(1, 2)).max(),
        colour.std((1, 2)).max(),
        np.abs(colour).mean(),
        np.abs(colour).max(),
        np.hypot(_rms(np.diff(colour, axis=1)), _rms(np.diff(colour, axis=2))),
        channels.min(),
        channels.max(),
        grey.mean(),
        np.median(grey),
        min(np.median(np.abs(difference)) for difference in fourth) / (0.6745 * np.sqrt(70)),
    ]
    return np.array(measures, np.float32)


def measure_damaged(pixels: np.ndarray, seed: int) -> np.ndarray:
    """A row of measures for each of the `DAMAGES`, done to this image."""
    rng, constants = np.random.default_rng(seed), constants_for(min(pixels.shape[:2]))
    severity = int(rng.integers(_LEAST_SEVERITY[constants], 6))
    copies = {
        name: corrupt(pixels[None], name, severity, constants=constants, seed=seed, samples=np.arange(1))[0]
        for name in DAMAGES
    }
    if rng.random() < 0.5:  # The corruption keeps the mean colour, but a faded photo loses that too.
        cast = copies["contrast"].mean((0, 1))
        copies["contrast"] = (copies["contrast"] - cast + cast.mean()).round().clip(0, 255).astype(np.uint8)
    return np.stack([measure(copy) for copy in copies.values()])
