"""Image files that Pillow cannot write, and colour profiles, built from their specifications."""

import io
import struct
import zlib

import numpy as np
from PIL import Image

SRGB_PRIMARIES = (0.43607, 0.22249, 0.01392), (0.38515, 0.71687, 0.09708), (0.14307, 0.06061, 0.71410)


def saved(pixels, format="PNG", **options):
    file = io.BytesIO()
    (Image.fromarray(pixels) if isinstance(pixels, np.ndarray) else pixels).save(file, format, **options)
    return file.getvalue()


def png16(values, *chunks):
    """Of one to four channels."""
    values = np.atleast_3d(values).astype(">u2")
    height, width, channels = values.shape
    header = b"IHDR" + struct.pack(">2I5B", width, height, 16, (0, 4, 2, 6)[channels - 1], 0, 0, 0)
    parts = [header, *chunks, b"IDAT" + zlib.compress(b"".join(b"\0" + row.tobytes() for row in values)), b"IEND"]
    framed = (struct.pack(">I", len(part) - 4) + part + struct.pack(">I", zlib.crc32(part)) for part in parts)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def ppm16(values, plain=False):
    body = " ".join(map(str, values.astype(int).flat)).encode() if plain else values.astype(">u2").tobytes()
    return b"P%d\n# a remark\n%d %d\n65535\n" % (values.ndim + 3 * (not plain), *values.shape[1::-1]) + body


def tiff(values, dtype, compressed=False, planar=False, tags=None):
    """`dtype` starts with its byte order. `tags` has lists of whole numbers."""
    values, order = np.atleast_3d(values).astype(dtype), dtype[0]
    height, width, channels = values.shape
    strips = [plane.tobytes() for plane in (values.transpose(2, 0, 1) if planar else [values])]
    strips = [zlib.compress(strip) if compressed else strip for strip in strips]
    sizes, body = list(map(len, strips)), b"".join(strips)
    own = {256: [width], 257: [height], 258: [8 * values.itemsize] * channels, 259: [8 if compressed else 1]}
    own |= {262: [2 if channels > 2 else 1], 273: np.cumsum([8, *sizes[:-1]]), 277: [channels], 278: [height]}
    own |= {279: sizes, 284: [1 + planar], 339: [" uif".index(values.dtype.kind)] * channels} | (tags or {})
    entries = b""
    for tag, numbers in sorted(own.items()):
        data = struct.pack(f"{order}{len(numbers)}I", *numbers)
        place = data if len(numbers) == 1 else struct.pack(f"{order}I", 8 + len(body))
        entries, body = entries + struct.pack(f"{order}HHI", tag, 4, len(numbers)) + place, body + data
    start = (b"II*\0" if order == "<" else b"MM\0*") + struct.pack(f"{order}I", 8 + len(body))
    return start + body + struct.pack(f"{order}H", len(own)) + entries + bytes(4)


def profile(gamma, primaries=SRGB_PRIMARIES):
    """An ICC profile with a power curve. Without primaries, for grey."""

    def xyz(values):
        return b"XYZ " + bytes(4) + struct.pack(">3i", *(round(65536 * value) for value in values))

    curve, white = b"curv" + struct.pack(">IIHH", 0, 1, round(256 * gamma), 0), xyz((0.9642, 1, 0.8249))
    tags = {b"wtpt": white} | ({} if primaries else {b"kTRC": curve})
    for letter, primary in zip((b"r", b"g", b"b"), primaries or (), strict=False):
        tags |= {letter + b"XYZ": xyz(primary), letter + b"TRC": curve}
    table, body = struct.pack(">I", len(tags)), b""
    for name, content in tags.items():
        table, body = table + name + struct.pack(">II", 132 + 12 * len(tags) + len(body), len(content)), body + content
    header = bytes(4) + b"\2\x10\0\0mntr" + (b"RGB " if primaries else b"GRAY") + b"XYZ " + bytes(12) + b"acsp"
    header = (header.ljust(64, b"\0") + white[8:]).ljust(124, b"\0")
    return struct.pack(">I", 128 + len(table + body)) + header + table + body
