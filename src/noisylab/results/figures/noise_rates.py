"""Which of a table's noises differ only in a rate, so that a figure can have that rate across."""

from collections.abc import Iterable
from dataclasses import dataclass

from noisylab.noise.names import parse_noise

SUFFIX = ".noise"
"""After a table's name, it names the table's figure of accuracy against the noise rate."""
_KINDS = {"randmat": "random-matrix", "classmap": "class-map", "instance": "instance-dependent"}


@dataclass(frozen=True)
class RateAxis:
    label: str
    """What the rate is a rate of."""
    fixed: str
    """The other part of these noises, which they share, or `clean`."""
    rates: dict[str, float]
    """By the name of each noise."""


def rate_axes(noises: Iterable[str]) -> list[RateAxis]:
    """Those with two rates or more. The noise that is only the fixed part has the rate 0. Human labels have no rate."""
    names = dict.fromkeys(noises)
    axes: dict[tuple[str, str], dict[str, float]] = {}
    for name in names:
        noise = parse_noise(name, None)
        if noise.label_kind and noise.label_rate:
            label = f"{_KINDS.get(noise.label_kind, noise.label_kind)} label noise"
            axes.setdefault((label, noise.image_name), {})[name] = noise.label_rate
        if noise.image_rate:
            label = "open-set images" if noise.open_set else "corrupted images"
            axes.setdefault((label, noise.label_name), {})[name] = noise.image_rate
    found = (RateAxis(*key, ({key[1]: 0.0} if key[1] in names else {}) | rates) for key, rates in axes.items())
    return [axis for axis in found if len(axis.rates) > 1]
