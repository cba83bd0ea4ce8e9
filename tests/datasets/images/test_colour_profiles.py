import io
import zlib

import numpy as np
import pillow_heif
import pytest
from picture_files import SRGB_PRIMARIES, png16, profile, saved
from PIL import Image, ImageCms

from noisylab.datasets.images.decoder import decode, read_header
from noisylab.migrations.decoder_change import is_corrected

LINEAR, SWAPPED = profile(1), profile(1, SRGB_PRIMARIES[::-1])
NOISE = np.random.default_rng(0).integers(0, 256, (24, 36, 3), dtype=np.uint8)
FLAT = np.full((32, 32, 3), (200, 55, 128), np.uint8)


def srgb(linear):
    """By the formula of IEC 61966-2-1."""
    share = np.asarray(linear) / 255
    return 255 * np.where(share <= 0.0031308, 12.92 * share, 1.055 * share ** (1 / 2.4) - 0.055)


def heic(pixels, **options):
    pillow_heif.from_bytes("RGB", pixels.shape[1::-1], pixels.tobytes()).save(file := io.BytesIO(), **options)
    return file.getvalue()


@pytest.mark.parametrize(
    "file",
    [
        *(saved(FLAT, format, icc_profile=SWAPPED, quality=98) for format in ("JPEG", "PNG", "WEBP")),
        saved(FLAT, "TIFF", icc_profile=SWAPPED),
        saved(FLAT, "JPEG", icc_profile=SWAPPED, quality=98)[:-2],
        saved(Image.fromarray(FLAT).quantize(), icc_profile=SWAPPED),
        png16(FLAT.astype(int) * 257, b"iCCPp\0\0" + zlib.compress(SWAPPED)),
        heic(FLAT, icc_profile=SWAPPED, quality=98),
    ],
    ids=["jpeg", "png", "webp", "tiff", "no end mark", "palette", "16 bits", "heic"],
)
def test_a_profile_is_converted_in_every_format(file):
    assert read_header(file).profile and is_corrected(file, None)
    for side in (None, 8):
        assert np.abs(decode(file, short_side=side) - srgb([128, 55, 200])).max() < 3


def test_every_level_of_grey_and_colour_with_transparency_on_white():
    ramp = np.arange(256, dtype=np.uint8)[None]
    assert np.abs(decode(saved(ramp, icc_profile=profile(1, None)))[..., 0] - srgb(ramp)).max() < 1
    assert np.abs(decode(saved(np.dstack([ramp] * 3), icc_profile=LINEAR))[..., 0] - srgb(ramp)).max() < 1.5
    for pixels, own in (([[[55, 0], [55, 255]]], profile(1, None)), ([[[55, 55, 55, 0], [55, 55, 55, 255]]], LINEAR)):
        file = saved(np.array(pixels, np.uint8), icc_profile=own)
        assert decode(file)[0, :, 0].tolist() == decode(Image.open(io.BytesIO(file)))[0, :, 0].tolist() == [255, 128]


@pytest.mark.parametrize(
    "own",
    [ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes(), b"junk", LINEAR[:200], profile(1, None)],
    ids=["sRGB", "junk", "cut", "for grey"],
)
def test_srgb_and_unusable_profiles_change_no_pixel_and_no_key(own):
    file = saved(NOISE, icc_profile=own)
    assert (decode(file) == NOISE).all() and not read_header(file).profile and not is_corrected(file, None)
