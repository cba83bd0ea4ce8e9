"""The names of noises, such as `0.2y+0.3x`, and of corruptions. Planning reads these, so nothing heavy is imported."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from decimal import Decimal

from noisylab.errors import NoisylabError, suggest

HUMAN_ENTRIES = {
    "cifar10": {
        "aggregate": "aggre_label",
        "random1": "random_label1",
        "random2": "random_label2",
        "random3": "random_label3",
        "worst": "worse_label",
    },
    "cifar100": {"fine": "noisy_label"},
}
"""The label sets of CIFAR-10N and CIFAR-100N (Wei et al., 2022): our name for each, and its entry in their file."""

CORRUPTIONS = (
    "gaussian_blur",
    "fog",
    "contrast",
    "gaussian_noise",
    "shot_noise",
    "impulse_noise",
    "defocus_blur",
    "brightness",
    "pixelate",
    "jpeg_compression",
    "glass_blur",
    "motion_blur",
    "zoom_blur",
    "snow",
    "frost",
    "elastic_transform",
)
BENCHMARK = (
    *("gaussian_noise", "shot_noise", "impulse_noise"),
    *("defocus_blur", "glass_blur", "motion_blur", "zoom_blur"),
    *("snow", "frost", "fog", "brightness"),
    *("contrast", "elastic_transform", "pixelate", "jpeg_compression"),
)
"""The 15 corruptions of CIFAR-C and ImageNet-C, in the order of their paper. Gaussian blur is one of its extras."""
SEVERITIES = (1, 2, 3, 4, 5)
HUMAN_SETS = tuple(name for entries in HUMAN_ENTRIES.values() for name in entries)

KINDS = ("symmetric", "randmat", "pair", "classmap", "instance")
_SPELLINGS = {"sym": "symmetric"} | {kind: kind for kind in KINDS}
_NUMBER = r"-?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:e-?[0-9]{1,3})?"
_RATE_FIRST = re.compile(rf"({_NUMBER})([xy])")
_KIND_FIRST = re.compile(rf"([a-z][a-z0-9_]*)-({_NUMBER})")
OPEN = "open"
RESERVED = (*_SPELLINGS, OPEN, "human", "clean")
"""No plug-in can have these names."""


@dataclass(frozen=True)
class Noise:
    label_kind: str | None = None
    """One of KINDS, human, or a plug-in's name."""
    label_rate: float = 0.0
    """Zero for human labels, whose rate is not ours to set."""
    human_set: str | None = None
    image_rate: float = 0.0
    open_set: bool = False
    """Whether those images are replaced by outliers. Otherwise they are corrupted."""

    @property
    def is_plugged(self) -> bool:
        return self.label_kind not in (None, "human", *KINDS)

    @property
    def label_name(self) -> str:
        """The name of the label noise alone; `clean` if there is none."""
        if self.label_kind == "human":
            return f"human-{self.human_set}"
        if self.label_kind is None or not self.label_rate:
            return "clean"
        rate = _decimal(self.label_rate)
        return f"{rate}y" if self.label_kind == "symmetric" else f"{self.label_kind}-{rate}"

    @property
    def image_name(self) -> str:
        """The name of the image noise alone; `clean` if there is none."""
        if not self.image_rate:
            return "clean"
        return f"{OPEN}-{_decimal(self.image_rate)}" if self.open_set else f"{_decimal(self.image_rate)}x"

    @property
    def name(self) -> str:
        """The one spelling that paths, keys and tables use."""
        return "+".join(part for part in (self.label_name, self.image_name) if part != "clean") or "clean"


def parse_noise(text: str, plugged: Collection[str] | None = ()) -> Noise:
    """Read a label noise, an image noise, or one of each joined by `+`.

    `plugged` has the names of the plug-ins' noises. With None, any name that one might have passes.
    """
    labels: list[Noise] = []
    images: list[Noise] = []
    for part in (piece.strip() for piece in text.lower().split("+")):
        if part == "clean":
            continue
        match = _RATE_FIRST.fullmatch(part)
        if match and match[2] == "x":
            images.append(Noise(image_rate=_rate(match[1], part)))
        elif (match := _KIND_FIRST.fullmatch(part)) and match[1] == OPEN:
            images.append(Noise(image_rate=(rate := _rate(match[2], part)), open_set=rate > 0))
        else:
            labels.append(_label_noise(part, text, plugged))
    if len(labels) > 1 or len(images) > 1:
        raise NoisylabError(
            f"noise '{text}' has more than one {'label' if len(labels) > 1 else 'image'} noise. "
            "Join one of each, as in '0.2y+0.3x'."
        )
    label, image = (parts[0] if parts else Noise() for parts in (labels, images))
    return replace(label, image_rate=image.image_rate, open_set=image.open_set)


def _label_noise(part: str, text: str, plugged: Collection[str] | None) -> Noise:
    if part.removeprefix("human-") in HUMAN_SETS and part.startswith("human-"):
        return Noise("human", human_set=part.removeprefix("human-"))
    if match := _RATE_FIRST.fullmatch(part):
        kind, rate = "symmetric", _rate(match[1], part)
    elif (match := _KIND_FIRST.fullmatch(part)) and match[1] in _SPELLINGS:
        kind, rate = _SPELLINGS[match[1]], _rate(match[2], part)
    elif match and match[1] not in RESERVED and (plugged is None or match[1] in plugged):
        kind, rate = match[1], _rate(match[2], part)
    else:
        raise _unknown(part, text, plugged or ())
    return Noise(kind, rate) if rate else Noise()


def _rate(number: str, part: str) -> float:
    rate = float(number)
    if 0 <= rate <= 1:
        return abs(rate)
    nearest = part.replace(number, _decimal(_plausible(rate)), 1)
    raise NoisylabError(f"noise '{part}' has rate {number}, but a rate lies between 0 and 1. Did you mean '{nearest}'?")


def _plausible(rate: float) -> float:
    """The valid rate that was most likely meant: 40 is a percentage, and 1.5 a slipped decimal point."""
    rate = abs(rate)
    if rate <= 1:
        return rate
    if rate > 100:
        return 1.0
    return round(rate / (100 if rate.is_integer() or rate > 10 else 10), 6)


def _unknown(part: str, text: str, plugged: Collection[str]) -> NoisylabError:
    number = re.search(r"[0-9]*\.?[0-9]+", part)
    rate = _decimal(_plausible(float(number[0]))) if number else "0.4"
    if part.startswith("asym"):
        return NoisylabError(
            f"noise '{part}' is ambiguous. Write 'randmat-{rate}' for the dense random matrix of Cheng et al., "
            f"or 'classmap-{rate}' for flips to a similar class."
        )
    choices = [f"human-{name}" for name in HUMAN_SETS]
    if not part.startswith("human"):
        choices += ["clean", f"{rate}x", f"{rate}y", *(f"{kind}-{rate}" for kind in (*_SPELLINGS, OPEN, *plugged))]
    hint = suggest(part, choices)
    if part.isidentifier() and not hint.startswith("Did"):
        hint += f" If it is a plug-in's noise, give it a rate, as in '{part}-0.4'."
    return NoisylabError(f"unknown noise '{text}'. {hint}")


def _decimal(rate: float) -> str:
    """The shortest exact spelling, with no exponent."""
    return format(Decimal(repr(float(rate))).normalize(), "f")
