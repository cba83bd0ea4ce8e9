import os
import shutil

import numpy as np
import pytest
from PIL import Image, ImageDraw

from noisylab.datasets.images import duplicates
from noisylab.datasets.images.duplicates import find_duplicates
from noisylab.errors import NoisylabError
from noisylab.utils.files import digest_file


def scene(seed, size=(120, 90)):
    rng = np.random.default_rng(seed)
    image = Image.fromarray(rng.integers(40, 216, (5, 6, 3), dtype=np.uint8)).resize(size)
    for corner in rng.uniform(0, 0.8, (6, 2)) * size:
        ImageDraw.Draw(image).ellipse([*corner, *(corner + 18)], tuple(rng.integers(256, size=3).tolist()))
    return image


def noisy(image, seed, deviation):
    return Image.fromarray(np.random.default_rng(seed).normal(np.asarray(image), deviation).clip(0, 255).astype("u1"))


def form(seed):
    image = Image.new("RGB", (200, 280), "white")
    for row in range(8):
        ImageDraw.Draw(image).text((15, 20 + 30 * row), f"Field {row}: {seed if row == 5 else 'as on all forms'}", 0)
    return image


def with_spot(image, place):
    ImageDraw.Draw(image).rectangle([20 + 9 * place, 40, 23 + 9 * place, 43], "black")
    return image


@pytest.fixture
def root(tmp_path):
    (tmp_path / "photos").mkdir()
    return tmp_path / "photos"


def search(root):
    """Files whose names start with `test` have the stricter rank."""
    digests = {file.name: digest_file(file) for file in root.iterdir()}
    return find_duplicates(root, digests, {name: int(not name.startswith("test")) for name in digests}, root.parent)


COPIES = {
    "same.png": lambda image, file: image.save(file, compress_level=1),
    "poor.jpg": lambda image, file: image.save(file, quality=40),
    "other.webp": lambda image, file: image.save(file),
    "half.jpg": lambda image, file: image.resize((60, 45), Image.Resampling.LANCZOS).save(file),
    "large.png": lambda image, file: image.resize((200, 150), Image.Resampling.BILINEAR).save(file),
    "square.jpg": lambda image, file: image.resize((100, 100)).save(file, quality=90),
    "jagged.png": lambda image, file: image.resize((84, 63), Image.Resampling.NEAREST).save(file),
}


@pytest.mark.parametrize("kind", COPIES)
def test_a_copy_is_paired_with_its_original_and_nothing_else(kind, root):
    for seed in range(4):
        scene(seed).save(root / f"test{seed}.png")
        COPIES[kind](scene(seed), root / f"{seed}{kind}")
    assert search(root).pairs == [(f"{seed}{kind}", f"test{seed}.png") for seed in range(4)]


def test_a_jpeg_that_is_saved_again_in_the_same_way_is_a_copy(root):
    noisy(scene(0), 0, 4).save(root / "test.jpg")
    with Image.open(root / "test.jpg") as image:
        image.save(root / "again.jpg")
    assert (root / "test.jpg").read_bytes() != (root / "again.jpg").read_bytes()
    assert search(root).pairs == [("again.jpg", "test.jpg")]


DIFFERENT = {
    "frames of a fixed camera": lambda n: noisy(scene(0), n, 2),
    "a small object": lambda n: with_spot(scene(0, (300, 225)), n).resize((300 + n, 225)),
    "one field of a form": lambda n: form(1111 * n).resize((200 + n, 280)),
    "exposures": lambda n: scene(0).point(lambda level: level * (1 - 0.03 * n)).resize((120 + n, 90)),
    "colours of equal brightness": lambda n: Image.merge(
        "YCbCr", [scene(0).convert("L"), *(Image.new("L", (120, 90), 128 + way * 15 * (n - 2)) for way in (1, -1))]
    ).resize((120 + n, 90)),
    "textures": lambda n: noisy(scene(0, (120 + n, 90)).convert("L"), n, 7),
    "blanks": lambda n: Image.new("RGB", (120 + n, 90), "white"),
    "nights": lambda n: scene(n, (120 + n, 90)).point(lambda level: level / 60),
}


@pytest.mark.parametrize("kind", DIFFERENT)
def test_images_that_only_look_alike_are_not_copies(kind, root):
    for number in range(4):
        DIFFERENT[kind](number).save(root / f"{number}.jpg", quality=92)
    assert search(root).pairs == []


def test_many_nearer_copies_do_not_hide_the_one_in_another_split(root):
    scene(0).resize((60, 45)).save(root / "test.jpg", quality=60)
    for quality in range(90, 98):
        scene(0).save(root / f"{quality}.jpg", quality=quality)
    assert {path for path, other in search(root).pairs if other == "test.jpg"} == {f"{n}.jpg" for n in range(90, 98)}


