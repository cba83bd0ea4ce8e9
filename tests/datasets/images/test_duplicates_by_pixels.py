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
