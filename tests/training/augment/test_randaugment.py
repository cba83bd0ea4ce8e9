import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torch.nn import functional
from torchvision.transforms.v2 import functional as tv

from noisylab.testing.simulated_cuda import simulated_cuda
from noisylab.training.augment import randaugment
from noisylab.training.augment.randaugment import DRAWS, OPERATIONS, rand_augment

NAMES = list(OPERATIONS)
STRENGTHS = np.array([0.001, 0.13, 0.37, 0.5, 0.71, 0.9, 0.999])  # At 30° exactly, some pixels lie between two.


def pictures(count, side, channels, seed=0):
    """Coloured patches with grain, which do not reach black or white."""
    generator = torch.Generator().manual_seed(seed)
    patches = functional.interpolate(torch.rand(count, channels, 4, 4, generator=generator), side, mode="bilinear")
    grain = torch.rand(patches.shape, generator=generator)
    return (20 + 150 * patches + 60 * grain).byte().permute(0, 2, 3, 1).contiguous()


def numbers(first, strengths, second="identity", cutout=(0, 0, 0)):
    first, second = ((NAMES.index(name) + 0.5) / len(NAMES) for name in (first, second))
    return np.array([[first, strength, second, strength, *cutout] for strength in strengths])


def factor(strength):
    return 0.05 + 0.9 * strength


def share(strength):
    return 0.6 * strength - 0.3


def moved(image, translate=(0, 0), shear=(0, 0)):
    angles = [math.degrees(math.atan(slope)) for slope in shear]
    return tv.affine(image, 0.0, [-round(shift) for shift in translate], 1.0, angles, fill=128, center=[0, 0])


# Each with the largest difference in levels, and the share of pixels that may come from a neighbour instead.
TORCHVISION = {
    "identity": (lambda image, s: image, 0, 0),
    "autocontrast": (lambda image, s: tv.autocontrast(image), 1, 0),
    "equalize": (lambda image, s: tv.equalize(image), 0, 0),
    "solarize": (lambda image, s: tv.solarize(image, int(256 * s)), 0, 0),
    "posterize": (lambda image, s: tv.posterize(image, 4 + int(5 * s)), 0, 0),
    "colour": (lambda image, s: tv.adjust_saturation(image, factor(s)), 2, 0),
    "contrast": (lambda image, s: tv.adjust_contrast(image, factor(s)), 2, 0),
    "brightness": (lambda image, s: tv.adjust_brightness(image, factor(s)), 1, 0),
    "sharpness": (lambda image, s: tv.adjust_sharpness(image, factor(s)), 2, 0),
    "rotate": (lambda image, s: tv.rotate(image, 60 * s - 30, fill=128), 0, 0.005),
    "shear_x": (lambda image, s: moved(image, shear=(share(s), 0)), 0, 0.005),
    "shear_y": (lambda image, s: moved(image, shear=(0, share(s))), 0, 0.005),
    "translate_x": (lambda image, s: moved(image, translate=(share(s) * image.shape[1], 0)), 0, 0),
    "translate_y": (lambda image, s: moved(image, translate=(0, share(s) * image.shape[1])), 0, 0),
}


@pytest.mark.parametrize("name", NAMES)
def test_each_operation_gives_torchvisions_result(name):
    reference, levels, strays = TORCHVISION[name]
    for side, channels in [(32, 3), (28, 1), (9, 3), (8, 1), (224, 3)]:
        strengths = STRENGTHS[::6] if side > 100 else STRENGTHS
        images = pictures(len(strengths), side, channels)
        expected = [reference(image.permute(2, 0, 1), s) for image, s in zip(images, strengths, strict=True)]
        difference = rand_augment(images, numbers(name, strengths)).int() - torch.stack(expected).permute(0, 2, 3, 1)
        assert (difference.abs() > levels).float().mean() <= strays, (side, channels)


@pytest.mark.parametrize("name", ["autocontrast", "equalize", "colour", "contrast", "sharpness"])
def test_a_plain_grey_image_stays_as_it_is(name):
    images = torch.arange(256, dtype=torch.uint8)[:, None, None, None].expand(-1, 17, 17, 3)
    assert torch.equal(rand_augment(images, numbers(name, [0] * 256)), images)


