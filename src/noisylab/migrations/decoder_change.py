"""Whether a file gives other pixels than in an earlier release. Only then does what was made from it need a new key."""

import io
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from noisylab.datasets.images.decoder import (
    MAX_BYTES,
    ImageSource,
    decode,
    decode_per_image,
    decode_strictly,
    read_header,
)
from noisylab.datasets.images.image_repair import JPEG, JPEG_END, PNG, PNG_END, png_chunks
from noisylab.datasets.source import UnreadableImage
from noisylab.datasets.value_range import ValueRange
from noisylab.errors import NoisylabError
from noisylab.utils.files import read_json, write_json


def is_corrected(source: ImageSource, value_range: ValueRange | None, short_side: int | None = None) -> bool:
    """Whether its colour profile or the dataset's range gives a file other pixels than 0.2.0 did."""
    return _differ(
        partial(decode, source, short_side=short_side, value_range=value_range),
        partial(decode_per_image, source, short_side=short_side),
    )


def _differ(*decoders: Callable[[], np.ndarray]) -> bool:
    pictures = []
    for decoder in decoders:
        with suppress(UnreadableImage):
            pictures.append(decoder())
    return len(pictures) == 1 or (len(pictures) == 2 and not np.array_equal(pictures[0], pictures[1]))


def any_read_anew(files: Iterable[Path], digest: str, cache: Path) -> bool:
    """Whether 0.2.0 read any file differently from 0.1.0. That is remembered under the `digest` of their bytes."""
    memory = cache / "rereading" / f"{digest}.json"
    with suppress(NoisylabError):
        return read_json(memory) is True
    answer = any(map(_is_read_anew, files))
    with suppress(NoisylabError):  # A cache that cannot be written only costs time.
        write_json(memory, answer)
    return answer


def _is_read_anew(file: Path) -> bool:
    return not _is_ordinary(file) and _differ(partial(decode_per_image, file), partial(decode_strictly, file))


def _is_ordinary(file: Path) -> bool:
    """Told without decoding, which would take far longer than the digests."""
    try:
        if not file.is_file() or file.stat().st_size > MAX_BYTES:
            return True
        if (data := file.read_bytes()).startswith((JPEG, PNG)):
            Image.open(io.BytesIO(data), formats=["JPEG", "PNG"])
    except Exception:  # Pillow reports broken metadata with errors of many types.
        return False
    if data.startswith(JPEG):
        return data.endswith(JPEG_END)
    if data.startswith(PNG) and not (data.endswith(PNG_END) and list(png_chunks(data))[-1][0] == b"IDAT"):
        return False
    try:
        return data[4:8] != b"ftyp" and not data.startswith((b"II", b"MM")) and not read_header(data).deep
    except UnreadableImage:
        return False
