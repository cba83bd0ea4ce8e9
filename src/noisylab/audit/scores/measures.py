"""Some numbers about an image's pixels: sharpness, grain, grids, exposure and colour. None depends on the backbone."""

from typing import NamedTuple

import numpy as np
from PIL import Image

VIEW = 256
"""Sharpness is judged at this long side, so that it means the same for any size of file."""
_SMALLEST, _TILE, _JPEG_BLOCK = 20, 8, 8


class BasicMeasures(NamedTuple):
    """The first measures, which rules read by name. Levels run from 0 to 255."""

    span: float
    """Of the channel that spans most."""
    darkest: float
    median: float
    brightest: float
    """Of any channel, so that pure blue is bright. Like `darkest`, it ignores a few stray pixels."""
    clipped: float
    """The share of pixels with a channel at its top."""
    strongest_colour: float
    largest_step: float
    abruptness: float
    """The largest rise over one pixel, as a share of that over eight: 1 for any step, and 1/8 for a ramp."""
    grain: float
    """The deviation of the noise in the calmest parts."""
    grid: float
    """How unevenly the steps fall on the lines between pixels: near 0 for a photo, and more for one in blocks."""


def facts_of(measures: np.ndarray) -> dict[str, np.ndarray]:
    return dict(zip(BasicMeasures._fields, measures.T, strict=False))


def measure(pixels: np.ndarray) -> np.ndarray:
    """The `BasicMeasures` of a uint8 (H, W, 3) image, and then the inputs of a classifier, as float32."""
    short = [(0, max(0, _SMALLEST - side)) for side in pixels.shape[:2]]
    image = Image.fromarray(np.pad(pixels, [*short, (0, 0)], mode="edge"))
    scale = min(1, VIEW / max(image.size))
    view = image.resize((max(_SMALLEST, round(scale * image.width)), max(_SMALLEST, round(scale * image.height))))
    channels = np.asarray(view).transpose(2, 0, 1).astype(np.float32, order="C")
    grey, full = channels.mean(0), np.asarray(image.convert("L"), np.float32)
    colour, top = channels - grey, channels.max(0)
    levels = _quantiles(grey, 0.002, 0.05, 0.5, 0.95, 0.998)
    sharpness, largest_step, crispness = _sharpness(grey)
    grain, (grids, grid) = _grain(full), _grids(full)
    span, brightest = np.ptp(channels, axis=(1, 2)).max(), _quantiles(top, 0.998)[0]
    clipped, strongest = np.mean(top >= 253), np.abs(colour).max()
    abruptness = _abruptness(grey)
    facts = BasicMeasures(
        span, levels[0], levels[2], brightest, clipped, strongest, largest_step, abruptness, grain[0], grid
    )
    amounts = [span, grey.std(), levels[3] - levels[1], brightest, 255 - levels[2], 255 - levels[3], *sharpness, *grain]
    amounts += [colour.std((1, 2)).max(), np.abs(colour).mean(), strongest, *_grain(colour[0] - colour[2])]
    amounts += [_rms(np.diff(colour, axis=2)), *(_rms(np.diff(colour, 2, axis)) for axis in (1, 2))]
    shares = [*levels / 255, clipped, np.mean(grey >= 250), np.mean(channels >= 253), np.mean(grey <= 2), crispness]
    return np.array([*facts, *np.log(np.add(amounts, 0.1)), *(3 * np.array(shares)), *grids, *_banding(view)], "f4")


def _rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.square(values).mean()))


def _quantiles(values: np.ndarray, *shares: float) -> np.ndarray:
    return np.sort(values, axis=None)[(np.array(shares) * (values.size - 1)).round().astype(int)]


def _halved(grey: np.ndarray) -> np.ndarray:
    return (grey[:-1:2, :-1:2] + grey[1::2, :-1:2] + grey[:-1:2, 1::2] + grey[1::2, 1::2]) / 4


def _sharpness(grey: np.ndarray) -> tuple[list[float], float, float]:
    """Detail at three scales, the largest step, and the largest bend as a share of it.

    High quantiles see the sharpest part, so a subject in focus before a soft ground is sharp.
    """
    amounts: list[float] = []
    for level, orders in ((grey, (1, 2, 4)), (half := _halved(grey), (2,)), (_halved(half), (2,))):
        for order in orders:
            both = [np.abs(np.diff(level, order, axis)) for axis in (0, 1)]
            amounts += np.sort([[_rms(one), *_quantiles(one, 0.5, 0.98, 0.999)] for one in both], axis=0).flat
    steps, bends = (max(np.abs(np.diff(grey, order, axis)).max() for axis in (0, 1)) for order in (1, 2))
    return amounts, steps, min(1.5, bends / (steps + 0.1))


def _abruptness(plane: np.ndarray) -> float:
    """Each rise is a mean along its edge, which evens out the rounding and ringing of a faint one."""
    turns = [(one[:, 2:] + one[:, 1:-1] + one[:, :-2]) / 3 for one in (plane, plane.T)]
    near, far = (max(np.abs(one[gap:] - one[:-gap]).max() for one in turns) for gap in (1, 8))
    return near / (far + 0.1)


def _grain(plane: np.ndarray) -> np.ndarray:
    """The noise in calm, usual and busy tiles. Foliage is busy in places, and noise everywhere."""
    residue = np.diff(np.diff(plane, 2, 0), 2, 1) / 6
    rows, columns = (side // _TILE for side in residue.shape)
    tiles = np.square(residue[: rows * _TILE, : columns * _TILE]).reshape(rows, _TILE, -1).sum(1)
    return np.sqrt(_quantiles(tiles.reshape(rows, columns, _TILE).sum(2), 0.1, 0.3, 0.6, 0.9)) / _TILE


def _grids(grey: np.ndarray) -> tuple[list[float], float]:
    """How strongly the steps gather on JPEG's grid, on a grid of any period, and on any lines; how much is flat."""
    found = []
    for plane in (grey, grey.T):
        steps = np.abs(np.diff(plane, axis=0))
        lines = np.minimum(steps, 12).mean(1) + 0.02
        phases = np.sort([lines[phase::_JPEG_BLOCK].mean() for phase in range(_JPEG_BLOCK)])
        relative = lines[1:-1] / (lines[:-2] + lines[1:-1] + lines[2:]) * 3 - 1
        peak = np.abs(np.fft.rfft(relative, 4 * len(relative))).max() / len(relative)
        rough = _quantiles(np.abs(relative), 0.85)[0]
        flat = [3 * np.mean(steps <= most) for most in (0, 1)]
        found.append([np.log(phases[-1] / phases[3]), np.log(peak + 0.01), np.log(rough + 0.02), *flat, rough])
    *grids, grid = np.min(found, axis=0)
    return grids, grid


def _banding(view: Image.Image) -> list[float]:
    """The entropy of each channel's histogram, and how spiky that is. Harsh compression leaves few levels."""
    shares = np.reshape(view.convert("YCbCr").histogram(), (3, 256)) / (view.width * view.height)
    entropies = -(shares * np.log(shares + 1e-9)).sum(1)
    deviations = np.sqrt((shares * np.square(np.arange(256) - (shares @ np.arange(256))[:, None])).sum(1))
    return [*entropies, *np.log(deviations + 0.3)]
