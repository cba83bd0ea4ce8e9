"""Choosing one value range for a dataset, so that a value has the same brightness in all of its images."""

import math
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from noisylab.datasets.images.bit_depths import WHOLE_TYPES
from noisylab.datasets.images.decoder import ImageSource, read_values
from noisylab.datasets.source import Role, UnreadableImage
from noisylab.datasets.value_range import ValueRange
from noisylab.errors import NoisylabError, abbreviate

FITTED_ON = 1_000
"""The range comes from at most this many images. They are those with the lowest digests, a stable random sample."""
CHECKED = 200
NO_DATA = (-999, -9_999, -99_999, -999_999, 9_999, -32_768, -32_767, 32_767, 65_535, -(2**31), 2**31 - 1, 2**32 - 1)
"""Values that usually mark missing or saturated pixels. Where real data reaches one, its neighbours show that."""
_MAXIMA = tuple(2**bits - 1 for bits in (8, 10, 12, 14, 16))
_NARROW = 8
"""Values that fill less than one part in this many of a range would lose too much in 8 bits."""
_OVERSHOOT = 0.05
"""Resampling and subtracting a dark frame leave values a little outside their range."""
_POOR_FIT = 12
_PERCENTILE_SAMPLE = 250_000


class Extent(NamedTuple):
    """The values that one image spans, without its hot, dead and missing pixels."""

    low: float
    high: float
    floats: bool


def choose_range(
    given: ValueRange | None,
    extents: Mapping[str, Extent],
    role: Role | None,
    setting: str,
    held_out: Mapping[str, Extent] | None = None,
) -> tuple[ValueRange | None, list[str], list[str]]:
    """A dataset's range, with notes and warnings for the user. It is None if no image needs one.

    `extents` and `role` are those of the `fitting_sample`, and `setting` is how this user would give a range. A fitted
    range is refused if it flattens or clips more than a few strays, there or among the `held_out` images.
    """
    if role is None:
        return None, [], [f"{setting} has no effect, since all of the images have 8 bits."] if given else []
    value_range = given or fit_range(list(extents.values()))
    if given is None:
        _require_fit(value_range, extents, setting)
        _require_fit(value_range, held_out or {}, setting)
    images = "the training images" if role == "train" else f"the {role} images, since no training image needs one"
    origin = "is the one you gave" if given else f"was fitted to {images}; set it with {setting}"
    return value_range, [describe_range(value_range, origin)], poor_fits(value_range, extents, fitted=given is None)


