"""The corruptions that move pixels, and the weather, against plain versions of their definitions."""

import math
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.random import default_rng
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from noisylab.noise import distortions, weather
from noisylab.noise.corruptions import corrupt, corrupt_test_images
from noisylab.noise.names import BENCHMARK, CORRUPTIONS


def images(height=20, width=27, count=1):
    return default_rng(1).integers(256, size=(count, height, width, 3), dtype=np.uint8)


def test_the_benchmark_is_all_but_gaussian_blur():
    assert len(BENCHMARK) == 15
    assert set(CORRUPTIONS) - set(BENCHMARK) == {"gaussian_blur"}


@given(st.integers(1, 14), st.integers(1, 14), st.integers(1, 4), st.integers(1, 3))
def test_glass_copies_pixels_one_by_one_from_the_last(height, width, reach, rounds):
    batch = images(height, width, 2)
    result = distortions.glass_blur(batch, 0.05, reach, rounds, [default_rng(0), default_rng(1)])
    rows, columns = (range(reach + 1, length - reach + 1) for length in (height, width))
    for seed, image in enumerate(batch.copy()):
        rng = default_rng(seed)
        for _ in range(rounds):
            steps = rng.integers(-reach, reach, (len(rows), len(columns), 2))
            for y, x in product(reversed(rows), reversed(columns)):
                image[y, x] = image[tuple(steps[y - reach - 1, x - reach - 1] + (y, x))]
        assert_allclose(result[seed], image)


@pytest.mark.parametrize(("degrees", "down", "across"), [(0, 0, 1), (-90, -1, 0), (90, 1, 0)])
def test_motion_blur_is_half_a_gaussian_along_its_angle(degrees, down, across):
    dot = np.zeros((1, 31, 31, 1), np.uint8)
    dot[0, 15, 15] = 255
    weights, expected = np.exp(-(np.arange(13) ** 2) / 8), np.zeros((31, 31))
    expected[15 - down * np.arange(13), 15 - across * np.arange(13)] = np.rint(255 * weights / weights.sum())
    assert_array_equal(distortions.streaked(dot, 6, 2, np.array([degrees]))[0, ..., 0], expected)


@pytest.mark.parametrize("shape", [(32, 32), (21, 46)])
def test_zoom_blur_averages_centred_enlargements(shape):
    (image,) = batch = images(*shape)
    layers = [image]
    for factor in np.arange(1, 1.26, 0.01):
        kept = [math.ceil(length / factor) for length in shape]
        top, left = ((length - part) // 2 for length, part in zip(shape, kept, strict=True))
        middle = image[top : top + kept[0], left : left + kept[1]]
        large = ndimage.zoom(middle, (factor, factor, 1), float, order=1, mode="nearest")
        top, left = ((large.shape[axis] - shape[axis]) // 2 for axis in (0, 1))
        layers.append(large[top : top + shape[0], left : left + shape[1]])
    assert_allclose(distortions.zoom_blur(batch, 1.26, 0.01)[0], np.mean(layers, 0), atol=1e-8)


def test_the_elastic_transform_moves_its_corners_by_the_drawn_shift():
    ramps = np.indices((60, 90), np.uint8).transpose(1, 2, 0)[None]  # Each pixel holds its own position.
    (result,) = distortions.elastic_transform(ramps, 0, 0, 3, [default_rng(0)])
    corners = np.array([[50, 65], [10, 65], [10, 25]])
    moved = corners + default_rng(0).uniform(-3, 3, (3, 2))
    found = [ndimage.map_coordinates(result[..., axis], moved.T, order=1) for axis in (0, 1)]
    assert_allclose(np.transpose(found), corners, atol=1e-6)


def test_the_elastic_warp_has_the_deviation_of_smoothed_uniform_noise():
    ramps = np.indices((200, 200), np.uint8).transpose(1, 2, 0)[None]
    warp = (distortions.elastic_transform(ramps, 6, 2, 0, [default_rng(0)]) - ramps)[0, 10:-10, 10:-10]
    assert warp.std() == pytest.approx(6 / math.sqrt(3) / (2 * math.sqrt(math.pi) * 2), rel=0.05)


def test_snow_whitens_and_adds_flakes_that_fall_and_are_symmetric():
    black = np.zeros((20, 32, 32, 3), np.uint8)
    snowy = corrupt(black, "snow", 2, constants=32, seed=0, samples=np.arange(20)).astype(float)
    assert snowy.min() == int(0.1 * 127.5) < snowy.mean() - 3
    assert_array_equal(snowy, snowy[:, ::-1, ::-1])
    assert np.abs(np.diff(snowy, axis=1)).mean() < 0.8 * np.abs(np.diff(snowy, axis=2)).mean()


def test_drawn_frost_has_the_statistics_of_the_originals_photos():
    """Those were measured on 32 px crops of the five photos, shrunk as for CIFAR-C."""
    panes = np.stack([weather.frosted_pane(32, 32, 0.2, default_rng(seed)) for seed in range(150)])
    grey = panes.mean(axis=3)
    assert_allclose(panes.mean(axis=(0, 1, 2)), (144, 165, 177), atol=10)
    assert grey.std(axis=(1, 2)).mean() == pytest.approx(22, rel=0.1)
    assert np.abs(grey[:, 4:] - grey[:, :-4]).mean() == pytest.approx(22, rel=0.1)


def test_test_images_share_no_draw_with_training_images_or_with_another_severity():
    grey, samples = np.full((1, 32, 32, 3), 128, np.uint8), np.array([0])
    noises = [corrupt(grey, "gaussian_noise", 5, constants=32, seed=seed, samples=samples) for seed in range(6)]
    noises += [corrupt_test_images(grey, "gaussian_noise", level, constants=32, samples=samples) for level in (4, 5)]
    assert np.abs(np.corrcoef(np.reshape(noises, (8, -1))) - np.eye(8)).max() < 0.1
