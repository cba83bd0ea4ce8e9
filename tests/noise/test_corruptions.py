import colorsys
import io
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.random import RandomState, default_rng
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy import ndimage

from noisylab.errors import NoisylabError
from noisylab.noise import corruptions
from noisylab.noise.corruptions import SIZES, choose_corruptions, constants_for, corrupt
from noisylab.noise.effects import plasma
from noisylab.noise.names import CORRUPTIONS


def images(count=1, height=32, width=32, channels=3):
    return RandomState(1).randint(0, 256, (count, height, width, channels)).astype(np.uint8)


def apply(batch, name, severity=5, constants=32, seed=0, samples=None):
    samples = np.arange(len(batch)) if samples is None else samples
    return corrupt(batch, name, severity, constants=constants, seed=seed, samples=samples)


def assert_truncates(result, exact):
    assert_array_equal(result, np.clip(exact + 1e-9, 0, 255).astype(np.uint8))


@pytest.mark.parametrize(
    ("side", "severity", "name", "total", "corner"),
    [
        (32, 1, "gaussian_blur", 391830, (38, 231, 138)),
        (32, 1, "fog", 387466, (30, 195, 116)),
        (32, 1, "contrast", 391671, (59, 207, 137)),
        (32, 5, "gaussian_blur", 391975, (56, 206, 125)),
        (32, 5, "fog", 399354, (20, 99, 61)),
        (32, 5, "contrast", 391825, (114, 143, 130)),
        (64, 5, "gaussian_blur", 1568971, (79, 193, 134)),
        (64, 5, "fog", 1601459, (18, 84, 52)),
        (64, 5, "contrast", 1568791, (123, 132, 129)),
        (224, 3, "gaussian_blur", 19148300, (98, 170, 118)),
        (224, 3, "fog", 19342978, (21, 78, 51)),
        (224, 3, "contrast", 19147876, (109, 149, 130)),
    ],
)
def test_outputs_of_the_original_code(monkeypatch, side, severity, name, total, corner):
    monkeypatch.setattr(corruptions, "image_generator", lambda seed, sample: RandomState(0))
    result = apply(images(1, side, side), name, severity, side)
    assert (int(result.sum()), tuple(result[0, 0, 0].tolist())) == (total, corner)


def test_plasma_of_the_original_code():
    expected = [[0, 0.670613, 1, 0.665746], [0.359257, 0.454440, 0.545653, 0.398221]]
    assert_allclose(plasma(4, 3, [RandomState(0)])[0, :2], expected, atol=1e-6)


@pytest.mark.parametrize("name", CORRUPTIONS)
@pytest.mark.parametrize("shape", [(28, 28, 1), (33, 47, 3), (300, 200, 3), (1, 1, 3), (2, 70, 1)])
def test_any_shape_at_every_severity(name, shape):
    batch = images(1, *shape)
    batch.flags.writeable = False
    for constants in SIZES if shape[0] < 100 else [224]:
        for severity in range(1, 6):
            result = apply(batch, name, severity, constants)
            assert (result.dtype, result.shape) == (np.uint8, batch.shape)
    assert apply(batch[:0], name).shape == (0, *shape)


@pytest.mark.parametrize("name", CORRUPTIONS)
@pytest.mark.parametrize("constants", SIZES)
def test_severity_five_changes_more_than_severity_one(name, constants):
    batch = ndimage.gaussian_filter(images(8), (0, 0.7, 0.7, 0))
    mild, harsh = ((apply(batch, name, severity, constants) - batch.astype(int)).std() for severity in (1, 5))
    assert mild > 0
    assert mild < harsh or name == "elastic_transform"  # Its severities trade a large affine map for a finer warp.


@pytest.mark.parametrize("name", CORRUPTIONS)
def test_order_and_batch_size_change_no_byte(name):
    batch, samples = images(100), np.arange(100) * 7
    whole = apply(batch, name, samples=samples)
    for part in np.split(default_rng(0).permutation(100), [1, 4, 51]):
        assert_array_equal(apply(batch[part], name, samples=samples[part]), whole[part])


@pytest.mark.parametrize(
    "name", ["fog", "gaussian_noise", "shot_noise", "impulse_noise", "glass_blur", "snow", "frost", "elastic_transform"]
)
def test_each_seed_and_sample_has_its_own_draw(name):
    twins = images().repeat(2, axis=0)
    assert len({image.tobytes() for seed in (0, 1) for image in apply(twins, name, seed=seed)}) == 4


@pytest.mark.parametrize("shape", [(150, 70, 3), (5, 9, 1)])
def test_blur_repeats_the_edge_and_keeps_channels_apart(shape):
    batch = images(2, *shape)
    exact = ndimage.gaussian_filter(batch.astype(float), (0, 6, 6, 0), mode="nearest")
    assert_truncates(apply(batch, "gaussian_blur", constants=224), exact)