def test_files_that_are_not_images_are_not_copies(root):
    for name in ("test.jpg", "a.jpg", "b.jpg"):
        (root / name).write_text("<html>Not found</html>")
    assert search(root) == duplicates.Duplicates([], {"test.jpg", "a.jpg", "b.jpg"})


def test_only_new_bytes_are_decoded_and_a_damaged_cache_costs_only_time(root, monkeypatch):
    scene(0).save(root / "test.png")
    scene(0).save(root / "copy.jpg")
    assert search(root).pairs == [("copy.jpg", "test.png")]
    decoded, decode, store = [], duplicates.decode_per_image, root.parent / duplicates.STORE
    monkeypatch.setattr(
        duplicates, "decode_per_image", lambda data, **more: decoded.append(data) or decode(data, **more)
    )
    shutil.move(root / "copy.jpg", root / "renamed.jpg")
    scene(1).save(root / "new.png")
    assert search(root).pairs == [("renamed.jpg", "test.png")] and decoded == [(root / "new.png").read_bytes()]
    assert os.name != "posix" or not store.parent.stat().st_mode & 0o077
    store.write_text("not a database")
    assert search(root).pairs == [("renamed.jpg", "test.png")] and not store.exists()


def test_nothing_is_cached_under_the_digest_of_other_bytes(root):
    scene(0).save(root / "a.png")
    with pytest.raises(NoisylabError, match=r"a\.png has changed"):
        find_duplicates(root, {"a.png": "0" * 64}, {"a.png": 0}, root.parent)


def scan(seed, top=4_095, hot=None):
    values = np.asarray(scene(seed).convert("F")) * (top / 255) + np.random.default_rng(seed).normal(
        0, top / 400, (90, 120)
    )
    values[40, 40] = hot or values[40, 40]
    return values.clip(0).round().astype("u2")


def shrunk(values, resampling=Image.Resampling.BILINEAR):
    return np.asarray(Image.fromarray(values.astype("f4")).resize((80, 60), resampling)).clip(0).round().astype("u2")


DEEP_COPIES = {
    "export.png": (16_383, None, lambda values: (values / 64).astype("u1")),
    "export.jpg": (16_383, None, lambda values: (shrunk(values) / 64).astype("u1")),
    "stretched.png": (700, None, lambda values: (255.0 * (values - values.min()) / np.ptp(values)).astype("u1")),
    "clipped hot pixel.png": (3_000, 65_535, lambda values: (values / 12).clip(0, 255).astype("u1")),
    "float.tif": (4_095, None, lambda values: values.astype("f4")),
    "no data.tif": (4_095, 1, lambda values: np.where(values == 1, np.nan, values / 5e3).astype("f4")),
    "signed.tif": (4_095, None, lambda values: values.astype("i4") - 1_024),
    "shifted.png": (16_383, None, lambda values: values * 2**2),
    "warm pixel.png": (3_000, 5_000, shrunk),
    "hot pixel.png": (3_000, 65_535, lambda values: shrunk(values, Image.Resampling.LANCZOS)),
}


@pytest.mark.parametrize("kind", DEEP_COPIES)
def test_a_deep_images_copy_is_found_in_any_units(kind, root):
    top, hot, copy = DEEP_COPIES[kind]
    for seed in range(4):
        Image.fromarray(values := scan(seed, top, hot)).save(root / f"test{seed}.png")
        Image.fromarray(copy(values)).save(root / f"{seed}{kind}")
    assert search(root).pairs == [(f"{seed}{kind}", f"test{seed}.png") for seed in range(4)]


def test_a_deep_image_is_compared_upright(root):
    (exif := Image.Exif())[274] = 6
    Image.fromarray(np.rot90(scan(0, 16_383))).save(root / "test.png", exif=exif)
    Image.fromarray((scan(0, 16_383) / 64).astype("u1")).save(root / "export.png")
    assert search(root).pairs == [("export.png", "test.png")]


@pytest.mark.parametrize("kind", [kind for kind in DIFFERENT if "colours" not in kind])
def test_deep_images_that_only_look_alike_are_not_copies(kind, root):
    for number in range(4):
        Image.fromarray(np.asarray(DIFFERENT[kind](number).convert("L"), "u2") * 16).save(root / f"{number}.png")
    assert search(root).pairs == []


def test_a_deep_image_does_not_make_8_bit_exposures_copies(root):
    Image.fromarray(scan(1)).save(root / "test.png")
    for number in range(4):
        DIFFERENT["exposures"](number).save(root / f"{number}.png")
    assert search(root).pairs == []
