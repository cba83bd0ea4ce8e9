"""16-bit, signed and float images: reading their values, and fitting one range to a dataset."""

import io
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from picture_files import png16, ppm16, saved, tiff
from PIL import Image

from noisylab.config.params import DatasetParams
from noisylab.datasets.images.decoder import decode, decode_per_image, read_header
from noisylab.datasets.images.range_fitting import Extent, choose_range, fit_range, fitting_sample, measure_extent
from noisylab.datasets.source import Location, Reading, UnreadableImage
from noisylab.datasets.user import folder
from noisylab.datasets.value_range import ValueRange, given_range
from noisylab.errors import NoisylabError

LEVELS = np.random.default_rng(0).integers(0, 256, (24, 36, 3), dtype=np.uint8)
LEVELS[:2, :2], LEVELS[-2:, -2:] = 0, 255
GREY, OPAQUE = LEVELS[..., 0], np.full((24, 36, 1), 65_535)
GREY_FILES = {
    "png": png16,
    "png with alpha": lambda values: png16(np.dstack([values, OPAQUE])),
    "pgm": ppm16,
    "plain pgm": lambda values: ppm16(values, plain=True),
    **{
        f"tiff {order}{kind} {compressed}": lambda values, how=(order + kind, compressed): tiff(values, *how)
        for order in "<>"
        for kind in ("u2", "i4", "f4")
        for compressed in (False, True)
    },
}
COLOUR_FILES = {
    "colour png": png16,
    "colour png with alpha": lambda values: png16(np.dstack([values, OPAQUE])),
    "ppm": ppm16,
    "plain ppm": lambda values: ppm16(values, plain=True),
    **{
        f"colour tiff {how}": lambda values, how=how: tiff(values, *how)
        for order in ("<u2", ">u2")
        for how in ((order,), (order, True), (order, False, True))
    },
}


def fitted(*files):
    return fit_range([measure_extent(file) for file in files])


def spanning(low, high, levels=GREY):
    return low + levels * ((high - low) / 255)


@pytest.mark.parametrize("format", GREY_FILES | COLOUR_FILES)
def test_every_depth_in_every_format_gives_back_its_picture(format):
    levels, write = (GREY, GREY_FILES[format]) if format in GREY_FILES else (LEVELS, COLOUR_FILES[format])
    for bits in (8, 10, 12, 14, 16):
        file = write(spanning(0, 2**bits - 1, levels).round())
        assert read_header(file).deep and (found := fitted(file)) == ValueRange(0, 2**bits - 1)
        assert (decode(file, value_range=found) == np.atleast_3d(levels)).all()
        assert (decode(Image.open(io.BytesIO(file)), value_range=found) == np.atleast_3d(levels)).all()


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize(
    ("dtype", "low", "high", "expected"),
    [
        ("<i2", -1024, 3071, (-1500, 3500)),
        (">i2", -1000, 1000, (-1000, 1000)),
        ("<i1", -128, 127, (-140, 140)),
        ("<u4", 0, 4e9, (0, 4e9)),
        ("<u2", 29_010, 30_990, (29_000, 31_000)),
        ("<f4", 0, 1, (0, 1)),
        ("<f4", -0.01, 1.02, (0, 1)),
        (">f4", -1, 1, (-1, 1)),
        ("<f4", 1.1e-5, 2.9e-5, (1e-5, 3e-5)),
    ],
)
def test_signed_offset_and_float_values_keep_their_contrast(dtype, low, high, expected, compressed):
    values = spanning(low, high).astype(dtype)
    file = tiff(values, dtype, compressed)
    found = fitted(file)
    assert found == ValueRange(*expected)
    levels = 255 * (values.astype(float) - found.low) / (found.high - found.low)
    assert np.abs(decode(file, value_range=found)[..., 0] - levels.clip(0, 255)).max() < 0.501


@pytest.mark.parametrize("other", [1_000, 4_000, 65_535, -9_999, -3e38, 1e9, np.nan, np.inf])
def test_one_pixel_changes_neither_the_range_nor_another_pixel(other):
    values = GREY.astype(float)
    values[5, 5], values[9, 9] = 250, other
    assert (found := fitted(file := tiff(values, "<f4"))) == ValueRange(0, 255)
    assert decode(file, value_range=found)[5, 5, 0] == 250


