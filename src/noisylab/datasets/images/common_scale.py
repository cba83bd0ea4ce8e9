"""Bringing two pictures to one scale, so that a 16-bit, signed or float ("deep") image can be compared with any other.

A picture's scale is the mean and the deviation of its thumbnail, without the darkest and brightest cells. Resizing
leaves those as they are, and no single pixel moves them.
"""

from collections.abc import Iterator

import numpy as np
from PIL import Image, ImageFilter

SIDE = 24
"""Of a thumbnail."""
_MIDDLE, _DEVIATION = 128, 40
"""The scale, in levels of 0 to 255, where no 8-bit picture gives one."""
_OTHER_DEPTH = 3
"""Bit depths differ fourfold or more. A smaller factor between files of one type is a difference in exposure."""
_REFINEMENTS = 2
_LUMA = np.array([0.299, 0.587, 0.114])
_FILTERS = (Image.Resampling.BILINEAR, Image.Resampling.BICUBIC, Image.Resampling.LANCZOS, Image.Resampling.BOX)


def stretched_thumbnail(values: np.ndarray) -> bytes:
    """Of values of shape (H, W, 1 or 3). It is the same whatever their units are."""
    cells = _thumbnail(values)
    # Centred by its upper half, its mean still tells pictures apart, which keeps the search from comparing all pairs.
    centre = _trimmed(cells)[: SIDE // 2].mean()
    levels = ((cells - centre) * (_DEVIATION / _scale(cells)[1]) + _MIDDLE).clip(0, 255)
    # A speck counts for little, since it may be a hot pixel that a copy has lost.
    smooth = np.asarray(Image.fromarray(_levels(levels)).filter(ImageFilter.MedianFilter(3)))
    return _levels(smooth + (levels - smooth) / 4).tobytes()


def on_one_scale(first: np.ndarray, second: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Versions of two pictures as uint8 of shape (H, W, 3). Each is given as uint8, or as a deep image's values.

    An 8-bit picture stays as it is, so that what compression did to it is not magnified.
    """
    pictures = sorted((first, second), key=lambda one: one.shape[0] * one.shape[1], reverse=True)
    scales = [_scale(_thumbnail(one)) for one in pictures]
    shallow = (scale for one, scale in zip(pictures, scales, strict=True) if one.dtype == np.uint8)
    middle, deviation = next(shallow, (_MIDDLE, _DEVIATION))
    if first.dtype == second.dtype and 1 / _OTHER_DEPTH < scales[0][1] / scales[1][1] < _OTHER_DEPTH:
        scales = [scales[0]] * 2
    large, small = (
        (one.astype(np.float32) - mean) * (deviation / spread) + middle
        for one, (mean, spread) in zip(pictures, scales, strict=True)
    )
    if np.uint8 in (first.dtype, second.dtype):
        large, small = (_as_clipped(one, middle, deviation) for one in (large, small))
    target = _rgb(small)
    yield _rgb(large), target
    if large.shape[:2] != small.shape[:2]:  # A copy that was resized before any clipping has spread its hot pixels.
        for resampling in _FILTERS:
            yield _rgb(_resized(large, (small.shape[1], small.shape[0]), resampling)), target


def _as_clipped(values: np.ndarray, middle: float, deviation: float) -> np.ndarray:
    """An 8-bit export has lost what lay outside 0 to 255, so the scale is measured again without that."""
    for _ in range(_REFINEMENTS):
        mean, spread = _scale(_thumbnail(values.clip(0, 255)))
        values = (values - mean) * (deviation / spread) + middle
    return values


def _resized(values: np.ndarray, size: tuple[int, int], resampling: Image.Resampling) -> np.ndarray:
    planes = (Image.fromarray(plane.astype(np.float32)) for plane in values.transpose(2, 0, 1))
    return np.dstack([np.asarray(plane.resize(size, resampling)) for plane in planes])


def _thumbnail(values: np.ndarray) -> np.ndarray:
    cells = _resized(values, (SIDE, SIDE), Image.Resampling.BILINEAR).astype(np.float64)
    return cells[..., 0] if cells.shape[2] == 1 else cells @ _LUMA


def _trimmed(cells: np.ndarray) -> np.ndarray:
    """A small object on a plain ground is all that its picture shows, so it stays."""
    low, high = np.quantile(cells, (0.02, 0.98))
    return np.asarray(cells.clip(low, high)) if low < high else cells


def _scale(cells: np.ndarray) -> tuple[float, float]:
    trimmed = _trimmed(cells)
    return float(trimmed.mean()), float(trimmed.std()) or 1.0


def _levels(values: np.ndarray) -> np.ndarray:
    return np.asarray(values.clip(0, 255).round(), np.uint8)


def _rgb(values: np.ndarray) -> np.ndarray:
    return _levels(values).repeat(3 // values.shape[2], 2)
