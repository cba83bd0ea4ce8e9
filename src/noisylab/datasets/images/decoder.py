"""The one image decoder, so that training, auditing and prediction all see the same pixels."""

import io
import stat
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from functools import cache, partial
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from noisylab.datasets.images import bit_depths, colour_profiles
from noisylab.datasets.images.image_repair import without_metadata
from noisylab.datasets.source import UnreadableImage
from noisylab.datasets.value_range import ValueRange
from noisylab.migrations.per_image_scale import by_own_depth, by_own_extremes

ImageSource = Path | bytes | Image.Image
MAX_PIXELS = 80_000_000
MAX_BYTES = 100_000_000
BACKGROUND = (255, 255, 255)
"""What shows through transparent pixels."""

SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".avif", ".gif", ".bmp", ".tif", ".tiff", ".ppm", ".pgm"}
    | {".heic", ".heif", ".hif"}
)

# Pillow knows more formats, but some of those start other programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "PPM", "AVIF")
_SIGNATURES = (b"\xff\xd8\xff", b"\x89PNG", b"GIF87a", b"GIF89a", b"II*\0", b"MM\0*")
_HEIC = (b"ftypheic", b"ftypheix", b"ftypheim", b"ftypheis", b"ftyphevc", b"ftypmif1", b"ftypmsf1")
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_TOO_MANY_PIXELS = f"it has more than the limit of {MAX_PIXELS:,} pixels"


class _Refused(Exception):
    pass


class _Damaged(_Refused):
    pass


class Header(NamedTuple):
    """What a file's header says about how its values become pixels."""

    deep: bool = False
    """Whether it holds 16-bit, signed or float values, which need a value range."""
    profile: bool = False
    """Whether it has a colour profile that differs from sRGB."""


_Load = Callable[[Image.Image, IO[bytes] | None], Image.Image]
"""Gets the opened image, and its file if it has one."""


def decode(source: ImageSource, *, short_side: int | None = None, value_range: ValueRange | None = None) -> np.ndarray:
    """An upright sRGB image, uint8 of shape (H, W, 3). An animation gives its first frame.

    With `short_side`, a larger image is shrunk until its shorter side has that length. `value_range` is the dataset's;
    without one, 16-bit values span 0 to 65,535 and floats 0 to 1.
    """
    return _read(source, partial(_load, _checked(short_side), value_range))


def decode_per_image(source: ImageSource, *, short_side: int | None = None) -> np.ndarray:
    """As 0.2.0 did: each deep image is scaled by its own values, and colour profiles are ignored.

    It needs no value range, so the search for duplicates uses it too.
    """
    return _read(source, partial(_load_per_image, _checked(short_side), True), reopen=False)


def decode_strictly(source: ImageSource, *, short_side: int | None = None) -> np.ndarray:
    """As 0.1.0 did: no HEIC, no file with broken metadata, no colour profiles, and 16 bits span their whole range.

    Published datasets are read this way, so that they keep their images.
    """
    return _read(source, partial(_load_per_image, _checked(short_side), False), strict=True, reopen=False)


def read_header(source: ImageSource) -> Header:
    """No pixel is decoded, unless the file's metadata is broken."""
    with _opened(source) as file, _whole_header(file) as (image, _):
        return Header(bit_depths.is_deep(image), colour_profiles.to_srgb(image) is not None)


def read_values(source: ImageSource) -> bit_depths.Raster:
    """The stored values of an image whose header says `deep`."""
    with _opened(source) as file, _whole_header(file) as (image, own):
        return bit_depths.read_raster(image, own)


def decode_values(source: ImageSource) -> np.ndarray:
    """A deep image upright and unscaled, of shape (H, W, 1 or 3) and never uint8. A higher value is brighter.

    Missing pixels get the image's lowest value, and transparent ones its highest.
    """
    with _opened(source) as file, _whole_header(file) as (image, own):
        stored, alpha, missing = bit_depths.read_raster(image, own)
        values = np.atleast_3d(stored).astype(stored.dtype.newbyteorder("="))
        if getattr(image, "tag_v2", {}).get(ExifTags.Base.PhotometricInterpretation) == 0:
            values = -values if values.dtype.kind == "f" else ~values
        if missing is not None:
            values[missing] = 0 if missing.all() else values[~missing].min()
        if alpha is not None:
            values[alpha == 0] = values.max()
        if (turn := _upright_turn(image)) is None:
            return values
        places = Image.fromarray(np.arange(values[..., 0].size, dtype=np.int32).reshape(values.shape[:2]))
        return values.reshape(-1, values.shape[2])[np.asarray(places.transpose(turn))]


def dimensions(path: Path) -> tuple[int, int] | None:
    """The width and height as stored, from the file's header."""
    with suppress(Exception), _open(path) as file, Image.open(file, formats=_available_formats()) as image:
        return image.size
    return None


def _checked(short_side: int | None) -> int | None:
    if short_side is not None and short_side < 1:
        raise ValueError(f"short_side must be at least 1, not {short_side}")
    return short_side


