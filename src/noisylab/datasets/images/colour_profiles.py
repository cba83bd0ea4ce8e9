"""Converting an image's ICC profile to sRGB, which is what the pretrained backbones were trained on."""

import io
from functools import lru_cache
from itertools import product

import numpy as np
from PIL import Image, ImageCms

TOLERANCE = 3
"""In levels of 255. The many editions of the sRGB profile differ by rounding, and such images are left as they are."""
_MODES = {"RGB": "RGB", "RGBA": "RGB", "P": "RGB", "PA": "RGB", "CMYK": "CMYK"}
_SPACES = {"RGB ": "RGB", "GRAY": "L", "CMYK": "CMYK"}


def to_srgb(image: Image.Image) -> ImageCms.ImageCmsTransform | None:
    """The transform for an image's profile. None if it has none, or one that is sRGB, broken or for other channels."""
    profile = image.info.get("icc_profile")
    if not isinstance(profile, bytes) or image.mode in ("1", "LAB") or (transform := _transform(profile)) is None:
        return None
    grey_with_alpha = any(tile.args == "LA;16B" for tile in getattr(image, "tile", ()))  # Pillow calls that RGBA.
    return transform if transform.input_mode == ("L" if grey_with_alpha else _MODES.get(image.mode, "L")) else None


@lru_cache(maxsize=32)
def _transform(profile: bytes) -> ImageCms.ImageCmsTransform | None:
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        mode = _SPACES[source.profile.xcolor_space]
        # Little CMS's shortcut for grey is up to 10 levels off in the shadows.
        flags = ImageCms.Flags.NOOPTIMIZE if mode == "L" else ImageCms.Flags.NONE
        transform = ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB", flags=flags)
    except (ImageCms.PyCMSError, KeyError, OSError, ValueError):
        return None
    return transform if mode == "CMYK" or _changes_colours(transform) else None


def _changes_colours(transform: ImageCms.ImageCmsTransform) -> bool:
    colours = np.array([list(product(range(0, 256, 15), repeat=3))], np.uint8)
    trial = Image.fromarray(colours).convert(transform.input_mode)
    change = np.asarray(transform.apply(trial), int) - np.asarray(trial.convert("RGB"))
    return bool(np.abs(change).max() > TOLERANCE)