@pytest.mark.parametrize("missing", [-9_999, -999, -32_768, -3.4e38, 1e20, np.nan, -np.inf, -77])
def test_an_area_without_data_is_black_and_is_not_fitted(missing):
    values = spanning(0, 1).astype(np.float32)
    values[4:20] = missing
    file = saved(values, "TIFF", tiffinfo={42113: "-77"})
    assert (found := fitted(file)) == ValueRange(0, 1)
    assert (decode(file, value_range=found)[..., 0] == np.where(values == values[4, 0], 0, GREY))[:4].all()
    assert not decode(file, value_range=found)[4:20].any()


def test_a_small_spot_is_signal_but_a_hot_column_is_not():
    spot, column = np.full((2, 200, 200), 100)
    spot[50:53, 50:53], column[:, 7] = 3_000, 60_000
    assert (fitted(png16(spot)).high, fitted(png16(column)).high) == (4_095, 255)


def test_transparency_and_white_as_zero():
    values, found = np.array([[0, 2_000, 4_095]]), ValueRange(0, 4_095)
    for file, expected in (
        (png16(np.dstack([values, [[0, 65_535, 65_535]]])), [255, 125, 255]),
        (png16(np.dstack([values] * 3), b"tRNS" + struct.pack(">3H", 2_000, 2_000, 2_000)), [0, 255, 255]),
        (tiff(values, "<u2", tags={262: [0]}), [255, 130, 0]),
        (b"P5 3 1 8190\n" + values.astype(">u2").tobytes(), [0, 62, 128]),  # It states its own maximum.
    ):
        assert decode(file, value_range=found)[0, :, 0].tolist() == expected


def test_a_deep_image_is_turned_upright_once():
    (exif := Image.Exif())[0x0112] = 6
    values = spanning(0, 4_095).round().astype(np.uint16)
    for file in (saved(values, exif=exif), saved(values, "TIFF", exif=exif)):
        assert (decode(file, value_range=ValueRange(0, 4_095))[..., 0] == np.rot90(GREY, -1)).all()


