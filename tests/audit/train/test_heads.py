"""The default head: its logistic regressions, its folds, its choice and its calibration."""

import json
import shutil

import numpy as np
import pytest
import torch
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import balanced_accuracy_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from noisylab.audit.api import evaluate, predict, train
from noisylab.audit.train import head_training, logistic
from noisylab.audit.train.head_choice import choose_head, cross_validation
from noisylab.audit.train.logistic import PLAIN, Head, Regression

CPU = torch.device("cpu")


def blobs(sizes, spread, rate=0.0, width=100, seed=0):
    """Features, true and given labels, and a mask of the training rows. The other rows are five times as many."""
    rng, classes = np.random.default_rng(seed), len(sizes)
    true = np.tile(np.repeat(range(classes), sizes), 6)
    learnt = np.arange(len(true)) < sum(sizes)
    features = spread * rng.normal(size=(classes, width))[true] + rng.normal(size=(len(true), width))
    wrong = learnt & (rng.random(len(true)) < rate)
    given = np.where(wrong, (true + rng.integers(1, classes, len(true))) % classes, true)
    return (features * rng.uniform(0.5, 2, width) + 3).astype(np.float16), true, given, learnt


def scikit_learns(features, labels):
    return make_pipeline(StandardScaler(), LogisticRegression(max_iter=2000)).fit(features.astype(float), labels)


@pytest.mark.parametrize("large", [False, True])
def test_the_plain_head_is_scikit_learns(large, monkeypatch):
    if large:
        monkeypatch.setattr(logistic, "_CHUNK", 200)
        monkeypatch.setattr(logistic, "_MOST_FLOAT32", 0)
    features, _, given, learnt = blobs((90, 60, 30), 0.25, width=30)
    regression = Regression(features, given, 3, learnt, CPU)
    weights = regression.fit(PLAIN, learnt)
    expected = scikit_learns(features[learnt], given[learnt]).predict_proba(features[~learnt].astype(float))
    logits = regression.logits(weights, ~learnt)
    assert np.abs(softmax(logits, axis=1) - expected).mean() < 0.005
    stored = regression.layer(weights)(torch.from_numpy(features[~learnt]).float())
    assert stored.detach().numpy() == pytest.approx(logits, abs=0.02)


def test_allowing_for_noise_ignores_wrong_labels_but_no_rare_class():
    features, true, given, learnt = blobs((100, 100, 100), 1, 0.2, width=30)
    given[true == 2] = np.where(np.arange((true == 2).sum()) < 3, 2, 0)
    learnt &= (true < 2) & (given < 2) | (true == 2) & (given == 2)
    regression = Regression(features, given, 3, learnt, CPU)
    plain, robust = (
        softmax(regression.logits(regression.fit(Head(1, rate), learnt), ~learnt), axis=1) for rate in (0, 0.3)
    )
    own = [chances[np.arange(len(chances)), true[~learnt]] for chances in (plain, robust)]
    doubts = [1 - one[true[~learnt] < 2].mean() for one in own]
    assert doubts[1] < 0.75 * doubts[0]
    assert (robust.argmax(1)[true[~learnt] == 2] == 2).mean() > 0.7


@pytest.mark.parametrize("width", [30, 300])
def test_the_ridge_regression_is_scikit_learns(width, monkeypatch):
    monkeypatch.setattr(logistic, "_CHUNK", 100)
    features, _, given, learnt = blobs((90, 60, 30), 0.25, width=width)
    regression, standard = (
        Regression(features, given, 3, learnt, CPU),
        StandardScaler().fit(features[learnt].astype(float)),
    )
    scaled, targets = standard.transform(features.astype(float)), 10 * np.eye(3)[given[learnt]] * np.sqrt([2 / 3, 1, 2])
    expected = Ridge(0.5 * 180).fit(scaled[learnt], targets).predict(scaled[~learnt]) - targets.mean(0)
    assert regression.logits(regression.fit_ridge(0.5, learnt), ~learnt) == pytest.approx(expected, abs=0.01)
    both, alone = (
        regression.logits(regression.fit(head, learnt), ~learnt) for head in (Head(0.1, 0, 0.5, 2), Head(0.1))
    )
    assert both - alone == pytest.approx(2 * expected, abs=0.02)


