import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.random import default_rng
from numpy.testing import assert_allclose, assert_array_equal

from noisylab.errors import NoisylabError
from noisylab.noise import labels as module
from noisylab.noise.labels import KINDS, add_label_noise, dominance_warning, matrix_error, realised_matrix

TRUE = np.arange(10_000) % 10
IMAGES = default_rng(0).integers(0, 256, (10_000, 3, 3, 1), dtype=np.uint8)
CIFAR10_MAP = {9: 1, 2: 0, 4: 7, 3: 5, 5: 3}
EXACT = ["symmetric", "randmat", "pair"]


def noisy(kind, rate, seed=0, **options):
    options = {"class_map": CIFAR10_MAP, "images": IMAGES} | options
    return add_label_noise(kind, rate, TRUE, 10, default_rng(seed), **options)


@pytest.mark.parametrize("kind", EXACT)
def test_half_of_ten_thousand_is_five_thousand(kind):
    assert (noisy(kind, 0.5).labels != TRUE).sum() == 5000


@given(st.sampled_from(EXACT), st.floats(0, 1), st.integers(0, 300), st.integers(2, 30), st.integers(0, 99))
def test_the_count_is_exact_and_the_input_is_kept(kind, rate, count, classes, seed):
    true = default_rng(seed).integers(classes, size=count)
    before = true.copy()
    labels, matrix = add_label_noise(kind, rate, true, classes, default_rng(seed))
    assert (labels != true).sum() == round(rate * count)
    assert set(labels) <= set(range(classes))
    assert_array_equal(true, before)
    assert_allclose(matrix.sum(axis=1), 1)
    assert_allclose(np.diag(matrix), 1 - rate)


@pytest.mark.parametrize("kind", KINDS)
def test_rates_and_seeds_each_give_their_own_labels(kind):
    assert len({noisy(kind, rate, seed).labels.tobytes() for rate in (0.45, 0.5) for seed in (0, 1)}) == 4
    for first, again in zip(noisy(kind, 0.45), noisy(kind, 0.45), strict=True):
        assert_array_equal(first, again)


@pytest.mark.parametrize("kind", KINDS)
def test_labels_follow_the_matrix(kind):
    labels, matrix = noisy(kind, 0.4)
    assert_allclose(matrix.sum(axis=1), 1)
    assert_allclose(realised_matrix(TRUE, labels, 10), matrix, atol=0.05)


@pytest.mark.parametrize("kind", KINDS)
def test_rate_zero_changes_nothing(kind):
    labels, matrix = noisy(kind, 0)
    assert_array_equal(labels, TRUE)
    assert_array_equal(matrix, np.eye(10))


def test_pair_noise_goes_to_the_next_class():
    labels, matrix = noisy("pair", 0.4)
    assert set((labels - TRUE) % 10) == {0, 1}
    assert (matrix[0, 1], matrix[1, 0], matrix[9, 0]) == (0.4, 0, 0.4)


def test_the_random_matrix_is_dense_uneven_and_seeded():
    matrix = noisy("randmat", 0.6).matrix
    wrong = matrix[~np.eye(10, dtype=bool)].reshape(10, 9)
    ratios = wrong.max(axis=1) / wrong.min(axis=1)
    assert ratios.min() > 1.2
    assert ratios.max() <= 10
    assert not np.allclose(matrix, noisy("randmat", 0.6, seed=1).matrix)


def test_a_class_map_moves_only_its_classes():
    labels, matrix = noisy("classmap", 0.4)
    flipped = labels != TRUE
    assert flipped.sum() == 2000
    assert set(zip(TRUE[flipped], labels[flipped], strict=True)) == set(CIFAR10_MAP.items())
    assert (matrix[9, 1], matrix[1, 9], matrix[1, 1]) == (0.4, 0, 1)


@pytest.mark.parametrize(("rate", "mean"), [(0.1, 0.129), (0.2, 0.206), (0.4, 0.4)])
def test_truncation_lifts_a_low_instance_rate(rate, mean):
    labels, matrix = noisy("instance", rate)
    assert 1 - np.diag(matrix).mean() == pytest.approx(mean, abs=0.003)
    assert (labels != TRUE).mean() == pytest.approx(mean, abs=0.015)


def test_instance_noise_sends_like_images_to_one_wrong_class():
    look = np.arange(len(TRUE)) // 10 % 4
    prototypes = np.eye(4, dtype=np.uint8).reshape(4, 2, 2, 1).repeat(50, axis=1) * 255
    labels = noisy("instance", 0.4, images=prototypes[look]).labels
    counts = np.zeros((10, 4, 10))
    np.add.at(counts, (TRUE, look, labels), labels != TRUE)
    # Two wrong classes can all but tie, so not every flip goes to the favourite. Chance would give about 0.17.
    assert counts.max(axis=2).sum() / counts.sum() > 0.95
    assert all(len(set(favourites)) > 1 for favourites in counts.argmax(axis=2))


