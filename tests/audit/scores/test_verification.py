import io

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont, ImageOps

from noisylab.audit.scores.alignment import place
from noisylab.audit.scores.duplicates import miniature
from noisylab.audit.scores.verification import Picture, Verdict, compare
from noisylab.features.pixels import working_image


def saved(image, quality=None):
    image.save(file := io.BytesIO(), **({"format": "JPEG", "quality": quality} if quality else {"format": "PNG"}))
    return file.getvalue()


def opened(data):
    return Image.open(io.BytesIO(data))


def verdict(*files):
    pictures = [Picture.of(data, working_image(data, 448, None)) for data in files]
    return compare(*pictures, place(*(miniature(one.pixels)[None] for one in pictures), True)[1][0])


def shot(scene, seed, exposure=1.0):
    """As a camera takes it, with noise of its own."""
    pixels = np.random.default_rng(seed).normal(np.asarray(scene) * exposure, 4)
    return saved(Image.fromarray(pixels.clip(0, 255).astype(np.uint8)), 90)


def form(number):
    page, font = Image.new("RGB", (620, 877), "white"), ImageFont.load_default(13)
    pen = ImageDraw.Draw(page)
    pen.rectangle((50, 40, 570, 90), (30, 60, 130))
    for top in range(130, 800, 40):
        pen.rectangle((50, top, 570, top + 40), outline="black")
        pen.text((60, top + 12), f"Field {top}: {number if top == 410 else top * 37}", "black", font)
    return page


EDITS = {
    "recompressed": lambda image: opened(saved(image, 40)),
    "shrunk": lambda image: opened(saved(image.resize((image.width * 2 // 3,) * 2), 60)),
    "stretched": lambda image: image.resize((image.width, image.width * 3 // 2)),
    "mirrored": ImageOps.mirror,
    "turned": lambda image: image.rotate(90),
    "brightened": lambda image: image.point(lambda level: level * 1.15),
    "darkened": lambda image: image.point(lambda level: 255 * (level / 255) ** 1.3),
    "trimmed": lambda image: ImageOps.crop(image, image.width // 40),
    "cropped": lambda image: image.crop(np.multiply((0.16, 0.04, 0.96, 0.84), image.width).tolist()),
}


@pytest.mark.parametrize("side", [48, 160, 520])
@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_file_is_the_same_picture(edit, side, kit):
    original = shot(kit.draw("red", side, side), 0)
    files = original, saved(EDITS[edit](opened(original)), 85)
    assert verdict(*files[:: -1 if side == 160 else 1]) == Verdict.SAME


@pytest.mark.parametrize("exposure", [1.0, 0.8, 1.1])
def test_another_shot_of_the_same_scene_is_not(exposure, kit):
    scene = kit.draw("green", 1, 256)
    assert verdict(shot(scene, 0), shot(scene, 1, exposure)) == Verdict.DIFFERENT


@pytest.mark.parametrize("edit", ["mirrored", "cropped"])
def test_an_edited_file_is_no_duplicate_of_another_shot(edit, kit):
    scene = kit.draw("green", 1, 256)
    assert verdict(shot(scene, 0), saved(EDITS[edit](opened(shot(scene, 1))), 88)) == Verdict.DIFFERENT


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("edit", ["recompressed", "shrunk", "mirrored", "brightened"])
def test_no_edit_hides_a_small_object(edit, seed, kit):
    image = kit.draw("blue", seed, 256)
    changed, (x, y) = image.copy(), np.random.default_rng(seed).integers(4, 244, 2).tolist()
    ImageDraw.Draw(changed).ellipse((x, y, x + 7, y + 7), "white")
    assert verdict(saved(image, 90), saved(EDITS[edit](changed), 85)) == Verdict.DIFFERENT


def test_a_colour_of_the_same_brightness_makes_another_picture(kit):
    images = [kit.draw("blue", 0, 160) for _ in range(2)]
    for image, colour in zip(images, [(170, 90, 90), (90, 131, 90)], strict=True):
        ImageDraw.Draw(image).rectangle((60, 60, 90, 90), colour)
    assert verdict(saved(images[0], 90), saved(images[1], 80)) == Verdict.DIFFERENT


@pytest.mark.parametrize("qualities", [(None, None), (90, 90), (None, 75)])
def test_one_number_makes_another_form(qualities):
    assert verdict(saved(form(1804), qualities[0]), saved(form(1804), qualities[1]))
    assert not verdict(saved(form(1804), qualities[0]), saved(form(7361), qualities[1]))


def test_two_discs_on_a_plain_ground_are_no_crops_of_each_other():
    images = [Image.new("RGB", (128, 128), "white") for _ in range(2)]
    for image, box in zip(images, [(40, 40, 80, 80), (35, 42, 85, 92)], strict=True):
        ImageDraw.Draw(image).ellipse(box, "black")
    assert verdict(saved(images[0], 90), saved(images[1], 90)) == Verdict.DIFFERENT


@pytest.mark.parametrize("size", [(1, 1), (2, 3), (5, 5), (9, 9), (1, 400), (700, 6), (64, 64)])
def test_tiny_thin_and_blank_images_are_no_duplicates_of_others(size):
    noise = Image.fromarray(np.random.default_rng(0).integers(256, size=(*size, 3), dtype=np.uint8))
    files = [saved(noise), saved(noise.point(lambda _: 0)), saved(noise.point(lambda _: 200), 90)]
    assert not any(verdict(files[at], files[at - 1]) for at in range(3))
    assert verdict(files[0], saved(noise.convert("RGBA"))) == (Verdict.SAME if min(size) >= 16 else Verdict.DIFFERENT)