def _read(source: ImageSource, load: _Load, *, strict: bool = False, reopen: bool = True) -> np.ndarray:
    with _opened(source, reopen=reopen) as file:
        try:
            return _decode(file, load, strict)
        except _Damaged:
            if strict or (salvaged := _salvage(file)) is None:
                raise
            return _decode(io.BytesIO(salvaged[0]), load, False, salvaged[1])


@contextmanager
def _opened(source: ImageSource, *, reopen: bool = True) -> Iterator[IO[bytes] | Image.Image]:
    """Turns each failure in the block into an UnreadableImage."""
    origin = str(source) if isinstance(source, Path) else "an image in memory"
    try:
        if reopen and isinstance(source, Image.Image):
            source = bit_depths.unread_file(source) or source
        with nullcontext(source) if isinstance(source, Image.Image) else _open(source) as file:
            yield file
    except _Refused as error:
        raise UnreadableImage(origin, str(error)) from error
    except FileNotFoundError as error:
        raise UnreadableImage(origin, "the file does not exist") from error
    except OSError as error:
        raise UnreadableImage(origin, f"the file cannot be read ({error.strerror})") from error


def looks_like_image(path: Path) -> bool:
    """By its suffix or, since scraped files often have none, by its first bytes."""
    if path.suffix.lower() in SUFFIXES:
        return True
    try:
        with _open(path) as file:
            return _has_signature(file.read(16))
    except (OSError, _Refused):
        return False


def _open(source: Path | bytes) -> IO[bytes]:
    if isinstance(source, bytes):
        size = len(source)
    else:
        status = source.stat()
        if not stat.S_ISREG(status.st_mode):  # Opening a pipe would wait for ever.
            raise _Refused("it is not a regular file")
        size = status.st_size
    if not size:
        raise _Refused("the file is empty")
    if size > MAX_BYTES:
        raise _Refused(f"the file has {size:,} bytes, more than the limit of {MAX_BYTES:,}")
    return io.BytesIO(source) if isinstance(source, bytes) else source.open("rb")


def _salvage(file: IO[bytes] | Image.Image) -> tuple[bytes, bytes] | None:
    """The file without its broken metadata, and its EXIF block. None unless all of its pixels are there."""
    if isinstance(file, Image.Image):
        return None
    file.seek(0)
    data, tried = file.read(), list[bytes]()
    for keep_profile in (True, False):
        versions, exif = without_metadata(data, keep_profile=keep_profile)
        if versions != tried:
            with suppress(_Refused):
                pictures = [_decode(io.BytesIO(version), lambda image, _: image, False) for version in versions]
                if np.array_equal(pictures[0], pictures[-1]):
                    return versions[0], exif
        tried = versions
    return None


@contextmanager
def _whole_header(file: IO[bytes] | Image.Image) -> Iterator[tuple[Image.Image, IO[bytes] | None]]:
    with ExitStack() as stack:
        try:
            image = stack.enter_context(_image_in(file, False))
        except _Damaged:
            if (salvaged := _salvage(file)) is None:
                raise
            image = stack.enter_context(_image_in(file := io.BytesIO(salvaged[0]), False))
        yield image, None if isinstance(file, Image.Image) else file


def _identify(file: IO[bytes], strict: bool) -> Image.Image:
    start = file.read(32)
    file.seek(0)
    if strict or start[4:12] not in _HEIC or b"avif" in start:
        return Image.open(file, formats=_available_formats())
    from pillow_heif import HeifImageFile

    return HeifImageFile(file)


def _decode(file: IO[bytes] | Image.Image, load: _Load, strict: bool, exif: bytes = b"") -> np.ndarray:
    with _image_in(file, strict) as image:
        if exif:
            image.info["exif"] = exif
        return np.array(load(image, None if isinstance(file, Image.Image) else file))


@contextmanager
def _image_in(file: IO[bytes] | Image.Image, strict: bool) -> Iterator[Image.Image]:
    """Turns whatever the decoders raise in the block into a reason."""
    try:
        with _own_copy(file) if isinstance(file, Image.Image) else _identify(file, strict) as image:
            if image.width * image.height > MAX_PIXELS:
                raise _Refused(f"{_TOO_MANY_PIXELS} ({image.width:,} x {image.height:,})")
            if not strict and not isinstance(image.info.get("xmp", b""), bytes):
                del image.info["xmp"]
            yield image
    except (_Refused, MemoryError):
        raise
    except bit_depths.UnsupportedLayout as error:
        raise _Refused(str(error)) from error
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise _Refused(_TOO_MANY_PIXELS) from error
    except UnidentifiedImageError as error:
        assert not isinstance(file, Image.Image)
        if not strict and (layout := bit_depths.unsupported_tiff(file)):
            raise _Refused(layout) from error
        file.seek(0)
        raise _Damaged(_describe(file.read(512))) from error
    except Exception as error:  # Decoders report broken files with errors of many types.
        cut = "truncated" in str(error).lower()
        raise _Damaged("the image is truncated" if cut else f"the image is damaged ({str(error).strip()})") from error