@pytest.mark.parametrize(
    "name",
    [
        "gaussian_blur",
        "contrast",
        "defocus_blur",
        "pixelate",
        "glass_blur",
        "motion_blur",
        "zoom_blur",
        "elastic_transform",
    ],
)
def test_a_flat_image_loses_no_grey_level(name):
    flat = np.broadcast_to(np.arange(256, dtype=np.uint8)[:, None, None, None], (256, 8, 8, 3))
    assert_array_equal(apply(flat, name), flat)


def test_black_stays_black_in_fog_and_turns_grey_when_brightened():
    black = np.zeros((1, 8, 8, 3), np.uint8)
    assert not apply(black, "fog").any()
    assert (apply(black, "brightness") == int(0.3 * 255)).all()


@pytest.mark.parametrize(
    ("constants", "severity", "radius", "sigma"), [(32, 1, 0.3, 0.4), (224, 4, 8, 0.5), (224, 5, 10, 0.5)]
)
def test_defocus_is_a_smoothed_disc_with_mirrored_borders(constants, severity, radius, sigma):
    half = max(8, int(radius))
    disc = np.hypot(*np.mgrid[-half : half + 1, -half : half + 1]) <= radius
    kernel = ndimage.gaussian_filter(disc / disc.sum(), sigma, mode="mirror", radius=2 if radius > 8 else 1)
    batch = images(1, 33, 47)
    exact = ndimage.correlate(batch.astype(float), kernel[None, :, :, None], mode="mirror")
    assert_truncates(apply(batch, "defocus_blur", severity, constants), exact)


def test_brightness_raises_the_hsv_value():
    batch = images(1, 8, 8)
    hsv = [colorsys.rgb_to_hsv(*pixel / 255) for pixel in batch.reshape(-1, 3)]
    exact = 255 * np.array([colorsys.hsv_to_rgb(h, s, min(v + 0.3, 1)) for h, s, v in hsv])
    assert_truncates(apply(batch, "brightness"), exact.reshape(batch.shape))


def test_the_random_noises_have_their_strengths():
    grey = np.full((20, 32, 32, 3), 102, np.uint8)
    assert apply(grey, "gaussian_noise").std() == pytest.approx(0.1 * 255, rel=0.02)
    assert apply(grey, "shot_noise").std() == pytest.approx(np.sqrt(0.4 / 50) * 255, rel=0.02)
    impulses = apply(grey, "impulse_noise")
    assert [(impulses == level).mean() for level in (0, 102, 255)] == pytest.approx([0.035, 0.93, 0.035], abs=0.003)
    assert (impulses != 102).all(axis=3).mean() < 0.002


@pytest.mark.parametrize(
    ("side", "coarse"), [(32, (30, 28, 27, 24, 20)), (64, (57, 51, 44, 38, 32)), (224, (134, 112, 89, 67, 56))]
)
def test_pixelate_leaves_so_many_distinct_rows(side, coarse):
    results = [apply(images(1, side, side), "pixelate", severity, side)[0] for severity in range(1, 6)]
    assert tuple(len(np.unique(result, axis=0)) for result in results) == coarse


def test_jpeg_is_pillows_at_the_stated_quality():
    file = io.BytesIO()
    Image.fromarray(images()[0]).save(file, "JPEG", quality=40)
    assert_array_equal(apply(images(), "jpeg_compression")[0], Image.open(file))


def test_work_is_done_in_chunks():
    batch = images(2000)
    tracemalloc.start()
    apply(batch, "fog")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * batch.nbytes  # The batch as float64 would take eight times its size.


def test_the_nearest_constants():
    assert [constants_for(side) for side in (1, 28, 48, 49, 144, 145, 2048)] == [32, 32, 32, 64, 64, 224, 224]


@given(st.integers(0, 500), st.floats(0, 1), st.integers(1, 10), st.integers(0, 99))
def test_exactly_the_asked_share_is_chosen(count, rate, kinds, seed):
    choices = choose_corruptions(count, rate, CORRUPTIONS[:kinds], default_rng(seed))
    assert len(choices) == count
    assert (choices >= 0).sum() == round(rate * count)
    assert set(choices) <= set(range(-1, kinds))


def test_corruptions_are_chosen_evenly():
    choices = choose_corruptions(30_000, 0.3, CORRUPTIONS[:3], default_rng(0))
    assert_allclose(np.bincount(choices[:15_000] + 1), [10_500, 1500, 1500, 1500], rtol=0.08)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: apply(images(), "gausian_blur"), "Did you mean 'gaussian_blur'"),
        (lambda: apply(images(), "fog", 0), "severity"),
        (lambda: apply(images(), "fog", constants=28), "32, 64 and 224"),
        (lambda: apply(images() / 255, "fog"), "uint8"),
        (lambda: apply(images(channels=4), "fog"), "1 or 3"),
        (lambda: apply(images(2), "fog", samples=np.arange(3)), "each of the 2 images"),
        (lambda: apply(images(), "fog", seed=-1), "seed"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(NoisylabError, match=message):
        call()
