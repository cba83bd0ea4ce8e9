"""RandAugment (Cubuk et al., 2020) and cutout on whole batches, with the strengths of FixMatch (Sohn et al., 2020).

The host works out every parameter and sorts the rows by operation, so the device runs each operation once a round,
on all the rows that drew it.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from noisylab.training.augment import pixel_operations as operations
from noisylab.training.augment.pixel_operations import BLEND_BITS, POSITION_BITS, REACH

ROUNDS = 2
DRAWS = 2 * ROUNDS + 3
"""A row's numbers: the operation and its strength for each round, then the cutout's size, row and column."""
SMALLEST_SIDE = 8
LARGEST_ANGLE = np.radians(30)
CPU_BYTES, DEVICE_BYTES = 2**19, 2**26
"""How much an operation takes at once: what stays in a CPU's cache, and what keeps offsets well within int32."""
_VALUES = 6
_WORDS = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}

Apply = Callable[[Tensor, Tensor], None]


def _nothing(strength: np.ndarray, side: int) -> list:
    return []


def _factor(strength: np.ndarray, side: int) -> list:
    own = np.rint((0.05 + 0.9 * strength) * 2**BLEND_BITS)
    return [own, 2**BLEND_BITS - own]


def _bits(strength: np.ndarray, side: int) -> list:
    """Keeps 4 to 8 of them."""
    return [256 - 2 ** (4 - np.floor(5 * strength))]


def _threshold(strength: np.ndarray, side: int) -> list:
    return [np.floor(256 * strength)]


def _affine(
    a: np.ndarray | int = 1,
    b: np.ndarray | int = 0,
    c: np.ndarray | int = 0,
    d: np.ndarray | int = 0,
    e: np.ndarray | int = 1,
    f: np.ndarray | int = 0,
) -> list:
    """The point (x, y) comes from (a x + b y + c, d x + e y + f). A pixel lies at its centre."""
    return [np.rint(value * 2.0**POSITION_BITS) for value in (a, b, c + (a + b) / 2, d, e, f + (d + e) / 2)]


def _rotation(strength: np.ndarray, side: int) -> list:
    angle = (2 * strength - 1) * LARGEST_ANGLE
    cos, sin = np.cos(angle), np.sin(angle)
    return _affine(cos, -sin, (1 - cos + sin) * side / 2, sin, cos, (1 - cos - sin) * side / 2)


def _share(strength: np.ndarray) -> np.ndarray:
    return (2 * strength - 1) * REACH


class Operation(NamedTuple):
    apply: Apply | None
    values: Callable[[np.ndarray, int], list]
    """From strengths in [0, 1) and the side to the columns of what `apply` takes."""


OPERATIONS = {
    "identity": Operation(None, _nothing),
    "autocontrast": Operation(operations.autocontrast, _nothing),
    "equalize": Operation(operations.equalize, _nothing),
    "solarize": Operation(operations.solarize, _threshold),
    "colour": Operation(operations.colour, _factor),
    "posterize": Operation(operations.posterize, _bits),
    "contrast": Operation(operations.contrast, _factor),
    "brightness": Operation(operations.brightness, _factor),
    "sharpness": Operation(operations.sharpness, _factor),
    "rotate": Operation(operations.warp, _rotation),
    "shear_y": Operation(operations.warp, lambda strength, side: _affine(d=_share(strength))),
    "shear_x": Operation(operations.slide_rows, lambda strength, side: _affine(b=_share(strength))),
    "translate_x": Operation(operations.slide_rows, lambda strength, side: _affine(c=_share(strength) * side)),
    "translate_y": Operation(operations.slide_rows, lambda strength, side: _affine(f=_share(strength) * side)),
}
"""Neighbours with the same `apply` run as one."""


def rand_augment(pixels: Tensor, uniform: np.ndarray) -> Tensor:
    """New images: two operations and a grey cutout on each of `pixels`, which are uint8 of shape (B, H, H, 1 or 3).

    `uniform` is (B, DRAWS) in [0, 1), and a row's result depends on nothing but its own pixels and numbers.
    """
    _check(pixels, uniform)
    plan, calls = _plan(np.asarray(uniform, np.float64), pixels.shape[1])
    table = torch.from_numpy(plan).to(pixels.device, non_blocking=True)
    index, values = table[:, 0].long(), table[:, 1:]
    result = pixels.clone(memory_format=torch.contiguous_format)
    size = result[0].numel()
    at_once = max((CPU_BYTES if pixels.is_cpu else DEVICE_BYTES) // size, 1)
    words = result.view(-1, size).view(_WORDS[math.gcd(size, 8)])  # `index_copy_` goes element by element.
    for apply, rows in calls:
        for start in rows[::at_once]:
            part = slice(start, min(start + at_once, rows.stop))
            chosen = words.index_select(0, index[part])
            apply(chosen.view(torch.uint8).view(-1, *result.shape[1:]), values[part])
            words.index_copy_(0, index[part], chosen)
    for images, boxes in zip(result.split(at_once), values[-len(result) :].split(at_once), strict=True):
        operations.cutout(images, boxes)
    return result


def _plan(uniform: np.ndarray, side: int) -> tuple[np.ndarray, list[tuple[Apply, range]]]:
    """A table, and in order what is applied to which of its rows.

    A row holds an image's number and then its values. Each round has B rows, and the last B are the cutouts.
    """
    count = len(uniform)
    table = np.zeros(((ROUNDS + 1) * count, 1 + _VALUES), np.int32)
    calls: list[tuple[Apply, range]] = []
    for number in range(ROUNDS):
        chosen, start = (uniform[:, 2 * number] * len(OPERATIONS)).astype(np.int64), number * count
        table[start : start + count, 0] = order = chosen.argsort(kind="stable")
        strengths = uniform[order, 2 * number + 1]
        ends = np.bincount(chosen, minlength=len(OPERATIONS)).cumsum().tolist()
        before = None
        for (apply, values), first, end in zip(OPERATIONS.values(), [0, *ends[:-1]], ends, strict=True):
            if apply is None or first == end:
                continue
            for column, numbers in enumerate(values(strengths[first:end], side), 1):
                table[start + first : start + end, column] = numbers
            begin = calls.pop()[1].start if apply is before else start + first
            calls.append((before := apply, range(begin, start + end)))
    size, row, column = np.floor(uniform[:, 2 * ROUNDS :] * (side // 2 + 1, side, side)).T
    top, left = row - size // 2, column - size // 2
    table[-count:, 1:5] = np.column_stack([top, top + size, left, left + size])
    return table, calls


def _check(pixels: Tensor, uniform: np.ndarray) -> None:
    shape = tuple(pixels.shape)
    square = len(shape) == 4 and shape[0] > 0 and shape[1] == shape[2] >= SMALLEST_SIDE and shape[3] in (1, 3)
    if pixels.dtype != torch.uint8 or not square:
        raise ValueError(
            f"RandAugment takes uint8 images of shape (B, side, side, 1 or 3) with a side of {SMALLEST_SIDE} or more,"
            f" and got {pixels.dtype} of shape {shape}"
        )
    if uniform.shape != (len(pixels), DRAWS):
        raise ValueError(f"RandAugment needs numbers of shape {(len(pixels), DRAWS)}, and got {uniform.shape}")
    if not ((uniform >= 0) & (uniform < 1)).all():
        raise ValueError("RandAugment's numbers must be at least 0 and below 1")
