import numpy as np
import pytest
from planting import DAMAGE

from noisylab.audit.scores.damage import measure_damaged
from noisylab.audit.scores.images import score_damage
from noisylab.audit.scores.measures import facts_of, measure
from noisylab.noise.corruptions import corrupt


def problems(images):
    damaged = np.stack([measure_damaged(image, seed) for seed, image in enumerate(images)])
    result = score_damage(np.stack([measure(image) for image in images]), np.arange(len(images)), damaged)
    return np.where(result.chance > 0.5, result.name, "").tolist()


def test_measures_of_known_images():
    ramp = np.tile(np.arange(0, 64, 2, dtype=np.uint8)[None, :, None], (20, 1, 3))
    of = facts_of(measure(ramp))
    assert [of[name] for name in ("span", "largest_step", "clipped", "grain")] == [62, 2, 0, 0]
    assert of["abruptness"] == pytest.approx(1 / 8, abs=0.01)
    noise = np.random.default_rng(0).normal(128, 10, (200, 200, 1)).repeat(3, 2).round().astype(np.uint8)
    assert facts_of(measure(noise))["grain"] == pytest.approx(10, rel=0.25)


def test_damage_is_found_where_a_third_of_the_folder_has_it(kit):
    images = np.stack([kit.draw(("red", "blue")[number % 2], number, 32) for number in range(150)])
    expected, names = np.full(150, "", object), {"gaussian_blur": "blurred", "fog": "hazy", "contrast": "low contrast"}
    for kind, (name, problem) in enumerate(names.items()):
        rows = np.arange(kind, 45, 3)
        images[rows], expected[rows] = corrupt(images[rows], name, 5, constants=32, seed=5, samples=rows), problem
    assert problems(images) == expected.tolist()


def test_each_kind_of_damage_gets_its_name(kit):
    images, rng = [np.asarray(kit.draw(("red", "gold")[n % 2], n, 200)) for n in range(50)], np.random.default_rng(0)
    for number, (_, change) in enumerate(DAMAGE.values()):
        images[number] = change(images[number], rng).round().clip(0, 255).astype(np.uint8)
    assert problems(images) == [name for name, _ in DAMAGE.values()] + [""] * (50 - len(DAMAGE))
