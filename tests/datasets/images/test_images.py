import io
import os
import pickle
import struct
import zlib

import numpy as np
import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, TiffImagePlugin

from noisylab.datasets.images import decoder as images
from noisylab.datasets.images.decoder import decode
from noisylab.datasets.source import UnreadableImage
from noisylab.migrations.decoder_change import any_read_anew

NOISE = np.random.default_rng(0).integers(0, 256, (24, 36, 3), dtype=np.uint8)


def encode(image, format="PNG", **options):
    file = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(file, format, **options)
    return file.getvalue()


def png(width, height, depth, *chunks):
    """A grey PNG file from its parts."""
    parts = [b"IHDR" + struct.pack(">2I5B", width, height, depth, 0, 0, 0, 0), *chunks, b"IEND"]
    framed = (struct.pack(">I", len(part) - 4) + part + struct.pack(">I", zlib.crc32(part)) for part in parts)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def distance(first, second):
    assert first.shape == second.shape
    return np.abs(first.astype(int) - second).mean()


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP"])
def test_all_eight_orientations_come_upright(format):
    upright = NOISE[:2, :3].repeat(32, axis=0).repeat(32, axis=1)
    sideways = upright.transpose(1, 0, 2)
    stored = [upright, upright[:, ::-1], upright[::-1, ::-1], upright[::-1]]
    stored += [sideways, sideways[::-1], sideways[::-1, ::-1], sideways[:, ::-1]]
    for orientation, pixels in enumerate(stored, 1):
        exif = Image.Exif()
        exif[0x0112] = orientation
        data = encode(np.ascontiguousarray(pixels), format, exif=exif)
        assert distance(decode(data), upright) < 6
        assert distance(decode(data, short_side=16), upright[::4, ::4]) < 10


def test_broken_metadata_does_not_cost_the_image():
    assert (decode(encode(NOISE, exif=b"Exif\0\0not a TIFF header")) == NOISE).all()


def test_transparency_is_laid_on_white():
    rgba = np.array([[[0, 0, 0, 0], [200, 0, 0, 255], [0, 0, 0, 128]]], np.uint8)
    assert decode(encode(rgba)).tolist() == [[[255] * 3, [200, 0, 0], [127] * 3]]
    assert decode(encode(rgba[..., 2:].copy()))[0, :, 0].tolist() == [255, 0, 127]
    palette = Image.frombytes("P", (2, 1), b"\0\1")
    palette.putpalette([0, 0, 0, 200, 0, 0])
    for format in ("PNG", "GIF"):
        assert decode(encode(palette, format, transparency=0)).tolist() == [[[255] * 3, [200, 0, 0]]]


@pytest.mark.parametrize(
    ("depth", "row", "other"), [(2, b"\x60", 170), (4, b"\x12", 34), (8, b"\1\2", 2), (16, b"\0\1\0\2", 0)]
)
def test_a_transparent_grey_level_at_any_depth(depth, row, other):
    data = png(2, 1, depth, b"tRNS\0\1", b"IDAT" + zlib.compress(b"\0" + row))
    assert decode(data)[0, :, 0].tolist() == [255, other]


@pytest.mark.parametrize("format", ["PNG", "TIFF", "PPM"])
def test_sixteen_bits_are_scaled(format):
    data = encode(np.array([[0, 257, 25_700, 65_535]], np.uint16), format)
    assert decode(data).tolist() == [[[value] * 3 for value in (0, 1, 100, 255)]]


def test_floats_and_cmyk():
    assert decode(encode(np.array([[0.2, 1, np.nan]], np.float32), "TIFF"))[0, :, 0].tolist() == [51, 255, 0]
    assert (
        distance(decode(encode(Image.new("CMYK", (8, 8), (255, 0, 0, 0)), "JPEG"))[0, 0], np.array([0, 255, 255])) < 3
    )


