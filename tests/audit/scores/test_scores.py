import re
import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import average_precision_score, f1_score

from noisylab.audit.scores.label_noise import ensemble, stacking
from noisylab.audit.scores.label_noise.clusters import fit_clusters
from noisylab.audit.scores.labels import SUSPECT_BELOW, score_labels
from noisylab.features import neighbours
from noisylab.features.embedding import unit


def clusters(sizes, spread=0.12, seed=0):
    rng = np.random.default_rng(seed)
    true = np.repeat(np.arange(len(sizes)), sizes)
    centres = unit(rng.normal(size=(len(sizes), 32)))
    return unit(centres[true] + spread * rng.normal(size=(len(true), 32))).astype(np.float32), true


def flipped(true, rate, step=None, seed=0):
    """Each wrong label is `step` classes further, or any other class."""
    rng, classes = np.random.default_rng([1, seed]), true.max() + 1
    return np.where(
        rng.random(len(true)) < rate, (true + (step or rng.integers(1, classes, len(true)))) % classes, true
    )


def likeness(vectors, true):
    return vectors @ unit(np.stack([vectors[true == one].mean(0) for one in np.unique(true)])).T


def annotated(logits, seed):
    """The labels of an annotator who errs most where classes look alike."""
    return (logits + np.random.default_rng(seed).gumbel(size=logits.shape)).argmax(1)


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


@pytest.mark.parametrize("kept_values", [0, 10**6])
def test_an_image_does_not_learn_from_its_own_label(monkeypatch, kept_values):
    monkeypatch.setattr(neighbours, "_PRODUCTS_AT_ONCE", 5000)
    monkeypatch.setattr(ensemble, "_KEPT_VALUES", kept_values)
    vectors, true = clusters([100, 100, 100], spread=0.5)
    members, rows = ensemble.Ensemble(vectors), np.arange(300)

    def scores(first_label):
        labels = np.eye(3, dtype=np.float32)[np.r_[first_label, true[1:]]]
        return members.fit(rows, sparse.csr_array(labels))(rows)

    change = np.abs(scores(1) - scores(0)).max(2)
    # All that reaches the image is that two classes' sizes have changed by one.
    assert (change[:, 0] < 0.1 * change[:, 1:].max(1)).all()


def test_self_training_is_dropped_where_it_learns_nothing():
    """Students that heard an image's label through its neighbours would seem to predict even random labels."""
    vectors, _ = clusters([4] * 100, spread=0.05)
    rows, given = np.arange(400), np.random.default_rng(0).integers(0, 3, 400)
    members, labels = ensemble.Ensemble(vectors), sparse.csr_array(np.eye(3, dtype=np.float32)[given])
    teacher = stacking.stacked(members.fit(rows, labels), given)
    bold = teacher._replace(weights=3 / teacher.sampled.std() * teacher.weights, rate=0.3)
    assert stacking.self_trained(bold, members, rows, given, labels, 1) is bold


