"""Whether two images are one picture, which may be resized, saved again, brightened, mirrored, turned or cropped.

The images are aligned and subtracted. They are one picture if no more is left than saving it would leave, which is
measured by saving it. So the limits follow the picture and the files. A small object, a word or a colour exceeds them.

A table's check of its splits has a verifier of its own, `datasets.images.same_picture`. That one decides cache keys,
so it cannot change, and it takes another exposure's noise for compression once the exposures are matched.
"""

import io
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter, maximum_filter, minimum_filter

from noisylab.audit.scores.alignment import brightness, common_parts, is_moved, refine
from noisylab.datasets.images.duplicates import saving

_POOR: dict[str, Any] = {"quality": 30}
"""The roughest compression that a duplicate may have been through without its header showing it."""
_SMALLEST = 16
"""An image with a shorter side than this shows too little to tell it by."""
_LEEWAY = np.array([1.0, 1.25, 2, 2])
_FLOOR = np.array([0.05, 0.2, 1, 2])
_PER_TEXTURE = np.array([0.03, 0.06, 0.1, 0.2])
"""The limit of each of the four `_differences` is a multiple of what saving leaves, plus a floor in levels for
rounding, plus a share of the picture's texture for resampling."""
_Saving = tuple[dict[str, Any], float]
"""The options of a JPEG, and a factor for the differences that it leaves."""


class Verdict(IntEnum):
    DIFFERENT = 0
    SAME = 1
    SAME_UNDER_ONE_LABEL = 2
    """A plain shape that is turned or shaded. Under another label it is another thing, such as a left arrow."""


class Picture(NamedTuple):
    pixels: np.ndarray
    """uint8 of shape (H, W, 3)."""
    encoding: object
    """A JPEG's quantisation tables, "lossless", or None if the header does not tell what saving has done."""
    scale: float
    """The size of `pixels` as a share of the file's."""

    @classmethod
    def of(cls, data: bytes, pixels: np.ndarray) -> "Picture":
        """From a file's bytes and its decoded pixels, which may be shrunk."""
        encoding, side = saving(data)
        return cls(pixels, encoding, min(pixels.shape[:2]) / side if side else 1.0)


def compare(first: Picture, second: Picture, rough: np.void) -> Verdict:
    """`rough` is the placement of their miniatures, from `alignment.place`."""
    images = [first.pixels, second.pixels]
    if min(min(one.shape[:2]) for one in images) < _SMALLEST or (placement := refine(images, rough)) is None:
        return Verdict.DIFFERENT
    parts = common_parts(images, placement)
    change = brightness(parts[0], 8) - brightness(parts[1], 8)
    darker = int(change.mean() > 0)
    clipped = np.mean(parts[1 - darker] > 250)
    retouched = np.abs(change).mean() > (5 if clipped > 0.25 else 2)  # Compression alone darkens print on white paper.
    if retouched:
        if clipped > 0.01:  # Clipped highlights have misled the alignment.
            curve = _tone_curve(parts[darker], parts[1 - darker])
            better = refine([curve[one] if at == darker else one for at, one in enumerate(images)], placement)
            parts = common_parts(images, placement if better is None else better)
        parts[darker] = _tone_curve(parts[darker], parts[1 - darker])[parts[darker]]
    seen, target = _planes(parts[darker]), _planes(parts[1 - darker])
    grey = (seen[0] + target[0]) / 2
    detail, contrast = grey - gaussian_filter(grey, 1), maximum_filter(grey, 5) - minimum_filter(grey, 5)
    found, plain = _differences(seen, target, contrast), np.median(np.abs(detail)) < 0.1
    # Two blank frames differ by more than they show, and two discs on a plain ground are crops of each other by chance.
    if found[0] >= detail.std() or (plain and is_moved(placement) and _is_symmetric(grey)):
        return Verdict.DIFFERENT
    left, savings = np.zeros(len(found)), _savings(first, second, placement, retouched)
    for options, factor in savings:
        left = np.maximum(left, factor * _differences(seen, _planes(_saved(parts[darker], options)), contrast))
    limits = _LEEWAY * left + _FLOOR + _PER_TEXTURE * detail.std()
    if savings == [(_POOR, 1.0)] or (retouched and clipped > 0.25):
        # Resampling and clipping change very sharp detail, such as small print, more than a JPEG does.
        limits[:2] += 0.16 * max(detail.std() - 5, 0)
    if (found > limits).any():
        return Verdict.DIFFERENT
    return Verdict.SAME_UNDER_ONE_LABEL if plain and (placement["turn"] or retouched) else Verdict.SAME