@pytest.mark.parametrize(
    ("sizes", "spread", "rate", "gain"),
    [
        ((100,) * 4, 0.6, 0, -0.015),
        ((100,) * 4, 0.25, 0, 0),
        ((100,) * 4, 0.35, 0.2, 0.08),
        ((300, 60, 20, 8), 0.3, 0, 0.03),
        ((300, 60, 30, 20), 0.35, 0.15, 0.08),
    ],
    ids=["easy", "hard", "noisy", "long tail", "noisy long tail"],
)
def test_the_chosen_head_holds_its_own_and_knows_its_accuracy(sizes, spread, rate, gain):
    features, true, given, learnt = blobs(sizes, spread, rate)
    regression, rows = Regression(features, given, 4, learnt, CPU), np.arange(len(true))
    folds = cross_validation(given, rows, rows[learnt], learnt, learnt)
    choice = choose_head(regression, 100, learnt, folds, lambda _: None)
    chances = softmax(regression.logits(choice.adjusted(regression.fit(choice.head, learnt)), ~learnt), axis=1)
    plain = scikit_learns(features[learnt], given[learnt]).predict(features[~learnt].astype(float))
    ours, theirs = (balanced_accuracy_score(true[~learnt], one) for one in (chances.argmax(1), plain))
    assert ours >= theirs + gain and PLAIN in choice.losses
    assert chances.max(1).mean() == pytest.approx((chances.argmax(1) == true[~learnt]).mean(), abs=0.05)


@pytest.mark.parametrize("seed", range(20))
def test_a_fold_divides_no_group_and_learns_every_class(seed):
    rng = np.random.default_rng(seed)
    labels, groups = rng.geometric(0.5, 60) - 1, rng.integers(rng.integers(2, 60), size=60)
    learnt = rng.random(60) < 0.8
    scored = learnt | (rng.random(60) < 0.5)
    folds = cross_validation(labels, groups, rng.permutation(np.flatnonzero(scored)), learnt, scored)
    for fold in folds:
        assert set(labels[fold.learnt]) == set(labels[learnt]) and not (fold.learnt & ~learnt).any()
        assert set(groups[fold.learnt]).isdisjoint(groups[fold.scored])
    assert np.max(sum(fold.scored for fold in folds)) == bool(folds)


def test_by_default_the_labels_are_corrected_and_each_class_has_a_recall(
    easy, photos, tiny, kit, tmp_path, monkeypatch
):
    kit.fill(photos, {"gold": 3})
    result = train(photos, tmp_path / "m", **tiny)
    assert (result.method, result.refitted) == ("logistic_regression", True)
    assert result.recall["cross-validation"].keys() == {"blue", "gold", "green", "red"}
    assert result.heads[0]["c"] < 1 and (1, 0) in [(head["c"], head["noise_rate"]) for head in result.heads]
    assert not any("--fine-tune" in warning for warning in result.warnings)
    wrong = predict(tmp_path / "m", [photos / path for path in easy.flips], quiet=True).rows
    assert [row.label for row in wrong] == list(easy.flips.values())
    for colour in ("gold", "red"):
        rows = predict(tmp_path / "m", [kit.draw(colour, 500 + number) for number in range(8)], quiet=True).rows
        assert [row.label for row in rows] == [colour] * 8
    assert "correction.head-behind-the-baseline" in json.loads((tmp_path / "m/training.json").read_text())["identity"]
    monkeypatch.delattr(head_training.HeadTraining, "fit")
    assert train(photos, tmp_path / "m", **tiny) == result


def test_a_weak_head_suggests_fine_tuning(kit, tiny, tmp_path):
    for number in range(40):
        (folder := tmp_path / "photos" / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
        kit.draw("red", number).save(folder / f"{number}.png")
    result = train(tmp_path / "photos", tmp_path / "m", **tiny, use_suspects=True)
    assert any("Try --fine-tune" in warning for warning in result.warnings)


@pytest.mark.parametrize("head_only", [True, False])
def test_a_users_held_out_labels_teach_nothing_and_evaluate_agrees(head_only, easy, tiny, kit, tmp_path):
    shutil.copytree(easy.root, tmp_path / "photos/train")
    for number, label in enumerate(["red"] * 4 + ["blue"] * 6):
        (folder := tmp_path / "photos/test" / label).mkdir(parents=True, exist_ok=True)
        kit.draw("red" if number < 6 else "blue", 300 + number).save(folder / f"{number}.png")
    settings = tiny | {"head_only": head_only, "epochs": None if head_only else 2}
    result = train(tmp_path / "photos", tmp_path / "m", **settings)
    scored = evaluate(tmp_path / "m", tmp_path / "photos", cache=tiny["cache"], quiet=True)
    assert result.recall["test"] == pytest.approx({name: 100 * share for name, share in scored.recall.items()})
    assert (result.accuracy["test"], scored.seen_in_training) == (80, {})
    (tmp_path / "photos/test/blue").rename(tmp_path / "photos/test/green")
    train(tmp_path / "photos", tmp_path / "other", **settings)
    assert len({(tmp_path / name / "model.safetensors").read_bytes() for name in ("m", "other")}) == 1
