import numpy as np
import pytest

from noisylab.audit.scores.images import Damage
from noisylab.audit.scores.measures import BasicMeasures
from noisylab.audit.scores.off_topic import OffTopic, score_off_topic
from noisylab.audit.scores.prevalence import class_medians
from noisylab.audit.scores.problems import beyond_the_class, name_problems
from noisylab.features.embedding import unit

WIDTH = 400


def cluster(rng, count, similarity, centre=None):
    """Vectors that have about this similarity to each other."""
    centre = unit(rng.normal(size=WIDTH)) if centre is None else centre
    return unit(similarity**0.5 * centre + (1 - similarity) ** 0.5 * unit(rng.normal(size=(count, WIDTH))))


def off_topic(parts, given, looks_like=None):
    """The rows that are flagged, and those that are certain."""
    vectors, given = np.vstack(parts).astype(np.float32), np.array(given)
    looks_like = given if looks_like is None else np.array(looks_like)
    topic = score_off_topic(vectors.__getitem__, given, looks_like)
    sound = Damage(np.zeros(len(given)), np.full(len(given), "dark", object))
    found = name_problems(sound, topic, given, np.zeros(len(given), bool))
    return np.flatnonzero(found.name == "off topic").tolist(), np.flatnonzero(found.certain).tolist()


@pytest.mark.parametrize("seed", range(3))
def test_a_varied_class_is_on_topic_even_under_a_wrong_label_and_unrelated_images_are_not(seed):
    rng = np.random.default_rng(seed)
    parts = [cluster(rng, 150, 0.8), cluster(rng, 150, 0.8), cluster(rng, 40, 0.35), cluster(rng, 6, 0.3)]
    true = [0] * 150 + [1] * 150 + [2] * 40 + [0, 1] * 3
    given = [*true[:339], 0, *true[340:]]
    assert off_topic(parts, given, true) == (list(range(340, 346)),) * 2


def test_a_rare_defect_among_images_that_all_look_alike_is_on_topic():
    rng = np.random.default_rng(0)
    centre = unit(rng.normal(size=WIDTH))
    parts = [cluster(rng, 200, 0.9, centre), cluster(rng, 4, 0.5, centre), cluster(rng, 1, 0)]
    assert off_topic(parts, [0, 1] * 102 + [0]) == ([204], [204])


def test_a_variant_within_one_class_is_never_certain_to_be_off_topic():
    rng = np.random.default_rng(0)
    centres = unit(rng.normal(size=(3, WIDTH)))
    parts = [cluster(rng, 100, 0.7, centre) for centre in centres]
    related = cluster(rng, 6, 0.7, unit(0.55 * centres[0] + 0.83 * unit(rng.normal(size=WIDTH))))
    given = [*np.repeat([0, 1, 2], 100), *[0] * 6]
    assert off_topic([*parts, related], given) == ([], [])
    assert off_topic([*parts, cluster(rng, 6, 0.7)], given) == (list(range(300, 306)), [])


def test_like_off_topic_images_do_not_vouch_for_each_other_among_small_classes():
    rng = np.random.default_rng(0)
    parts = [*(cluster(rng, 8, 0.6) for _ in range(40)), cluster(rng, 10, 0.9), cluster(rng, 1, 0), cluster(rng, 2, 0)]
    given = [*np.repeat(range(40), 8), *range(10), 40, 41, 41]
    assert off_topic(parts, given) == (list(range(320, 330)),) * 2


def test_many_off_topic_images_are_flagged_but_left_to_a_person():
    rng = np.random.default_rng(0)
    parts = [cluster(rng, 100, 0.7), cluster(rng, 100, 0.7), cluster(rng, 40, 0)]
    assert off_topic(parts, [0] * 100 + [1] * 100 + [0, 1] * 20) == (list(range(200, 240)), [])


def test_with_features_that_are_all_positive_outliers_are_flagged_but_not_certain():
    rng = np.random.default_rng(0)
    parts = [unit(0.1 + part) for part in (cluster(rng, 100, 0.8), cluster(rng, 100, 0.8), cluster(rng, 2, 0))]
    assert off_topic(parts, [0] * 100 + [1] * 100 + [0, 1]) == ([200, 201], [])


def damage_in(*runs):
    """Each run is (count, class, probability, name), and may add a brightest level. Gives (flagged, certain)."""
    rows = [(*run[1:], 200)[:4] for run in runs for _ in range(run[0])]
    classes, chance, name, brightest = map(np.array, zip(*rows, strict=True))
    measures = np.full((len(rows), len(BasicMeasures._fields)), 100.0)
    measures[:, BasicMeasures._fields.index("brightest")] = brightest
    damage, look = beyond_the_class(Damage(chance, name.astype(object)), measures, classes)
    found = name_problems(damage, OffTopic(np.zeros(len(rows)), np.zeros(len(rows), bool)), classes, look)
    return [(bool(found.name[row]), bool(found.certain[row])) for row in np.cumsum([run[0] for run in runs]) - 1]


SOUND, DOUBTED, CERTAIN = (False, False), (True, False), (True, True)


def test_what_most_of_a_class_shares_is_no_damage_there_but_still_is_elsewhere():
    night = (25, 0, 1.0, "dark", 20), (10, 0, 1.0, "low contrast", 20), (1, 0, 1.0, "grainy", 20)
    day = (200, 1, 0.0, "hazy"), (2, 1, 1.0, "dark", 20)
    assert damage_in(*night, *day) == [SOUND, SOUND, DOUBTED, SOUND, CERTAIN]


def test_a_dim_class_keeps_the_images_that_are_only_a_little_darker():
    runs = (60, 0, 0.1, "dark", 30), (1, 0, 0.95, "dark", 16), (1, 0, 1.0, "dark", 3)
    assert damage_in(*runs) == [SOUND, SOUND, CERTAIN]


@pytest.mark.parametrize(
    ("runs", "expected"),
    [
        ([(4, 0, 1.0, "blurred")], CERTAIN),
        ([(4, 0, 1.0, "hazy")], DOUBTED),
        ([(4, 0, 0.8, "blurred")], DOUBTED),
        ([(40, 0, 1.0, "blurred")], DOUBTED),
        ([(14, 1, 0.0, "hazy"), (6, 1, 1.0, "blurred")], DOUBTED),
        ([(7, 1, 0.0, "hazy"), (1, 1, 1.0, "blurred")], CERTAIN),
        ([(1, 1, 1.0, "blurred")], DOUBTED),
        ([(8, 0, 0.7, "overexposed"), (3, 0, 0.98, "overexposed")], DOUBTED),
        ([(8, 0, 0.7, "overexposed"), (3, 0, 0.98, "grainy")], CERTAIN),
        ([(3, 0, 0.92, "grainy")], DOUBTED),
        ([(400, 0, 0.0, "hazy"), (3, 0, 0.92, "grainy")], CERTAIN),
    ],
)
def test_damage_is_certain_only_if_it_is_rare_and_stands_apart(runs, expected):
    assert damage_in((200, 0, 0.0, "hazy"), *runs)[-1] == expected


def test_class_medians_match_numpy():
    rng = np.random.default_rng(0)
    classes = rng.permutation(np.repeat([0, 2, 3, 7], [5, 31, 2, 3]))
    values = rng.normal(size=len(classes))
    expected = [np.inf if one == 3 else np.median(values[classes == one]) for one in classes]
    assert class_medians(values, classes).tolist() == expected