def _own_copy(image: Image.Image) -> Image.Image:
    """A caller's image stays open and as large as it is."""
    if not image.width * image.height:
        raise _Refused("the image has no pixels")
    try:
        return image.copy()
    except (AssertionError, AttributeError, ValueError) as error:
        raise _Refused("its file was closed before it was loaded") from error


def _load(
    short_side: int | None, value_range: ValueRange | None, image: Image.Image, file: IO[bytes] | None
) -> Image.Image:
    transform = colour_profiles.to_srgb(image)
    if (shallow := bit_depths.in_eight_bits(image, file, value_range)) is not None:
        image = _turned_like(image, shallow)
    if transform is None:
        return _upright(image, short_side, _to_rgb)
    # The profile is applied last, when the image is smallest.
    return transform.apply(_upright(image, short_side, partial(_in_mode, transform.input_mode)))


def _load_per_image(short_side: int | None, by_depth: bool, image: Image.Image, file: IO[bytes] | None) -> Image.Image:
    if file is None and image.mode == "I" and 0 <= (values := np.asarray(image)).min() <= values.max() <= 255:
        image = image.convert("L")  # An image made from an array may have 8-bit levels in 32 bits.
    if by_depth and (shallow := by_own_depth(image, file)) is not None:
        image = _turned_like(image, shallow)
    return _upright(image, short_side, lambda one: _to_rgb(by_own_extremes(one) if one.mode[0] in "IF" else one))


def _turned_like(original: Image.Image, image: Image.Image) -> Image.Image:
    turn = _upright_turn(original)
    return image if turn is None else image.transpose(turn)


def _upright(image: Image.Image, short_side: int | None, convert: Callable[[Image.Image], Image.Image]) -> Image.Image:
    """Loaded, converted, shrunk and turned upright."""
    size = _shrunk(image.size, short_side)
    draft = image.draft(None, size) if size != image.size else None
    _scale_colour_key(image)
    image.load()
    if not draft:  # Loading turns a TIFF upright, which can swap its sides.
        size = _shrunk(image.size, short_side)
    turn = _upright_turn(image)
    image = convert(image)
    if image.size != size:
        image = image.resize(size, Image.Resampling.BICUBIC, box=draft[1] if draft else None, reducing_gap=3.0)
    return image if turn is None else image.transpose(turn)


def _shrunk(size: tuple[int, int], short_side: int | None) -> tuple[int, int]:
    if short_side is None or min(size) <= short_side:
        return size
    scale = short_side / min(size)
    return round(size[0] * scale), round(size[1] * scale)


def _upright_turn(image: Image.Image) -> Image.Transpose | None:
    try:
        return _UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # Broken metadata does not spoil the pixels.
        return None


def _scale_colour_key(image: Image.Image) -> None:
    """Pillow widens 2- and 4-bit grey PNG pixels to 8 bits, but not the value that marks them as transparent."""
    key = image.info.get("transparency")
    if image.format == "PNG" and image.mode == "L" and key is not None:
        largest = {"L;2": 3, "L;4": 15}.get(image.tile[0][3], 255)  # type: ignore[attr-defined]
        if key <= largest:
            image.info["transparency"] = key * 255 // largest


def _to_rgb(image: Image.Image) -> Image.Image:
    if not image.has_transparency_data:
        return image if image.mode == "RGB" else image.convert("RGB")
    image = image.convert("RGBA")
    flat = Image.new("RGB", image.size, BACKGROUND)
    flat.paste(image, mask=image)
    return flat


def _in_mode(mode: str, image: Image.Image) -> Image.Image:
    return image if image.mode == mode and not image.has_transparency_data else _to_rgb(image).convert(mode)


@cache
def _available_formats() -> tuple[str, ...]:
    Image.init()
    return tuple(name for name in _FORMATS if name in Image.OPEN)


def _has_signature(start: bytes) -> bool:
    return start.startswith(_SIGNATURES) or start[8:12] == b"WEBP" or start[4:12] in (b"ftypavif", *_HEIC)


def _describe(start: bytes) -> str:
    """What a file that no decoder knows holds instead."""
    text = start.removeprefix(b"\xef\xbb\xbf").lstrip().lower()
    if start[4:12] in _HEIC:
        return "it is a HEIC image, which is read only among your own photos"
    if _has_signature(start):
        return "the image is truncated or damaged in its header"
    if text.startswith(b"<"):
        drawing = b"<svg" in text and b"<html" not in text
        return "it is an SVG drawing, not a photo" if drawing else "it is an HTML or XML page, not an image"
    if text.startswith(b"version https://git-lfs"):
        return "it is a Git LFS pointer, not an image; run `git lfs pull`"
    return f"it is not an image in a known format ({', '.join(_available_formats())})"