def _require_fit(value_range: ValueRange, extents: Mapping[str, Extent], setting: str) -> None:
    misfits = _misfits(value_range, extents, fitted=True)
    strays = min(max(3, len(extents) // 50), len(extents) // 4)
    if sum(map(len, misfits.values())) <= strays:
        return
    low, high = f"{value_range.low:.10g}", f"{value_range.high:.10g}"
    example = f"{setting} {low} {high}" if setting.startswith("--") else f"{setting} as [{low}, {high}]"
    floats = " That range holds for floats too, so convert those to integers first." * value_range.unit_floats
    raise NoisylabError(
        f"no one value range suits the {len(extents):,} 16-bit, signed or float images that were measured. "
        f"{' '.join(_describe_misfits(value_range, misfits))} If the images differ in bit depth or units, convert "
        f"them to one. If they really differ so much in brightness, give {example}, or a range of your own.{floats}"
    )


def fitting_sample(digests: Mapping[str, str], roles: Mapping[str, Role]) -> tuple[list[str], Role | None]:
    """Of the deep images, whose `digests` are given by name, the ones to fit a range to, and their split.

    They are training images, and no copy of a held-out one, unless there are none. A name without a role is training.
    """
    order: tuple[Role, ...] = ("train", "validation", "test")
    ranks = {name: order.index(roles.get(name, "train")) for name in digests}
    latest = {digests[name]: name for name in sorted(digests, key=lambda name: (ranks[name], name))}
    if not latest:
        return [], None
    first = min(ranks[name] for name in latest.values())
    return [name for _, name in sorted(latest.items()) if ranks[name] == first][:FITTED_ON], order[first]


def held_out_sample(digests: Mapping[str, str], roles: Mapping[str, Role]) -> list[str]:
    """Some of the deep validation and test images. They have no say in the range, but must fit it."""
    return sorted((name for name in digests if roles.get(name, "train") != "train"), key=digests.__getitem__)[:CHECKED]


def measure_extents(sources: Mapping[str, ImageSource]) -> dict[str, Extent]:
    """By name. An unreadable image is left out here, and reported when it is decoded."""

    def attempt(source: ImageSource) -> Extent | None:
        try:
            return measure_extent(source)
        except UnreadableImage:
            return None

    with ThreadPoolExecutor(4) as pool:
        return {name: one for name, one in zip(sources, pool.map(attempt, sources.values()), strict=True) if one}


def measure_extent(source: ImageSource) -> Extent | None:
    """Of a deep image. None if it has no data at all."""
    stored, alpha, missing = read_values(source)
    values = stored.astype(np.float32)
    values[np.isin(values, np.array(NO_DATA, np.float32))] = np.nan
    for hidden in (missing, None if alpha is None else alpha == 0):
        if hidden is not None:
            values[hidden] = np.nan
    if not (known := values[~np.isnan(values)]).size:
        return None
    some = known[:: known.size // _PERCENTILE_SAMPLE + 1]
    low, high = np.quantile(some, 0.01, method="higher"), np.quantile(some, 0.99, method="lower")
    # A small bright spot is signal if it fills a block of 2 x 2 pixels. A hot pixel or a hot column does not.
    low = np.fmin.reduce(_blocks(np.maximum, values), None, initial=low)
    high = np.fmax.reduce(_blocks(np.minimum, values), None, initial=high)
    return Extent(float(min(low, high)), float(max(low, high)), stored.dtype.kind == "f")


def _blocks(combine: np.ufunc, values: np.ndarray) -> np.ndarray:
    pairs = combine(values[1:], values[:-1])
    return np.asarray(combine(pairs[:, 1:], pairs[:, :-1]))


def fit_range(extents: Sequence[Extent]) -> ValueRange:
    """The usual range of a bit depth where the values fill one, and otherwise their own range in round numbers."""
    if not extents:
        return WHOLE_TYPES
    floats, integers = ([one for one in extents if one.floats == kind] for kind in (True, False))
    unit_floats = bool(floats and integers) and all(_lies_within(one, 1) for one in floats)
    whole = _without_strays(integers if unit_floats else extents)
    usual = next((most for most in (*[1] * whole.floats, *_MAXIMA) if _lies_within(whole, most)), None)
    span = whole.high - whole.low
    if usual and (span * _NARROW >= usual or not span or (usual == 255 and not whole.floats)):
        return ValueRange(0.0, float(usual), unit_floats)
    return ValueRange(*_rounded_outwards(whole.low, whole.high if span else whole.high + abs(whole.high)), unit_floats)


def _lies_within(extent: Extent, most: float) -> bool:
    slack = _OVERSHOOT * min(most, extent.high - extent.low)
    return extent.low >= -slack and extent.high <= most + slack * extent.floats


def _without_strays(extents: Sequence[Extent]) -> Extent:
    """What all the images span, but for up to 2 % of them whose values would leave the others nearly flat."""
    spare = max(1, len(extents) // 50) if len(extents) >= 8 else 0
    lows, highs = sorted(one.low for one in extents), sorted((one.high for one in extents), reverse=True)
    reach = _NARROW * (highs[spare] - lows[spare]) or math.inf
    low = next(value for value in lows if value >= highs[spare] - reach)
    high = next(value for value in highs if value <= lows[spare] + reach)
    return Extent(low, high, any(one.floats for one in extents))


def _rounded_outwards(low: float, high: float) -> tuple[float, float]:
    """Round ends are easy to read, and seldom move when images are added."""
    exponent = math.floor(math.log10(widest := (high - low) / _NARROW))
    step = next((step for step in (5 * 10.0**exponent, 2 * 10.0**exponent) if step <= widest), 10.0**exponent)
    return round(math.floor(low / step) * step, -exponent), round(math.ceil(high / step) * step, -exponent)


def describe_range(value_range: ValueRange, origin: str) -> str:
    """`origin` completes "The range ...", such as "is the model's"."""
    return f"16-bit, signed and float images are scaled from {value_range}. The range {origin}."


def poor_fits(value_range: ValueRange, extents: Mapping[str, Extent], *, fitted: bool) -> list[str]:
    """Warnings that name the images which the range flattens or clips. A range that is not `fitted` may be meant to."""
    return [
        f"{sentence} If they have other units or another bit depth than the rest, convert them."
        for sentence in _describe_misfits(value_range, _misfits(value_range, extents, fitted=fitted))
    ]


def _misfits(value_range: ValueRange, extents: Mapping[str, Extent], *, fitted: bool) -> dict[str, list[str]]:
    flat, clipped = [], []
    for name, extent in sorted(extents.items()):
        low, high = value_range.ends(extent.floats)
        shown, span = min(high, extent.high) - max(low, extent.low), extent.high - extent.low
        if shown * (2 if fitted else _POOR_FIT) < span:
            clipped.append(name)
        elif span and shown * _POOR_FIT < high - low:
            flat.append(name)
    return {"lie mostly outside": clipped, "fill very little of": flat}


def _describe_misfits(value_range: ValueRange, misfits: Mapping[str, list[str]]) -> list[str]:
    return [
        f"Images whose values {problem} the range {value_range} ({len(names):,}): {abbreviate(names)}."
        for problem, names in misfits.items()
        if names
    ]
