import tracemalloc

import numpy as np
import pytest
import timm
import torch
from scipy import sparse

from noisylab.audit.scores import ensemble
from noisylab.audit.scores.labels import SUSPECT_BELOW, score_labels
from noisylab.errors import NoisylabError
from noisylab.features.embedding import unit
from noisylab.features.extractor import Extractor


def clusters(sizes, spread=0.12, seed=0):
    rng = np.random.default_rng(seed)
    true = np.repeat(np.arange(len(sizes)), sizes)
    centres = unit(rng.normal(size=(len(sizes), 32)))
    return unit(centres[true] + spread * rng.normal(size=(len(true), 32))).astype(np.float32), true


def score(vectors, labels):
    return score_labels(vectors, np.arange(len(labels)), labels)


@pytest.mark.parametrize(("classes", "rate"), [(2, 0.0), (2, 0.2), (5, 0.5), (60, 0.2)])
def test_flips_and_their_rate_are_found(classes, rate):
    vectors, true = clusters([max(15, 400 // classes)] * classes)
    rng = np.random.default_rng(1)
    wrong = rng.random(len(true)) < rate
    result = score(vectors, np.where(wrong, (true + rng.integers(1, classes, len(true))) % classes, true))
    assert ((result.score < SUSPECT_BELOW) == wrong).mean() > 0.99
    assert (result.alternative == true)[wrong].sum() >= 0.98 * wrong.sum()
    assert 1 - result.score.mean() == pytest.approx(wrong.mean(), abs=0.015)


def test_a_few_wrong_labels_do_not_pass_for_vague_images():
    vectors, true = clusters([300] * 5, spread=0.15)
    wrong, vague = np.arange(1500) % 300 == 0, np.arange(1500) % 20 == 7
    vectors[vague] = unit(0.45 * vectors + 0.55 * np.roll(vectors, 300, 0))[vague]
    flagged = score(vectors, np.where(wrong, (true + 1) % 5, true)).score < SUSPECT_BELOW
    assert flagged[wrong].sum() >= 4 and flagged[~wrong].sum() <= 5


def test_the_matrix_excuses_a_label_that_is_never_given_by_mistake():
    """Halfway between classes 0 and 1, the label 1 is doubtful, since many of class 0 carry it. The label 0 is not."""
    vectors, true = clusters([300, 300, 300])
    given = np.where((true == 0) & (np.arange(900) % 3 == 0), 1, true)
    between = unit(vectors[:40] + vectors[300:340])
    scores = score(np.vstack([vectors, between]), np.concatenate([given, np.arange(40) % 2])).score[900:]
    assert scores[0::2].mean() > scores[1::2].mean() + 0.15


def test_a_rare_class_is_not_noise():
    vectors, true = clusters([400, 400, 6], spread=0.2)
    assert score(vectors, true).score[-6:].min() > SUSPECT_BELOW


@pytest.mark.parametrize(("rare", "flips"), [(8, 0), (20, 3), (50, 20)])
def test_two_very_unequal_classes_are_judged(rare, flips):
    vectors, true = clusters([1000, rare])
    wrong = np.arange(len(true)) < flips
    result = score(vectors, np.where(wrong, 1, true))
    assert result.judged.all() and ((result.score < SUSPECT_BELOW) != wrong).sum() <= 1


def test_an_image_does_not_learn_from_its_own_label(monkeypatch):
    monkeypatch.setattr(ensemble, "_CHUNK", 25)
    monkeypatch.setattr(ensemble, "_KEPT_VALUES", 25 * ensemble.MEMBERS * ensemble.LANDMARKS)
    vectors, true = clusters([30, 30, 30])
    members = ensemble.Ensemble(vectors)

    def likeness(first_labels):
        taught = np.eye(3, dtype=np.float32)[true]
        taught[0] = first_labels
        return np.vstack([values for _, values in members.likeness(sparse.csr_array(taught))])

    without = likeness([0, 0, 0])
    for labels in ([1, 0, 0], [0, 1, 1]):
        np.testing.assert_allclose(likeness(labels)[0], without[0], atol=1e-4)
        assert np.abs(likeness(labels)[1:] - without[1:]).max() > 1e-2


def test_images_that_say_nothing_cast_no_doubt():
    result = score(np.zeros((20, 4), np.float32), np.arange(20) % 2)
    assert (result.score == 1).all() and not result.judged.any() and result.skill == 0


@pytest.mark.slow
def test_memory_does_not_grow_with_images_times_classes(monkeypatch):
    def peak(each):
        vectors, true = clusters([each] * 2000, spread=0.05)
        tracemalloc.start()
        assert score(vectors, true).judged.all()
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    monkeypatch.setattr(ensemble, "LANDMARKS", 128)  # For speed. What is kept of their values has a fixed limit.
    monkeypatch.setattr(ensemble, "_KEPT_VALUES", 0)
    few, many = peak(10), peak(20)
    assert few < 300e6 and (many - few) / 20_000 < 3000  # One float32 for each class would be 8,000 bytes an image.


def test_a_transformer_gives_stages_too_but_only_at_its_own_size():
    network = timm.create_model("test_vit", num_classes=0, dynamic_img_size=False)
    extractor = Extractor(network, "test_vit", 160)
    images = torch.rand(2, 3, 160, 160)
    assert extractor.widths == [64] * 4
    pooled = extractor(images)[:, :64].float()
    torch.testing.assert_close(pooled * pooled.abs(), network(images), atol=1e-2, rtol=1e-2)
    with pytest.raises(NoisylabError, match="cannot take images of 64 pixels"):
        Extractor(network, "test_vit", 64)