@pytest.mark.parametrize("name", ["colour", "contrast", "brightness", "sharpness"])
def test_black_beside_white_does_not_overflow(name):
    images = (pictures(len(STRENGTHS), 16, 3) % 2) * 255
    reference, levels, _ = TORCHVISION[name]
    for image, result, s in zip(images, rand_augment(images, numbers(name, STRENGTHS)), STRENGTHS, strict=True):
        assert (result.int() - reference(image.permute(2, 0, 1), s).permute(1, 2, 0)).abs().max() <= levels


def test_equalize_gives_pillows_result_too():
    image = pictures(1, 40, 3)
    expected = tv.equalize(Image.fromarray(image[0].numpy()))
    assert np.array_equal(rand_augment(image, numbers("equalize", [0]))[0], expected)


def test_the_second_operation_follows_the_first():
    images = pictures(len(STRENGTHS), 16, 3)
    first = rand_augment(images, numbers("rotate", STRENGTHS))
    expected = rand_augment(first, numbers("brightness", STRENGTHS))
    assert torch.equal(rand_augment(images, numbers("rotate", STRENGTHS, "brightness")), expected)


@pytest.mark.parametrize(
    ("cutout", "rows", "columns"),
    [((0.999, 0.5, 0.25), (8, 24), (0, 16)), ((0.3, 0, 0.999), (0, 3), (29, 32)), ((0.05, 0.5, 0.5), (0, 0), (0, 0))],
)
def test_the_cutout_is_a_grey_square_of_up_to_half_the_side(cutout, rows, columns):
    image = pictures(1, 32, 3)
    expected = image.clone()
    expected[:, slice(*rows), slice(*columns)] = 128
    assert torch.equal(rand_augment(image, numbers("identity", [0], cutout=cutout)), expected)


@given(st.integers(1, 20), st.integers(8, 40), st.sampled_from([1, 3]), st.integers(0, 1000))
def test_a_row_depends_only_on_its_own_pixels_and_numbers(count, side, channels, seed):
    images, uniform = pictures(count, side, channels, seed), np.random.default_rng(seed).random((count, DRAWS))
    before, state = images.clone(), torch.get_rng_state()
    result = rand_augment(images, uniform)
    assert torch.equal(result, torch.cat([rand_augment(images[[row]], uniform[[row]]) for row in range(count)]))
    assert torch.equal(images, before) and torch.equal(torch.get_rng_state(), state)
    assert result.is_contiguous() and result.dtype == torch.uint8


def test_neither_layout_nor_autocast_nor_the_size_of_a_part_changes_the_result(monkeypatch):
    images, uniform = pictures(90, 16, 3), np.random.default_rng(0).random((90, DRAWS))
    expected = rand_augment(images, uniform)
    monkeypatch.setattr(randaugment, "CPU_BYTES", 2 * images[0].numel())
    with torch.autocast("cpu"):
        assert torch.equal(rand_augment(images.permute(0, 3, 1, 2).contiguous().permute(0, 2, 3, 1), uniform), expected)


@pytest.mark.parametrize("channels", [1, 3])
def test_on_a_card_it_reads_nothing_back(channels):
    images, uniform = pictures(90, 16, channels), np.random.default_rng(0).random((90, DRAWS))
    assert len(set((uniform[:, 0] * len(NAMES)).astype(int))) == len(NAMES) == 14
    with simulated_cuda() as card, card.no_host_reads():
        result = rand_augment(images.cuda(), uniform)
        assert result.is_cuda
    assert torch.equal(result, rand_augment(images, uniform))


@pytest.mark.parametrize(
    ("images", "uniform", "cause"),
    [
        (torch.zeros(2, 8, 8, 3), np.zeros((2, DRAWS)), "got torch.float32"),
        (torch.zeros(2, 3, 8, 8).byte(), np.zeros((2, DRAWS)), r"shape \(2, 3, 8, 8\)"),
        (torch.zeros(2, 7, 7, 3).byte(), np.zeros((2, DRAWS)), "8 or more"),
        (torch.zeros(2, 8, 8, 3).byte(), np.zeros((3, DRAWS)), r"got \(3, 7\)"),
        (torch.zeros(2, 8, 8, 3).byte(), np.ones((2, DRAWS)), "below 1"),
    ],
)
def test_bad_input_is_named(images, uniform, cause):
    with pytest.raises(ValueError, match=cause):
        rand_augment(images, uniform)