@pytest.mark.parametrize(
    ("file", "reason"),
    [
        (tiff(GREY, "<f8"), r"1 channel\(s\) of 64-bit floats"),
        (tiff(LEVELS, ">f4"), r"3 channel\(s\) of 32-bit floats"),
        (tiff(LEVELS, "<u2", True, True), "plane for each colour"),
        (png16(LEVELS)[:900], "truncated"),
        (ppm16(LEVELS)[:900], "truncated"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_values_that_cannot_be_read_have_a_reason(file, reason):
    with pytest.raises(UnreadableImage, match=reason):
        decode(file, value_range=ValueRange(0, 4_095))


@given(st.floats(-1e15, 1e15, width=64), st.floats(1e-9, 1e15))
def test_a_fitted_range_holds_the_values_and_wastes_little(low, span):
    low, high = float(np.float32(low)), float(np.float32(low + span))
    found, span = fit_range([Extent(low, high, True)]), high - low
    assert found.low <= low + 0.051 * span and high - 0.051 * span <= found.high
    assert not span or found.high - found.low <= 8 * span


def test_a_stray_file_is_clipped_and_named_but_a_bright_class_is_kept():
    extents = {f"{number}.png": Extent(0, 900, False) for number in range(20)}
    found, [note], [warning] = choose_range(None, extents | {"stray.png": Extent(0, 6e4, False)}, "train", "--flag")
    assert found == ValueRange(0, 1_023) and "0 (black) to 1023 (white)" in note and "--flag" in note
    assert "mostly outside" in warning and "(1): 'stray.png'" in warning
    assert fit_range([*extents.values(), *[Extent(0, 16_000, False)] * 5]) == ValueRange(0, 16_383)


def test_floats_up_to_one_keep_their_scale_among_integer_images():
    files = png16(spanning(0, 4_095).round()), tiff(spanning(0, 1), "<f4")
    for file in files:
        assert (decode(file, value_range=fitted(*files))[..., 0] == GREY).all()


def test_held_out_images_and_their_copies_are_fitted_only_if_there_are_no_others():
    roles = {"test": "test", "validation": "validation"}
    digests = {"a": "1", "copy": "2", "test": "2", "validation": "3"}
    assert fitting_sample(digests, roles) == (["a"], "train")
    assert fitting_sample({"test": "2"}, roles) == (["test"], "test")


@pytest.mark.parametrize("pair", [(5, 5), (9, 1), (0, np.inf), (np.nan, 1), (1,), "09", 4095, ("a", "b")])
def test_a_bad_range_is_refused(pair):
    with pytest.raises(NoisylabError, match="two finite numbers with the lower first"):
        given_range(pair)
    with pytest.raises(ValueError, match="value_range"):
        DatasetParams(kind="folder", value_range=pair)


def dataset(tmp_path, train, test, **reading):
    """Two classes of the values `train`, and a test image."""
    for name, values in (("train/a/0", train[0]), ("train/b/1", train[1]), ("test/a/2", test[::-1, ::-1])):
        (path := tmp_path / "images" / f"{name}.png").parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(png16(values.round()))
    return Location({"path": tmp_path / "images"}, tmp_path, tmp_path / "cache", Reading(**reading))


def test_a_test_set_of_another_depth_is_not_clipped_in_silence(tmp_path):
    location = dataset(tmp_path, [spanning(0, 1_000), spanning(0, 4_095)], spanning(0, 60_000))
    with pytest.raises(NoisylabError, match=r"lie mostly outside the range 0 .* 4095 .*test/a/2\.png"):
        folder.content("mine", location)


def test_a_folder_takes_one_range_from_its_training_images(tmp_path):
    location = dataset(tmp_path, [spanning(0, 1_000), spanning(0, 4_095)], spanning(0, 6_000))
    content, read = folder.content("mine", location), folder.read("mine", location)
    assert any("0 (black) to 4095 (white)" in notice for notice in content.notices)
    assert read.value_range == ValueRange(0, 4_095)
    assert [read.splits["train"].image(number).max() for number in (0, 1)] == [62, 255]
    own = dataset(tmp_path, [spanning(0, 1_000), spanning(0, 4_095)], spanning(0, 60_000), value_range=[0, 2_000])
    assert folder.read("mine", own).splits["train"].image(0).max() == 128
    assert folder.content("mine", own).digest != content.digest


@pytest.mark.parametrize(
    ("highs", "changes"),
    [((65_535, 30_000), False), ((4_095, 3_000), False), ((4_095, 1_000), True), ((16_383, 16_000), True)],
)
@pytest.mark.parametrize("levels", [GREY, LEVELS], ids=["grey", "colour"])
def test_a_folder_gets_a_new_key_only_if_its_pixels_change(highs, changes, levels, tmp_path):
    location = dataset(tmp_path, [spanning(0, high, levels) for high in highs], spanning(0, highs[0] - 9, levels))
    splits = folder._open("mine", location, expect_all=False).splits
    decoding = folder.find_decoding(splits, "digest", location)
    files = list((tmp_path / "images").rglob("*.png"))
    same = all((decode(file, value_range=decoding.value_range) == decode_per_image(file)).all() for file in files)
    assert ("srgb_in_range" in decoding.key) == changes != same
    assert folder.find_decoding(splits, "digest", location) == decoding


@pytest.mark.parametrize(("dim", "bright", "stops"), [(40, 6, True), (4, 42, True), (1, 1, True), (3, 43, False)])
def test_mixed_depths_stop_unless_they_are_strays_or_the_range_is_given(dim, bright, stops):
    extents = {f"dim{number}": Extent(0, 4_095, False) for number in range(dim)}
    extents |= {f"bright{number}": Extent(0, 65_535, False) for number in range(bright)}
    assert choose_range(given_range((0, 65_535)), extents, "train", "--value-range")[0] == ValueRange(0, 65_535)
    if stops:
        with pytest.raises(NoisylabError, match=rf"\({dim}\): 'dim0'.*give --value-range 0 65535,"):
            choose_range(None, extents, "train", "--value-range")
    else:
        [warning] = choose_range(None, extents, "train", "--value-range")[2]
        assert "(3): 'dim0'" in warning


def test_a_folder_with_a_dim_class_goes_on_with_the_range_that_the_message_names(tmp_path):
    images = [spanning(0, 200), spanning(0, 4_095)], spanning(0, 3_000)
    with pytest.raises(NoisylabError, match=r"train/a/0\.png.*`value_range` as \[0, 4095\]"):
        folder.content("mine", dataset(tmp_path, *images))
    assert folder.read("mine", dataset(tmp_path, *images, value_range=[0, 4_095])).splits["train"].image(0).max() == 12
