"""Operations that change a batch of square uint8 images in place, each image by its own parameters.

`pixels` is contiguous, of shape (B, H, W, C), and `values` is int32 of shape (B, K). The arithmetic is in whole
numbers, so the result is the same on every device, in every batch and under autocast. It runs along whole rows of
W × C bytes, since an inner loop over three channels would not be vectorised.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

GREY = 128
BLEND_BITS = 7
"""A blend's factor counts in 128ths, so that its product with a difference of two pixels fits int16."""
POSITION_BITS = 16
"""A position counts in 65,536ths of a pixel."""
REACH = 0.3
"""How far outside an image a position may lie, as a share of the side."""
LUMA = (38, 75, 15)
"""The weights of red, green and blue in ITU-R 601, in 128ths."""


def _rows(pixels: Tensor) -> Tensor:
    return pixels.flatten(2)


def _along_a_row(per_channel: Tensor, side: int) -> Tensor:
    """From (B, C) to (B, 1, W × C)."""
    return per_channel[:, None].repeat(1, 1, side)


def _weights(values: Tensor) -> tuple[Tensor, ...]:
    """For a blend, the (B, 1, 1) weights of the image and of what it is blended with. They sum to 128."""
    return values[:, :2, None, None].short().unbind(1)


def brightness(pixels: Tensor, values: Tensor) -> None:
    rows, (own, _) = _rows(pixels), _weights(values)
    rows.copy_(rows.short().mul_(own).bitwise_right_shift_(BLEND_BITS))