def test_self_training_is_kept_where_it_helps():
    vectors, true = clusters([25] * 20, spread=0.3)
    rows, given = np.arange(500), flipped(true, 0.3)
    members, labels = ensemble.Ensemble(vectors), sparse.csr_array(np.eye(20, dtype=np.float32)[given])
    teacher = stacking.stacked(members.fit(rows, labels), given)
    student = stacking.self_trained(teacher, members, rows, given, labels, 1)
    assert student.log_likelihood > teacher.log_likelihood + 10


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("sizes", [[420, 180], [400, 100, 60, 40]])
def test_overlapping_classes_with_right_labels_are_left_alone(sizes, seed):
    vectors, true = clusters(sizes, spread=0.6, seed=seed)
    result = score(vectors, true)
    assert result.judged.all() and result.skill < 0.9
    assert (result.score < SUSPECT_BELOW).mean() < 0.02 and result.certain.mean() < 0.005
    assert result.noise_rate(result.judged).low < 0.005


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("classes", "rate", "step"), [(2, 0.15, None), (4, 0.15, None), (4, 0.25, 1)])
def test_the_rate_is_found_among_overlapping_classes(classes, rate, step, seed):
    vectors, true = clusters([800 // classes] * classes, spread=0.35, seed=seed)
    given = flipped(true, rate, step, seed)
    result, wrong = score(vectors, given), given != true
    found = result.noise_rate(result.judged)
    assert found.low <= wrong.mean() <= found.high and found.estimate == pytest.approx(wrong.mean(), abs=0.06)
    assert result.certain[~wrong].mean() < 0.015 and (result.score[result.certain] < SUSPECT_BELOW).all()


def test_the_rate_is_found_among_many_small_classes():
    vectors, true = clusters([9] * 80, spread=0.2)
    given = flipped(true, 0.15)
    result = score(vectors, given)
    found, wrong = result.noise_rate(result.judged), (given != true)[result.judged].mean()
    assert found.low <= wrong <= found.high and found.estimate == pytest.approx(wrong, abs=0.04)


@pytest.mark.parametrize("seed", range(2))
def test_surprising_labels_are_flagged_though_no_flips_are_found(seed):
    vectors, near = clusters([100] * 10, spread=0.3, seed=seed)
    alike = likeness(vectors, near)
    given = annotated(20 * alike, seed)
    result = score(vectors, given)
    flagged, wrong = result.score < SUSPECT_BELOW, given != alike.argmax(1)
    assert flagged.sum() >= 6 and wrong[flagged].mean() > 0.8
    assert result.certain.sum() < flagged.sum() / 3 and not result.certain[~wrong].any()


@pytest.mark.parametrize("seed", range(2))
def test_the_interval_allows_for_mistakes_that_pass_for_a_weak_classifier(seed):
    vectors, true = clusters([100] * 10, spread=0.45, seed=seed)
    rival = (likeness(vectors, true) - 9 * np.eye(10)[true]).argmax(1)
    wrong = np.arange(1000) % 20 == 0
    result = score(vectors, np.where(wrong, rival, true))
    found = result.noise_rate(result.judged)
    assert found.low <= wrong.mean() <= found.high


@pytest.mark.parametrize("seed", range(2))
def test_the_annotators_favourite_classes_are_not_learnt(seed):
    vectors, true = clusters([150] * 6, spread=0.2, seed=seed)
    given = annotated(4 * likeness(vectors, true) + [0.7, -0.7, 0, 0, 0.7, -0.7], seed)
    assert average_precision_score(given != true, -score(vectors, given).score) > 0.975


def test_many_labels_do_not_make_the_annotators_habits_pass_for_the_truth():
    vectors, true = clusters([1000] * 6, spread=0.15)
    habits = vectors @ np.random.default_rng(1).normal(0, 0.6, (32, 6))
    given = annotated(3 * likeness(vectors, true) + habits, 0)
    assert f1_score(given != true, score(vectors, given).score < SUSPECT_BELOW) > 0.985


def look_alikes(classes, each, seed):
    """Classes in pairs that look alike, with an annotator who gets about a quarter of the labels wrong."""
    rng, true = np.random.default_rng(seed), np.repeat(np.arange(classes), each)
    centres = unit(rng.normal(size=(classes, 64)) + np.repeat(rng.normal(size=(classes // 2, 64)), 2, 0))
    vectors = unit(centres[true] + 0.25 * rng.normal(size=(len(true), 64))).astype(np.float32)
    return vectors, true, annotated(np.log(2 * classes) * (centres[true] @ centres.T + likeness(vectors, true)), seed)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("classes", "each"), [(4, 75), (10, 30)])
def test_mistakes_between_look_alikes_are_found_in_a_small_folder(classes, each, seed):
    vectors, true, given = look_alikes(classes, each, seed)
    result, wrong = score(vectors, given), given != true
    assert f1_score(wrong, result.score < SUSPECT_BELOW) > 0.8 and result.certain[~wrong].mean() < 0.03
    assert result.noise_rate(result.judged).estimate == pytest.approx(wrong.mean(), abs=0.06)


def test_luck_does_not_make_a_weak_classifier_certain():
    """Half of the defects do not show, and the images vary far more in other ways than by their class."""
    lost = []
    for seed in range(8):
        rng, true = np.random.default_rng(seed), np.repeat([0, 1], [140, 60])
        vectors = rng.normal(size=(200, 32)) * np.r_[1, [2.5] * 4, [0.7] * 27]
        vectors[:, 0] += 5 * true * rng.random(200)
        given = flipped(true, 0.15, seed=seed)
        lost.append(score(unit(vectors).astype(np.float32), given).certain[given == true].mean())
    assert max(lost) < 0.03


def with_second_camera(seed, spread, own_spread):
    """15 % of the images resemble only each other, whatever their class, and 15 % of all labels are flipped."""
    vectors, true = clusters([15] * 10, spread, seed)
    second = np.random.default_rng(seed + 9).random(len(true)) < 0.15
    vectors[second] = clusters([len(true)], own_spread, seed + 50)[0][second]
    given = flipped(true, 0.15, seed=seed)
    return score(vectors, given), given == true, second


def test_a_cluster_of_a_second_cameras_photos_does_not_pass_for_a_class():
    folders = [with_second_camera(seed, 0.15, 0.06) for seed in range(6)]
    flagged = [result.score[right & second] < SUSPECT_BELOW for result, right, second in folders]
    assert np.concatenate(flagged).mean() < 0.45


@pytest.mark.parametrize("own_spread", [0.06, 0.15])
@pytest.mark.parametrize("seed", range(4))
def test_no_label_is_certain_where_the_classifier_fails_on_the_neighbours(seed, own_spread):
    result, right, second = with_second_camera(seed, 0.25, own_spread)
    assert not result.certain[right & second].any()


def test_the_clusters_leave_out_every_row_of_an_image():
    vectors, _ = clusters([60], spread=1)
    images, given = np.tile(np.arange(60), 3), np.tile(np.arange(60) % 2, 3)
    logits = fit_clusters(vectors, images, given, given, 2)(np.arange(60))
    assert (logits.argmax(1) == given[:60]).mean() < 0.7


def test_the_matrix_takes_its_plainest_form_where_some_images_pass_for_another_class():
    vectors, true = clusters([100] * 10, spread=0.3)
    rng, twins = np.random.default_rng(0), (np.arange(1000) + 50) % 100 + 100 * (true ^ 1)
    passing = rng.random(1000) < 0.08
    vectors[passing] = vectors[twins][passing] + rng.normal(0, 0.1, (passing.sum(), 32))
    given = flipped(true, 0.15)
    assert average_precision_score(given != true, -score(unit(vectors), given).score) > 0.75


def test_a_class_too_small_to_judge_ranks_between_the_flagged_labels_and_the_sound_ones():
    vectors, true = clusters([60] * 4 + [3])
    given = np.r_[flipped(true[:-3], 0.2), true[-3:]]
    result = score(vectors, given)
    assert result.judged.tolist() == (given < 4).tolist() and not result.certain[-3:].any()
    assert result.score[-3:] == pytest.approx((given == true)[:-3].mean(), abs=0.01)


def test_features_that_hardly_predict_the_labels_flag_nothing():
    vectors, true = clusters([300] * 4)
    result = score(vectors, flipped(true, 0.66))
    assert result.judged.all() and result.score.min() > SUSPECT_BELOW and "cannot tell" in result.verdict("abcd")


def test_a_small_class_loses_no_image_to_a_far_larger_one():
    vectors, given = clusters([300, 100, 17])
    given[:3], given[300:303] = 2, 0
    result = score(vectors, given)
    assert (result.score[:3] < 0.1).all() and np.flatnonzero(result.certain).tolist() == [300, 301, 302]


def test_flips_in_one_direction_between_two_classes_are_found():
    vectors, true = clusters([400, 400], spread=0.2)
    wrong = (true == 0) & (np.arange(800) % 4 == 0)
    assert ((score(vectors, np.where(wrong, 1, true)).score < SUSPECT_BELOW) == wrong).mean() > 0.98


def test_clear_mistakes_are_certain():
    vectors, true = clusters([100] * 5)
    given = flipped(true, 0.15)
    result = score(vectors, given)
    assert (result.score < SUSPECT_BELOW).tolist() == (given != true).tolist() and result.verdict("abcde") == ""
    # Where wrong labels happen to gather, they look like a blind spot of the classifier.
    assert not result.certain[given == true].any() and result.certain[given != true].mean() > 0.97


def test_two_classes_that_look_the_same_are_named_and_not_flagged():
    vectors, true = clusters([200, 100, 100, 100], spread=0.25)
    true[:100] = 4
    given = flipped(true, 0.1)
    result, twins = score(vectors, given), np.isin(true, (0, 4))
    assert [set(pair) for pair in result.confusions] == [{0, 4}]
    assert re.search("'[ae]' from '[ae]'.*--backbone", result.verdict("abcde"))
    assert (result.score[twins & (given == true)] < SUSPECT_BELOW).mean() < 0.05
    assert (result.score[~twins & (given != true)] < SUSPECT_BELOW).mean() > 0.9


@pytest.mark.parametrize("seed", range(3))
def test_a_rare_class_that_the_features_cannot_see_is_not_explained_away(seed):
    vectors, true = clusters([200] * 4, seed=seed)
    given = flipped(true, 0.2, seed=seed)
    given[np.flatnonzero(given == true)[:12]] = 4
    result = score(vectors, given)
    assert (result.score[given == 4] < SUSPECT_BELOW).sum() <= 3 and not result.certain[given == 4].any()
    assert (4, 0) in result.confusions


@pytest.mark.parametrize("sizes", [[150, 150], [280, 20], [30] * 10, [6] * 40])
def test_labels_that_do_not_belong_to_the_images_are_not_judged(sizes):
    vectors, true = clusters(sizes)
    result = score(vectors, np.random.default_rng(0).permutation(true))
    assert (result.score == 1).all() and not result.certain.any() and result.noise_rate(true >= 0) is None
    assert result.verdict([]).startswith("The features cannot tell the classes apart, so no label is judged.")


@pytest.mark.parametrize("sizes", [[5, 5], [5, 5, 2], [7, 6, 5]])
def test_a_tiny_folder_is_judged_without_a_false_alarm(sizes):
    result = score(*clusters(sizes))
    assert result.judged.tolist() == np.repeat(np.array(sizes) >= 5, sizes).tolist()
    assert result.score.min() > 0.9 and result.verdict("abc") == ""


def test_the_shots_of_a_scene_do_not_vouch_for_the_label_that_they_share():
    centres, classes = clusters([30] * 4, spread=0.2)
    vectors, scenes = shots_of(centres, 5)
    whole, stray = scenes % 10 == 0, np.arange(600) % 50 == 7
    given = np.where(whole | stray, (classes[scenes] + 1 + scenes % 3) % 4, classes[scenes])
    assert score(vectors, given).score[whole].min() > SUSPECT_BELOW
    result = score_labels(vectors, np.arange(600), given, scenes=7 * scenes)
    flagged = result.score < SUSPECT_BELOW
    assert flagged[whole].mean() > 0.8 and flagged[stray].all() and flagged[~whole & ~stray].mean() < 0.02
    assert (result.alternative == classes[scenes])[flagged & whole].mean() > 0.9


def shots_of(centres, each):
    scenes = np.repeat(np.arange(len(centres)), each)
    noise = np.random.default_rng(0).normal(0, 0.01, (len(scenes), 32))
    return unit(centres[scenes] + noise).astype(np.float32), scenes


@pytest.mark.parametrize("seed", range(3))
def test_classes_with_few_scenes_to_learn_from_are_left_alone(seed):
    centres, classes = clusters([70, 12, 12, 12], spread=0.4, seed=seed)
    vectors, scenes = shots_of(centres, 6)
    assert score_labels(vectors, np.arange(len(scenes)), classes[scenes], scenes).score.min() > SUSPECT_BELOW


def test_one_wrong_scene_among_right_ones_is_found():
    centres, classes = clusters([40] * 3)
    vectors, scenes = shots_of(centres, 4)
    result = score_labels(vectors, np.arange(480), np.where(scenes == 0, 1, classes[scenes]), scenes)
    assert (result.score < SUSPECT_BELOW).tolist() == (scenes == 0).tolist()


def test_votes_count_as_evidence():
    vectors, true = clusters([150] * 4, spread=0.55)
    votes = np.stack([flipped(true, 0.3, seed=seed) for seed in range(3)], 1)
    given = np.where(votes[:, 1] == votes[:, 2], votes[:, 1], votes[:, 0])
    result, wrong = score_labels(vectors, np.arange(600), given, votes=votes.tolist()), given != true
    assert average_precision_score(wrong, -result.score) > 0.1 + average_precision_score(
        wrong, -score(vectors, given).score
    )
    assert result.noise_rate(result.judged).estimate == pytest.approx(wrong.mean(), abs=0.03)


@pytest.mark.parametrize(("each", "spread"), [(20, 0.12), (100, 0.12), (100, 0.3)])
def test_annotators_who_agree_outweigh_misleading_features(each, spread):
    vectors, looks = clusters([each] * 3, spread)
    true = flipped(looks, 0.3)
    votes = np.stack([flipped(true, 0.05, seed=seed) for seed in range(1, 6)], 1)
    result = score_labels(vectors, np.arange(len(true)), true, votes=votes.tolist())
    assert (result.score < SUSPECT_BELOW).mean() < 0.02 and result.certain.mean() < 0.01


def test_a_vote_for_the_label_alone_adds_nothing_and_hundreds_of_votes_do_not_overflow():
    vectors, true = clusters([40] * 3, spread=0.3)
    rows, votes = np.arange(120), [[label] * (row % 2) for row, label in enumerate(true)]
    assert score_labels(vectors, rows, true, votes=votes).score.tolist() == score(vectors, true).score.tolist()
    votes[0], votes[1] = [0] * 300 + [1] * 200 + [2] * 100, [0, 7]
    assert np.isfinite(score_labels(vectors, rows, true, votes=votes).score).all()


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
