"""Taking the metadata out of an image file, where Pillow would refuse a picture that viewers show."""

import re
from collections.abc import Iterator

PNG, JPEG, JPEG_END = b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff", b"\xff\xd9"
PNG_END = b"\0\0\0\0IEND\xaeB`\x82"
_PNG_PIXELS = (b"IHDR", b"PLTE", b"tRNS", b"IDAT")
_SEGMENT = re.compile(rb"\xff([^\x00\xff])(..)", re.DOTALL)
_SCAN, _EXIF, _COMMENT, _ADOBE, _PROGRESSIVE = 0xDA, 0xE1, 0xFE, 0xEE, 0xC2


def png_chunks(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """The kind and the bytes of each, up to the end mark."""
    at = len(PNG)
    while at + 8 <= len(data) and (kind := data[at + 4 : at + 8]) != b"IEND":
        end = at + 12 + int.from_bytes(data[at : at + 4])
        yield kind, data[at:end]
        at = end


def without_metadata(data: bytes, *, keep_profile: bool) -> tuple[list[bytes], bytes]:
    """Files with only the pixels, and the EXIF block. The picture is whole if all of the files give the same one."""
    if data.startswith(PNG):
        chunks = list(png_chunks(data))
        kept = b"".join(chunk for kind, chunk in chunks if kind in _PNG_PIXELS or (keep_profile and kind == b"iCCP"))
        return [PNG + kept + PNG_END], dict(chunks).get(b"eXIf", b"")[8:-4]
    if not data.startswith(JPEG):
        return [], b""
    parts, exif, at = [data[:2]], b"", 2
    while (segment := _SEGMENT.search(data, at)) and (marker := segment[1][0]) != _SCAN:
        at = segment.start(2) + max(2, int.from_bytes(segment[2]))
        content = data[segment.end() : at]
        if marker == _EXIF and content.startswith(b"Exif"):
            exif = exif or content
        elif _shapes_pixels(marker, content) or (keep_profile and content.startswith(b"ICC_PROFILE")):
            parts.append(data[segment.start() : at])
    body = b"".join(parts) + data[at:]
    if any(part[1] == _PROGRESSIVE for part in parts):  # Cut between two scans, it would pass for whole.
        return [body], exif
    # The end mark may be missing. If pixels are missing too, the filling shows in them.
    return [body + filling * 64 + JPEG_END for filling in (b"\x00", b"\xa5")], exif


def _shapes_pixels(marker: int, content: bytes) -> bool:
    return marker != _COMMENT and (marker >> 4 != 0xE or (marker == _ADOBE and len(content) >= 12))
