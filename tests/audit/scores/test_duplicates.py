"""The search, with a stand-in for the comparison of files."""

import numpy as np
import pytest

from noisylab.audit.scores.duplicates import assign_originals, find_matches, miniature
from noisylab.audit.scores.scenes import group_scenes
from noisylab.features.embedding import unit


def random_vectors(count):
    return unit(np.random.default_rng(0).normal(size=(count, 8))).astype(np.float32)


@pytest.mark.parametrize("same", [True, False])
def test_the_comparisons_grow_as_the_images_do_where_all_look_alike(same, kit):
    count, asked = 300, []
    small = np.broadcast_to(miniature(np.asarray(kit.draw("red", 0))), (count, 32, 32, 3))

    def verify(pairs):
        asked.append(len(pairs))
        return np.full(len(pairs), same)

    matches = find_matches(random_vectors(count), small.__getitem__, verify, True)
    originals = assign_originals(matches.families, np.arange(count), verify)
    assert originals.tolist() == ([0] * count if same else list(range(count)))
    assert sum(asked) < (2 if same else 1) * count and len(matches.pairs) < 7 * count


def test_a_crop_and_a_turn_are_proposed_where_the_features_say_nothing(kit):
    images = [kit.draw("red", seed, 96) for seed in range(60)]
    images += [images[3].crop((15, 4, 92, 81)), images[7].rotate(90)]
    small = np.stack([miniature(np.asarray(image)) for image in images])
    matches = find_matches(random_vectors(62), small.__getitem__, lambda pairs: np.ones(len(pairs), bool), True)
    assert sorted(matches.pairs[matches.fits["detail"] > 0.9].tolist()) == [[3, 60], [7, 61]]


def test_a_chain_of_near_matches_makes_no_duplicates():
    """Each frame passes for its neighbours, and for no other."""
    originals = assign_originals(
        np.zeros(6, int), np.array([1, 0, 2, 3, 4, 5]), lambda pairs: np.ptp(pairs, axis=1) == 1
    )
    assert originals.tolist() == [1, 1, 1, 3, 3, 5]


def test_a_scene_joins_a_chain_and_takes_duplicates_along():
    groups = np.array([0, 0, *range(1, 10)])
    scenes = group_scenes(groups, np.zeros(11, int), np.array([[0, 1], [2, 1], [0, 0], [5, 6]]), np.ones(4))
    assert scenes.tolist() == [0, 0, 0, 0, 1, 2, 3, 3, 4, 5, 6]


@pytest.mark.parametrize("seed", range(20))
def test_no_scene_swallows_a_class_or_divides_duplicates(seed):
    rng = np.random.default_rng(seed)
    groups = np.unique(rng.integers(100, size=150), return_inverse=True)[1]
    labels, pairs = rng.choice(3, 150, p=[0.8, 0.17, 0.03]), rng.choice(groups, (rng.integers(200), 2))
    scenes = group_scenes(groups, labels, pairs, rng.random(len(pairs)))
    assert len(set(zip(groups, scenes, strict=True))) == len(set(groups))
    for label, scene in set(zip(labels, scenes, strict=True)):
        pictures = len(set(groups[(labels == label) & (scenes == scene)]))
        assert pictures <= max(1, len(set(groups[labels == label])) / 2)


def test_a_scene_that_would_swallow_a_class_keeps_its_strongest_links():
    chain, strengths = np.stack([np.arange(39), np.arange(1, 40)], 1), np.random.default_rng(0).random(39)
    strengths[20] = 2
    scenes = group_scenes(np.arange(40), np.zeros(40, int), chain, strengths)
    assert scenes[20] == scenes[21] and np.bincount(scenes).max() <= 4