def _savings(first: Picture, second: Picture, placement: np.void, retouched: bool) -> list[_Saving]:
    """The compressions that may explain a difference between the two.

    A camera's next shot has the same encoding and about the same scale, or another exposure. Only its noise tells it
    from a duplicate, so for such a pair no compression is assumed beyond what the headers show.
    """
    files = [second, first] if placement["swapped"] else [first, second]
    whole, part = (np.divide(file.pixels.shape[:2], file.scale) for file in files)
    zoom = np.abs(np.log(placement["window"][:, 1] * whole / part)).max()
    alike = first.encoding == second.encoding and not placement["turn"]
    # A file that was only turned or cropped gets no such allowance either, or it would pass for the other shots too.
    only_moved = (placement["turn"] or is_moved(placement)) and zoom < 0.02 and first.scale == second.scale == 1
    if not retouched and (zoom > 0.15 or not (alike or only_moved)):
        return [(_POOR, 1.0)]
    edited, savings = not retouched and (zoom > 0.003 or not alike), []
    for _, encoding, scale in files[: 1 if first[1:] == second[1:] else 2]:
        if encoding != "lossless":
            # A JPEG of the usual quality stands in for WebP or HEIC. Two edited files may each have been saved once.
            savings.append(({"qtables": encoding} if encoding else {"quality": 75}, scale * (1.7 if edited else 1)))
        elif edited:  # Resizing filters differ by about as much as a fine JPEG does.
            savings.append(({"quality": 85}, scale))
    return savings


def _resized(image: Image.Image, width: int, height: int) -> np.ndarray:
    return np.asarray(image.resize((width, height), Image.Resampling.BILINEAR), np.float32)


def _planes(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The brightness at half the size, and the colour at an eighth, since JPEG keeps it coarser."""
    image = Image.fromarray(pixels)
    colour = _resized(image.reduce(2).convert("YCbCr"), image.width // 8, image.height // 8)[..., 1:]
    return _resized(image.convert("F"), image.width // 2, image.height // 2), colour


def _differences(one: tuple[np.ndarray, ...], other: tuple[np.ndarray, ...], contrast: np.ndarray) -> np.ndarray:
    """In levels: the mean fine and coarse differences, the largest spot, and the largest change of colour."""
    change = one[0] - other[0]
    coarse = gaussian_filter(change, 1)
    spots = np.abs(change) / (1 + contrast / 100)  # Filters differ most at edges.
    return np.array([(change - coarse).std(), coarse.std(), spots.max(), np.abs(one[1] - other[1]).max()])


def _tone_curve(darker: np.ndarray, brighter: np.ndarray) -> np.ndarray:
    """A smooth table of 256 levels. It serves all three channels, so it changes the exposure and not the colours."""
    levels, source = np.arange(256), darker[::2, ::2].ravel()
    counts = np.bincount(source, minlength=256)
    means = np.bincount(source, brighter[::2, ::2].ravel(), 256) / counts.clip(1)
    weights = np.sqrt(counts * ((means > 5) & (means < 245)))  # Clipped levels say nothing of the curve.
    powers = np.vander(levels / 255, 4)
    # Where few levels occur, the small penalty keeps the curve near the identity.
    normal = powers.T * weights**2
    shift = np.linalg.solve(normal @ powers + 1e-3 * np.eye(4), normal @ (means - levels))
    return (levels + powers @ shift).clip(0, 255).round().astype(np.uint8)


def _saved(pixels: np.ndarray, options: dict[str, Any]) -> np.ndarray:
    """As a JPEG. It is shifted first, since saving it again on the same grid of blocks would change nothing."""
    shifted = np.pad(pixels, ((3, 0), (3, 0), (0, 0)), "edge")
    Image.fromarray(shifted).save(file := io.BytesIO(), "JPEG", **options)
    with Image.open(file) as image:
        return np.asarray(image)[3:, 3:]


def _is_symmetric(grey: np.ndarray) -> bool:
    """Whether what stands out from the ground is its own mirror image."""
    shape = np.abs(grey - np.median(grey))
    rows, columns = np.nonzero(shape >= shape.max() / 2)
    shape = shape[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
    return bool(min(np.abs(shape - np.flip(shape, axis)).sum() for axis in (0, 1)) <= 0.15 * shape.sum())
