"""Reading the values of 16-bit, signed and float ("deep") images whole, and making 8 bits of them."""

import io
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any, NamedTuple

import numpy as np
from PIL import Image, PpmImagePlugin, TiffImagePlugin
from PIL.TiffImagePlugin import BITSPERSAMPLE, PHOTOMETRIC_INTERPRETATION, PLANAR_CONFIGURATION, SAMPLEFORMAT

from noisylab.datasets.value_range import ValueRange

WHOLE_TYPES = ValueRange(0, 65_535, unit_floats=True)
FILL = 1e20
"""Floats of this magnitude or more mark missing data."""
_GDAL_NODATA = 42113
_UNSIGNED, _SIGNED, _FLOAT = 1, 2, 3
_OTHER_BYTE = {"B": "L", "L": "B", "N": "B" if np.little_endian else "L"}
# libtiff gives values in this machine's byte order, but Pillow reads these three types in the file's.
_NATIVE = {"I;16BS": "I;16NS", "I;32BS": "I;32NS", "F;32BF": "F;32NF"}


class UnsupportedLayout(Exception):
    """A sound file whose values Pillow cannot give. The message is the reason."""


class Raster(NamedTuple):
    values: np.ndarray
    """Of shape (H, W) or (H, W, 3), in the file's own units."""
    alpha: np.ndarray | None
    """uint8 of shape (H, W)."""
    missing: np.ndarray | None
    """Which values are NaN, infinite, or marked by the file as no data."""


def is_deep(image: Any) -> bool:
    """Whether it needs a value range. Only the header is read."""
    if image.format == "PPM" and image.tile[0].codec_name != "raw":
        return bool(image.tile[0].args[-1] == 65_535)  # Any other maximum is the file's own statement of white.
    if image.mode[0] in "IF":
        return True
    if image.format == "TIFF" and image.mode == "L":
        return _tag(image, SAMPLEFORMAT) == _SIGNED
    if image.format == "TIFF":
        premultiplied = _tag(image, TiffImagePlugin.EXTRASAMPLES) == 1
        return image.mode in ("RGB", "RGBA") and _tag(image, BITSPERSAMPLE) == 16 and not premultiplied
    return bool(image.format == "PNG" and image.tile and ";16" in _raw_mode(image.tile[0]))


def unread_file(image: Any) -> bytes | None:
    """The file behind a caller's deep image that is not loaded yet, since loading would drop part of its values."""
    unread = getattr(image, "tile", None) and getattr(image, "fp", None) and image.tell() == 0
    if not unread or not (is_deep(image) or image.mode == "I"):
        return None
    with suppress(ValueError):  # The caller has closed it.
        image.fp.seek(0)
        return bytes(image.fp.read())
    return None


def read_raster(image: Any, file: IO[bytes] | None) -> Raster:
    values, alpha, missing = _channels(image, file), None, None
    if values.ndim == 3 and values.shape[2] != 3:
        alpha = (values[..., -1] >> 8).astype(np.uint8)
        values = values[..., 0] if values.shape[2] == 2 else values[..., :3]
    elif "transparency" in image.info:
        alpha = np.uint8(255) * np.atleast_3d(values != image.info["transparency"]).any(2)
    if values.dtype.kind == "f":
        missing = ~(np.abs(values) < FILL)
    with suppress(AttributeError, KeyError, TypeError, ValueError), np.errstate(over="ignore"):
        marked = values == float(image.tag_v2[_GDAL_NODATA])
        missing = marked if missing is None else missing | marked
    return Raster(values, alpha, missing)


def in_eight_bits(image: Any, file: IO[bytes] | None, value_range: ValueRange | None) -> Image.Image | None:
    """A deep image with the range spread over 0 to 255. None where Pillow's own conversion is right."""
    if not is_deep(image):
        return image.point(lambda value: value / 257 + 0.5).convert("L") if image.mode == "I" else None
    low, high = (value_range or WHOLE_TYPES).ends(image.mode == "F")
    planar = image.mode[0] == "R" and _tag(image, PLANAR_CONFIGURATION) == 2
    if image.mode[0] == "R" and (low, high) == (0, 65_535) and not planar and "transparency" not in image.info:
        return None
    if planar and image.tile[0].codec_name == "libtiff" and high - low < 2**15:
        raise UnsupportedLayout(
            "it is a compressed TIFF with a plane for each colour, of which only the upper 8 bits can be read; "
            "save it uncompressed, or with the colours interleaved"
        )
    values, alpha, missing = read_raster(image, file)
    levels = values.astype(np.result_type(values.dtype, np.float32))
    np.clip(levels, low, high, out=levels)
    levels -= low
    levels *= 255 / (high - low)
    if _tag(image, PHOTOMETRIC_INTERPRETATION) == 0:  # The file says that its lowest value is white.
        np.subtract(255, levels, out=levels)
    if missing is not None:
        levels[missing] = 0
    shallow = Image.fromarray(levels.round(out=levels).clip(0, 255, out=levels).astype(np.uint8))
    if alpha is not None:
        shallow.putalpha(Image.fromarray(alpha))
    return shallow


