"""How 0.1.0 and 0.2.0 made 8 bits of a deeper image: by that image's own largest value.

Their models still predict this way, and a dataset keeps its cache key if this gives the same pixels as its range does.
"""

from typing import IO, Any

import numpy as np
from PIL import Image

_DEPTHS = (8, 10, 12, 16)
_OTHER_BYTE = {"B": "L", "L": "B", "N": "B" if np.little_endian else "L"}


def _deep_values(image: Image.Image, file: IO[bytes] | None) -> np.ndarray | None:
    """The values of a 16-bit image. Of colours Pillow keeps one byte, so it is made to read the other too."""
    tiles = getattr(image, "tile", None) or []
    if image.mode.startswith("I"):  # A PGM file may state its range, by which Pillow has scaled it.
        return None if any(tile.codec_name.startswith("ppm") for tile in tiles) else np.asarray(image)
    modes = {tile.args[0] if isinstance(tile.args, tuple) else tile.args for tile in tiles}
    if file is None or len(modes) != 1 or not modes <= {f"{image.mode};16{order}" for order in _OTHER_BYTE}:
        return None
    high, other = np.asarray(image), f"{image.mode};16{_OTHER_BYTE[modes.pop()[-1]]}"
    low: Any = Image.open(file, formats=[str(image.format)])
    low.tile = [one._replace(args=(other, *one.args[1:]) if isinstance(one.args, tuple) else other) for one in low.tile]
    return (high.astype(np.uint16) << 8 | np.asarray(low))[..., :3] if image.mode in ("RGB", "RGBA") else None


def _depth(values: np.ndarray) -> int:
    """Files seldom say it, so the largest value tells. An image whose values are all under 32 is black at any depth."""
    least, most = values.min(), values.max()
    return next((bits for bits in _DEPTHS if least >= 0 and 32 <= most < 2**bits), 16)


def by_own_depth(image: Image.Image, file: IO[bytes] | None) -> Image.Image | None:
    """None unless its values fill only the lower of its 16."""
    if (values := _deep_values(image, file)) is None or (bits := _depth(values)) == 16:
        return None
    shallow = Image.fromarray((values * np.float32(255 / (2**bits - 1))).round().astype(np.uint8))
    if values.ndim == 2 and "transparency" in image.info:
        shallow.putalpha(Image.fromarray(values != image.info["transparency"]))
    if image.mode == "RGBA":
        shallow.putalpha(image.getchannel("A"))
    return shallow


def by_own_extremes(image: Image.Image) -> Image.Image:
    """Integers span 0 to 65,535 and floats 0 to 1, or more where the values demand it."""
    raw = np.asarray(image)
    values = np.nan_to_num(raw.astype(np.float32), copy=False, posinf=0, neginf=0)
    low, high = min(float(values.min()), 0), max(float(values.max()), 1 if image.mode == "F" else 65_535)
    values -= low
    values *= 255 / (high - low)
    grey = Image.fromarray(values.round(out=values).astype(np.uint8))
    if "transparency" in image.info:
        grey.putalpha(Image.fromarray(raw != image.info["transparency"]))
    return grey
