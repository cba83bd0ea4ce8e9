"""The report's sheet of corrupted and relabelled training images."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from noisylab.errors import NoisylabError
from noisylab.results.figures.plotting import Sheet, short
from noisylab.results.rows import group

_PER_NOISE = 8
_MAX_NOISES = 60
_MAX_SIDE = 96


@dataclass(frozen=True)
class Example:
    dataset: str
    noise: str
    image: np.ndarray
    """uint8 (H, W), (H, W, 1) or (H, W, 3)."""
    true_class: str
    given_class: str
    corruption: str | None


def choose_examples(examples: list[Example]) -> dict[str, list[Example]]:
    """A few for each dataset and noise, under its heading. Flipped, corrupted and doubly noisy ones take turns."""
    chosen = {}
    for heading, members in list(group(examples, lambda item: f"{item.dataset}, {item.noise}").items())[:_MAX_NOISES]:
        kinds = group(members, lambda item: (item.true_class != item.given_class, item.corruption is not None))
        turns = [(turn, item) for kind in kinds.values() for turn, item in enumerate(kind)]
        chosen[heading] = [item for _, item in sorted(turns, key=lambda pair: pair[0])[:_PER_NOISE]]
    return chosen


def thumbnail(example: Example) -> Image.Image:
    image = example.image
    if image.dtype != np.uint8 or image.ndim < 2 or image.shape[2:] not in ((), (1,), (3,)) or not image.size:
        raise NoisylabError(f"an example of {example.dataset} is {image.dtype} {image.shape}, not a uint8 image")
    picture = Image.fromarray(image[..., 0] if image.shape[2:] == (1,) else image)
    picture.thumbnail((_MAX_SIDE, _MAX_SIDE))
    return picture


def draw_examples(chosen: dict[str, list[Example]], presets: Sequence[str]) -> Sheet:
    sheet = Sheet("Corrupted and relabelled training images", presets, 1.2 * _PER_NOISE)
    for heading, members in chosen.items():
        (axes,) = sheet.panels(1, 1, height=1.8)
        axes.set_title(short(heading, 100), loc="left", weight="bold", y=1)
        axes.set_axis_off()
        for place, example in enumerate(members):
            picture = thumbnail(example).convert("RGB")
            wide, high = (0.85 * side / max(picture.size) for side in picture.size)
            axes.imshow(picture, extent=(place, place + wide, 0, high), interpolation="none")
            lines = [
                example.true_class,
                f"given: {example.given_class}" if example.given_class != example.true_class else "",
            ]
            text = "\n".join(short(line, 21) for line in (*lines, example.corruption) if line)
            axes.text(place, -0.05, text, va="top", size=6.5)
        axes.set(xlim=(0, _PER_NOISE), ylim=(0, 0.85))
    return sheet
