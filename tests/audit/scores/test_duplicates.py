import io

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

from noisylab.audit.scores.duplicates import group_duplicates, miniature
from noisylab.features.embedding import unit


def as_jpeg(image):
    file = io.BytesIO()
    image.save(file, "JPEG", quality=40)
    return Image.open(file)


def with_print(image):
    image = image.copy()
    ImageDraw.Draw(image).ellipse((50, 50, 66, 66), fill="white")
    return image


def groups_of(images, labels=None, mirror=True):
    """The features say nothing here, so that the pixels alone decide."""
    small = np.stack([miniature(np.asarray(image)) for image in images])
    vectors = unit(np.random.default_rng(0).normal(size=(len(images), 8))).astype(np.float32)
    return group_duplicates(vectors, small.__getitem__, np.array(labels or [0] * len(images)), mirror)


@pytest.mark.parametrize(
    ("edit", "same"),
    [
        (as_jpeg, True),
        (ImageOps.mirror, True),
        (lambda image: image.rotate(90), True),
        (lambda image: image.resize((50, 40)), True),
        (lambda image: image.point(lambda level: level * 1.1), True),
        (lambda image: ImageOps.crop(image, 2), True),
        (lambda image: image.crop((20, 5, 122, 107)), True),
        (lambda image: Image.merge("RGB", image.split()[::-1]), False),
        (with_print, False),
    ],
)
def test_what_counts_as_a_duplicate(edit, same, kit):
    images = [kit.draw("red", seed, 128) for seed in range(5)]
    groups = groups_of([*images, edit(images[2])])
    assert (groups[2] == groups[5]) == same
    assert len(set(groups)) == 6 - same


def test_a_plain_shape_that_faces_the_other_way_under_another_label_is_no_copy():
    arrow = Image.new("RGB", (96, 96), "white")
    ImageDraw.Draw(arrow).polygon([(80, 48), (30, 20), (30, 76)], "black")
    both = [arrow, ImageOps.mirror(arrow)]
    assert len(set(groups_of(both, ["right", "left"]))) == 2
    assert len(set(groups_of(both, ["arrow", "arrow"]))) == 1
    assert len(set(groups_of(both, ["arrow", "arrow"], mirror=False))) == 2


def test_more_copies_than_candidates_are_one_group(kit):
    images = [kit.draw("red", seed, 64) for seed in range(10)]
    groups = groups_of(images + [images[0].resize((side, side)) for side in range(40, 60)])
    assert set(groups[10:]) == {groups[0]} and len(set(groups)) == 10