def unsupported_tiff(file: IO[bytes]) -> str | None:
    """For a TIFF that Pillow does not open: the reason, if that is the type of its values."""
    with suppress(Exception):  # A broken header fails in many ways.
        file.seek(0)
        tags = TiffImagePlugin.ImageFileDirectory_v2(file.read(8))
        file.seek(tags.next)
        tags.load(file)
        bits, kind = tags[BITSPERSAMPLE][0], tags.get(SAMPLEFORMAT, (_UNSIGNED,))[0]
        name = {_UNSIGNED: "unsigned integers", _SIGNED: "signed integers", _FLOAT: "floats"}[kind]
        if bits > 8 or kind != _UNSIGNED:
            return (
                f"it is a TIFF with {tags.get(TiffImagePlugin.SAMPLESPERPIXEL, 1)} channel(s) of {bits}-bit {name}, "
                "which cannot be read; save it as 16-bit grey or RGB, or as one channel of 32-bit floats"
            )
    return None


def _tag(image: Any, number: int) -> int | None:
    """The first value of a TIFF tag."""
    value = getattr(image, "tag_v2", {}).get(number)
    return next(iter(value), None) if isinstance(value, tuple) else value


def _raw_mode(tile: Any) -> str:
    return str(tile.args[0] if isinstance(tile.args, tuple) else tile.args)


def _unpacked(image: Any, raw_mode: Callable[[str], str]) -> np.ndarray:
    """Loads an image, with `raw_mode` changing how Pillow unpacks the file's bytes."""
    for number, tile in enumerate(getattr(image, "tile", ())):
        mode = raw_mode(_raw_mode(tile))
        image.tile[number] = tile._replace(args=(mode, *tile.args[1:]) if isinstance(tile.args, tuple) else mode)
    return np.asarray(image)


def _channels(image: Any, file: IO[bytes] | None) -> np.ndarray:
    """All stored values, with alpha as the last channel where there is one."""
    if file is None:
        return np.asarray(image)
    if image.mode[0] != "R":
        return _grey(image)
    if image.format == "PPM":  # Pillow keeps 16 bits only of grey, so the samples are read as a wider grey image.
        file.seek(image.tile[0].offset)
        magic = 2 if image.tile[0].codec_name == "ppm_plain" else 5
        header = b"P%d %d %d 65535\n" % (magic, 3 * image.width, image.height)
        grey = PpmImagePlugin.PpmImageFile(io.BytesIO(header + file.read()))
        return np.asarray(grey).astype(np.uint16).reshape(image.height, image.width, 3)
    if _raw_mode(image.tile[0]) == "LA;16B":
        return _unpacked(image, lambda _: "RGBA").view(">u2").astype(np.uint16)
    return _colour(image, file)


def _grey(image: Any) -> np.ndarray:
    by_libtiff = any(tile.codec_name == "libtiff" for tile in image.tile)
    values = _unpacked(image, lambda mode: _NATIVE.get(mode, mode) if by_libtiff else mode)
    if image.mode == "L":
        return values.view(np.int8)
    unsigned = image.format == "TIFF" and image.mode == "I" and _tag(image, SAMPLEFORMAT) != _SIGNED
    return values.view(np.uint32) if unsigned else values


def _colour(image: Any, file: IO[bytes]) -> np.ndarray:
    """Pillow keeps one byte of each 16-bit colour, so the file is read twice, in either byte order."""

    def upper(mode: str) -> str:  # Of a TIFF with a plane for each colour, Pillow names just the colour.
        return mode if ";16" in mode else f"{mode};16{'L' if image.tag_v2.prefix == b'II' else 'B'}"

    high = _unpacked(image, upper)
    file.seek(0)
    low = _unpacked(type(image)(file), lambda mode: upper(mode)[:-1] + _OTHER_BYTE[upper(mode)[-1]])
    return high.astype(np.uint16) << 8 | low