def test_instance_noise_does_not_depend_on_the_chunk_size(monkeypatch):
    whole = noisy("instance", 0.4)
    monkeypatch.setattr(module, "_CHUNK_VALUES", 700)
    assert_array_equal(noisy("instance", 0.4).labels, whole.labels)


@pytest.mark.parametrize("kind", KINDS)
def test_only_eligible_samples_flip_and_no_fewer(kind):
    eligible = default_rng(1).random(len(TRUE)) > 0.3
    flipped = noisy(kind, 0.4, eligible=eligible).labels != TRUE
    assert not flipped[~eligible].any()
    assert flipped.sum() == (noisy(kind, 0.4).labels != TRUE).sum()
    with pytest.raises(NoisylabError, match="are eligible"):
        noisy(kind, 0.9, eligible=eligible)


@pytest.mark.parametrize("kind", KINDS)
def test_a_class_may_have_no_samples(kind):
    labels, matrix = add_label_noise(kind, 0.4, TRUE, 11, default_rng(0), class_map=CIFAR10_MAP, images=IMAGES)
    assert_allclose(matrix.sum(axis=1), 1)
    assert_array_equal(realised_matrix(TRUE, labels, 11)[10], np.eye(11)[10])


def test_realised_matrix_has_true_classes_as_rows():
    matrix = realised_matrix(np.array([0, 0, 0, 0, 199], np.uint8), np.array([0, 0, 0, 1, 199], np.uint8), 200)
    assert (matrix[0, 0], matrix[0, 1], matrix[1, 0], matrix[199, 199]) == (0.75, 0.25, 0, 1)


@pytest.mark.parametrize(
    ("classes", "start", "errors"),
    [(10, -2, [0.6351, 0.2351, 0.1649, 0.9201, 0.9201]), (100, -4.5, [0.6420, 0.2420, 0.1580, 1.0315, 1.0315])],
)
def test_error_of_an_untrained_matrix(classes, start, errors):
    untrained = np.where(np.eye(classes), 1, 1 / (1 + np.exp(-start)))
    untrained /= untrained.sum(axis=1, keepdims=True)
    noises = [("symmetric", 0.2), ("symmetric", 0.4), ("symmetric", 0.6), ("pair", 0.2), ("pair", 0.45)]
    true = [add_label_noise(kind, rate, TRUE, classes, default_rng(0)).matrix for kind, rate in noises]
    assert [matrix_error(untrained, matrix) for matrix in true] == pytest.approx(errors, abs=1e-4)


def test_a_warning_when_the_true_class_no_longer_dominates():
    assert "no longer dominates in 10 of 10 classes" in dominance_warning(noisy("symmetric", 0.94).matrix)
    assert "in 5 of 10 classes" in dominance_warning(noisy("classmap", 0.5).matrix)
    assert dominance_warning(noisy("symmetric", 0.9).matrix)
    assert dominance_warning(noisy("pair", 0.45).matrix) is None
    assert dominance_warning(add_label_noise("symmetric", 0.94, TRUE, 100, default_rng(0)).matrix) is None


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: noisy("piar", 0.4), "Did you mean 'pair'"),
        (lambda: noisy("pair", 1.5), "between 0 and 1"),
        (lambda: noisy("pair", float("nan")), "between 0 and 1"),
        (lambda: noisy("classmap", 0.4, class_map={}), "needs a map"),
        (lambda: noisy("classmap", 0.4, class_map={1: 10}), "sends 1 to 10"),
        (lambda: noisy("instance", 0.4, images=None), "needs 10000 uint8 images"),
        (lambda: noisy("instance", 0.4, images=IMAGES / 255), "uint8"),
        (lambda: noisy("pair", 0.4, eligible=np.arange(10_000)), "boolean mask"),
        (lambda: add_label_noise("pair", 0.4, TRUE, 9, default_rng(0)), "label 9 is outside"),
        (lambda: add_label_noise("pair", 0.4, TRUE * 0, 1, default_rng(0)), "at least 2 classes"),
        (lambda: realised_matrix(TRUE, TRUE[:5], 10), "10000 true labels but 5"),
        (lambda: matrix_error(np.ones(3), np.eye(3)), "shape"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(NoisylabError, match=message):
        call()
