"""From a decoded picture to a network's pixels, as a list of steps, so that Pillow and ONNX can both follow it."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from PIL import Image, ImageOps

from noisylab.features.pixels import middle, resized, square, squeezed
from noisylab.training.data.streaming import crop


class Step(NamedTuple):
    kind: Literal["squeeze", "middle", "resize", "square", "fit", "crop", "grey"]
    """`squeeze` and `middle` shorten a banner. `resize` takes the whole picture to `size`. `square` and `fit` take its
    largest centred square, cut at whole pixels or exactly. `crop` takes the centre as training does."""
    size: int = 0


def follow(steps: Sequence[Step], pixels: np.ndarray) -> np.ndarray:
    for kind, size in steps:
        match kind:
            case "squeeze":
                pixels = squeezed(pixels)
            case "middle":
                pixels = middle(pixels)
            case "resize":
                pixels = resized(pixels, size)
            case "square":
                pixels = square(pixels, size)
            case "fit":
                pixels = np.asarray(ImageOps.fit(Image.fromarray(pixels), (size, size)))
            case "crop":
                pixels = np.asarray(crop(Image.fromarray(pixels), size, "none", None))
            case "grey":
                pixels = np.asarray(Image.fromarray(pixels).convert("L"))[..., None]
    return pixels