def contrast(pixels: Tensor, values: Tensor) -> None:
    count, side, _, channels = pixels.shape
    rows, (own, other) = _rows(pixels), _weights(values)
    wide = rows.short()
    sums = wide.sum(1, dtype=torch.int32).view(count, 1, side, channels).sum(2, keepdim=True).unbind(3)
    red, green, blue = sums * (3 // channels)
    total = (red * LUMA[0]).add_(green, alpha=LUMA[1]).add_(blue, alpha=LUMA[2])
    mean = total.mul_(other).floor_divide_(sum(LUMA) * side * side).short()
    rows.copy_(wide.mul_(own).add_(mean).bitwise_right_shift_(BLEND_BITS))


def colour(pixels: Tensor, values: Tensor) -> None:
    _, side, _, channels = pixels.shape
    if channels == 1:
        return
    own, other = _weights(values)
    wide = _rows(pixels).short()
    line, luma = wide.view(-1), wide * LUMA[0]
    # The weighted sum at every byte, of which those at a red byte are kept, and added there and to the next two.
    sums = luma.view(-1)[:-2].add_(line[1:-1], alpha=LUMA[1]).add_(line[2:], alpha=LUMA[2])
    luma.bitwise_right_shift_(BLEND_BITS).mul_(_along_a_row(functional.pad(other[:, 0], (0, 2)), side))
    wide.mul_(own).add_(luma)
    line[1:-1].add_(sums)
    line[2:].add_(sums)
    _rows(pixels).copy_(wide.bitwise_right_shift_(BLEND_BITS))


def sharpness(pixels: Tensor, values: Tensor) -> None:
    """Blends with a mean of 3 × 3 pixels in which the centre counts five times. The border stays as it is."""
    rows, step, (_, other) = _rows(pixels), pixels.shape[3], _weights(values)
    wide = rows.short()
    inner = wide[:, 1:-1, step:-step]
    columns = (wide[:, :-2] + wide[:, 1:-1]).add_(wide[:, 2:])
    total = (columns[..., : -2 * step] + columns[..., step:-step]).add_(columns[..., 2 * step :])
    # 13 times the way from the pixel to that mean. 5 / 64 stands for 1 / 13, since division is not vectorised.
    way = total.sub_(inner, alpha=9).mul_(5).add_(32).bitwise_right_shift_(6)
    inner.add_(way.mul_(other).bitwise_right_shift_(BLEND_BITS))
    rows.copy_(wide)


def posterize(pixels: Tensor, values: Tensor) -> None:
    """`values[:, 0]` is the mask of the bits that stay."""
    _rows(pixels).bitwise_and_(values[:, :1, None].byte())


def solarize(pixels: Tensor, values: Tensor) -> None:
    """Inverts the levels from `values[:, 0]` up."""
    rows = _rows(pixels)
    rows.bitwise_xor_(rows.clone().ge_(values[:, :1, None].byte()).neg_())


def autocontrast(pixels: Tensor, values: Tensor) -> None:
    count, side, _, channels = pixels.shape
    rows = _rows(pixels)
    low = rows.amin(1).view(count, side, channels).amin(1)
    span = rows.amax(1).view(count, side, channels).amax(1) - low
    low, span = low * (span > 0), span.masked_fill(span == 0, 255).int()
    scale = ((255 << 16) - 1) // span + 1  # Rounded up, so that the shift gives the exact quotient.
    rows.copy_(rows.sub_(_along_a_row(low, side)).int().mul_(_along_a_row(scale, side)).bitwise_right_shift_(16))


def equalize(pixels: Tensor, values: Tensor) -> None:
    count, side, _, channels = pixels.shape
    offsets = torch.arange(0, 256 * channels, 256, dtype=torch.int16, device=pixels.device)[None]
    bins = _rows(pixels).short().add_(_along_a_row(offsets, side)).flatten(1).long()
    counts = bins.new_zeros(count, 256 * channels, dtype=torch.int32)
    counts = counts.scatter_add_(1, bins, counts.new_ones(()).expand_as(bins)).view(count, channels, 256)
    below = counts.cumsum(2, dtype=torch.int32).sub_(counts)
    step = (below * (counts > 0)).amax(2, keepdim=True) // 255  # The highest level that occurs does not count.
    spread = below.add_(step // 2).div_(step.clamp(min=1), rounding_mode="trunc").clamp_(max=255).byte()
    table = torch.where(step > 0, spread, torch.arange(256, dtype=torch.uint8, device=pixels.device))
    torch.gather(table.flatten(1), 1, bins, out=pixels.flatten(1))


def _sources(pixels: Tensor, values: Tensor, columns: int) -> tuple[Tensor, Tensor]:
    """The bytes of the images in a grey frame, and the offset there of each row's first `columns` pixels' sources.

    `values` is (a, b, c, d, e, f): the pixel in column x and row y comes from (a x + b y + c, d x + e y + f).
    """
    count, side, _, channels = pixels.shape
    margin = math.ceil(REACH * side) + 1
    framed = functional.pad(_rows(pixels), (margin * channels, margin * channels, margin, margin), value=GREY)
    _, height, width = framed.shape
    steps = torch.arange(side, dtype=torch.int32, device=pixels.device)
    across, down, start = values.view(count, 2, 3, 1, 1).unbind(2)
    positions = across * steps[:columns] + (down * steps[:, None] + start)
    x, y = positions.bitwise_right_shift_(POSITION_BITS).unbind(1)
    corners = torch.arange(count, dtype=torch.int32, device=pixels.device) * (height * width)
    corners += margin * (width + channels)
    return framed.flatten(), torch.add(corners[:, None, None], x, alpha=channels).add_(y, alpha=width).flatten()


def warp(pixels: Tensor, values: Tensor) -> None:
    """Any affine map, by the nearest pixel."""
    framed, offsets = _sources(pixels, values, pixels.shape[2])
    for channel, plane in enumerate(pixels.flatten(0, 2).unbind(1)):
        torch.index_select(framed[channel:], 0, offsets, out=plane)


def slide_rows(pixels: Tensor, values: Tensor) -> None:
    """`warp` for a map that keeps each row whole, which can then be copied as one piece."""
    framed, offsets = _sources(pixels, values, 1)
    rows = _rows(pixels).flatten(0, 1)
    torch.index_select(framed.unfold(0, rows.shape[1], 1), 0, offsets, out=rows)


def cutout(pixels: Tensor, values: Tensor) -> None:
    """`values` is (top, bottom, left, right) of a box that turns grey. It may overhang the image."""
    _, side, _, channels = pixels.shape
    rows = _rows(pixels)
    top, bottom, left, right = values[:, :4, None, None].unbind(1)
    y = torch.arange(side, device=pixels.device)[:, None]
    x = torch.arange(side * channels, device=pixels.device) // channels
    inside = ((top <= y) & (y < bottom)).byte() * ((left <= x) & (x < right)).byte()
    rows.add_(inside.mul_(GREY - rows))  # Exact, since uint8 wraps around.