@given(st.integers(1, 150), st.integers(1, 150), st.integers(1, 80), st.sampled_from(["JPEG", "PNG"]))
def test_shrinking_keeps_the_shape_and_never_enlarges(height, width, side, format):
    image = decode(encode(np.full((height, width), 90, np.uint8), format), short_side=side)
    scale = min(1, side / min(height, width))
    assert min(image.shape[:2]) == min(side, height, width)
    assert image.shape == pytest.approx((height * scale, width * scale, 3), abs=0.51)
    assert image.flags.writeable and (image == 90).all()


@pytest.mark.parametrize("short_side", [None, 4])
@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (encode(NOISE, "JPEG", quality=95)[:1200], "the image is truncated"),
        (encode(NOISE)[:1200], "the image is truncated"),
        (encode(NOISE, "JPEG")[:4], "truncated"),
        (b"", "the file is empty"),
        (b"\n<!DOCTYPE html><html>Not found", "HTML"),
        (b'<?xml version="1.0"?><svg/>', "SVG"),
        (b"\0\0\0\x18ftypheic" + bytes(40), "the image is"),
        (b"version https://git-lfs.github.com/spec/v1", "Git LFS"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "not an image in a known format"),
        (png(9_000, 9_000, 8, b"IDAT"), "limit of 80,000,000 pixels"),
        (png(90_000, 90_000, 8, b"IDAT"), "limit of 80,000,000 pixels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_has_a_plain_reason(data, reason, short_side, tmp_path):
    (tmp_path / "photo.jpg").write_bytes(data)
    with pytest.raises(UnreadableImage, match=r"photo\.jpg") as caught:
        decode(tmp_path / "photo.jpg", short_side=short_side)
    assert reason in pickle.loads(pickle.dumps(caught.value)).reason  # As it comes back from a worker.


def test_what_is_not_worth_opening(tmp_path):
    with (tmp_path / "huge.jpg").open("wb") as file:
        file.truncate(images.MAX_BYTES + 1)
    os.mkfifo(tmp_path / "pipe.jpg")
    for name, reason in (("huge", "limit of 100,000,000"), ("pipe", "not a regular file"), ("gone", "does not exist")):
        with pytest.raises(UnreadableImage, match=reason):
            decode(tmp_path / f"{name}.jpg")


@pytest.mark.filterwarnings("ignore")
@given(st.sampled_from(["JPEG", "PNG", "GIF", "BMP", "WEBP"]), st.integers(0, 400), st.binary(min_size=1, max_size=3))
def test_damage_gives_an_image_or_a_reason(format, place, junk):
    data = encode(NOISE, format)
    try:
        image = decode(data[:place] + junk + data[place + len(junk) :], short_side=8)
    except UnreadableImage as error:
        assert error.reason
    else:
        assert (image.dtype, image.shape[2]) == (np.uint8, 3)


def test_real_awkward_files(real_data):
    files = [path for path in (real_data / "awkward").rglob("*.*") if path.suffix in (".jpg", ".png")]
    decoded = {path.stem: decode(path, short_side=64) for path in files}
    assert len(decoded) == 37
    for name, image in decoded.items():
        assert (image.dtype, image.shape[2]) == (np.uint8, 3)
        if name.startswith("Portrait"):
            assert distance(image, decoded["Portrait_1"]) < 3
        if name.startswith("basi"):  # Interlaced twins.
            assert (image == decoded[name.replace("basi", "basn")]).all()
    assert decoded["Landscape_6"].shape == (64, 96, 3)
    assert len(np.unique(decoded["basn0g16"])) > 200
    for name in ("basn4a08", "basn4a16", "basn6a08", "basn6a16", "tbbn0g04", "tbrn2c08"):
        assert decoded[name][0, 0].tolist() == [255] * 3


def before_pixels(data, kind, content, crc=0):
    """A PNG with one more chunk. `crc` spoils its checksum."""
    return (
        data[:33]
        + struct.pack(">I", len(content))
        + kind
        + content
        + struct.pack(">I", zlib.crc32(kind + content) ^ crc)
        + data[33:]
    )


def with_segment(data, marker, content):
    return data[:2] + bytes([0xFF, marker]) + struct.pack(">H", len(content) + 2) + content + data[2:]


PNG, JPEG, LARGE = encode(NOISE), encode(NOISE, "JPEG"), zlib.compress(bytes(3_000_000))
ODD_METADATA = {
    "a large text": (before_pixels(PNG, b"zTXt", b"XML\0\0" + LARGE), PNG),
    "a large profile": (before_pixels(PNG, b"iCCP", b"icc\0\0" + LARGE), PNG),
    "a large text at the end": (
        PNG[:-12] + before_pixels(PNG, b"zTXt", b"XML\0\0" + LARGE)[33 : 12 - len(PNG) + 21] + PNG[-12:],
        PNG,
    ),
    "a wrong checksum": (before_pixels(PNG, b"tEXt", b"a\0b", 1), PNG),
    "a cut resolution": (before_pixels(PNG, b"pHYs", b"\0"), PNG),
    "a cut JFIF block": (with_segment(JPEG, 0xE0, b"JFIF"), JPEG),
    "a cut profile": (with_segment(JPEG, 0xE2, b"ICC_PROFILE\0"), JPEG),
    "no end mark": (JPEG[:-2], JPEG),
}


@pytest.mark.parametrize("oddity", ODD_METADATA)
def test_a_sound_picture_is_read_whatever_its_metadata(oddity):
    odd, clean = ODD_METADATA[oddity]
    assert (decode(odd) == decode(clean)).all()


def test_a_mended_picture_is_still_turned_upright_and_a_cut_one_is_refused():
    (exif := Image.Exif())[0x0112] = 6
    assert decode(with_segment(encode(NOISE, "JPEG", exif=exif), 0xE0, b"JFIF")).shape == (36, 24, 3)
    for missing in (12, 100):
        with pytest.raises(UnreadableImage, match="truncated"):
            decode(JPEG[:-missing])


def test_a_progressive_picture_that_lacks_a_scan_is_refused():
    data = encode(NOISE, "JPEG", progressive=True)
    with pytest.raises(UnreadableImage):
        decode(data[: data.rindex(b"\xff\xc4")])


def test_a_tiff_with_its_metadata_as_text_and_a_pgm_that_states_its_range():
    (tags := TiffImagePlugin.ImageFileDirectory_v2()).tagtype[700] = 2
    tags[700] = "<x/>"
    assert (decode(encode(NOISE, "TIFF", tiffinfo=tags)) == NOISE).all()
    assert decode(b"P5 1 1 4095\n\0\x64")[0, 0, 0] == 6


def heic(pixels, orientation=1):
    (exif := Image.Exif())[0x0112] = orientation
    pillow_heif.from_bytes("RGB", pixels.shape[1::-1], pixels.tobytes()).save(
        file := io.BytesIO(), quality=95, exif=exif.tobytes()
    )
    return file.getvalue()


def test_heic_is_read_and_turned_once():
    upright = NOISE[:2, :3].repeat(32, axis=0).repeat(32, axis=1)
    assert distance(decode(heic(upright)), upright) < 6
    assert distance(decode(heic(np.ascontiguousarray(np.rot90(upright)), 6), short_side=16), upright[::4, ::4]) < 10


@pytest.mark.parametrize(
    ("data", "anew"),
    [
        *(
            (data, False)
            for data in (PNG, JPEG, JPEG[:700], JPEG + b"more", b"", encode(NOISE[..., 0] * np.uint16(257)))
        ),
        *((data, True) for data in (heic(NOISE), encode(NOISE[..., 0] * np.uint16(16)))),
        *((odd, True) for name, (odd, _) in ODD_METADATA.items() if name != "no end mark"),
    ],
    ids=lambda value: value if isinstance(value, bool) else "",
)
def test_only_a_file_that_is_read_anew_changes_a_key(data, anew, tmp_path):
    (tmp_path / "photo").write_bytes(data)
    assert any_read_anew([tmp_path / "photo"], "digest", tmp_path) == anew
