"""`--fine-tune`: the patch head, the layers that learn, and the choice against the frozen head."""

import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from noisylab.audit.api import evaluate, train
from noisylab.audit.train import fine_tuning
from noisylab.audit.train.fine_tuning import HEAD, PROBED, TUNED, HeldOut, choose_part, reweighted
from noisylab.audit.train.patch_learners import StoredFeed, fit_patch_head, probabilities
from noisylab.classifier.model import load_classifier, read_card
from noisylab.features.backbone import normalise
from noisylab.training.loop import Trainer


def test_a_patch_head_finds_a_detail_that_the_mean_of_the_patches_hides():
    rng, labels = np.random.default_rng(0), (np.arange(400) % 5 == 0).astype(int)
    patches = rng.normal(size=(400, 64, 8)) + 0.3 * rng.normal(size=(400, 1, 8)) + 3
    patches[np.arange(400), rng.integers(64, size=400), 0] += 9 * labels
    learnt, scored = (
        StoredFeed(patches, rows, labels[rows], torch.device("cpu")) for rows in np.split(np.arange(400), [320])
    )
    chances = probabilities(fit_patch_head(learnt, 2, 0), scored)[:, 1]
    assert roc_auc_score(labels[320:], chances) > 0.95 > 0.8 > roc_auc_score(labels[320:], patches[320:, :, 0].mean(1))


def answers(wrong, count=40, sure=0.9):
    """Probabilities for labels that alternate, of which the first are `wrong`."""
    guesses = (np.arange(count) + (np.arange(count) < wrong)) % 2
    return np.where(np.arange(2) == guesses[:, None], sure, 1 - sure)


@pytest.mark.parametrize(
    ("crossed", "probed", "tuned", "own", "expected"),
    [
        (20, 12, 12, False, HEAD),
        (20, 12, 0, False, TUNED),
        (0, 4, 12, False, PROBED),
        (0, 4, 4, False, PROBED),
        (0, 6, 0, False, TUNED),
        (0, 4, None, False, PROBED),
        (0, 10, 10, False, PROBED),
        (0, 10, 10, True, HEAD),
    ],
)
def test_nothing_joins_the_head_that_held_out_labels_show_to_harm_it(crossed, probed, tuned, own, expected):
    """The numbers are mistakes. The head makes 8 in cross-validation and 8 on the validation images."""
    validation = HeldOut(np.arange(40) % 2, answers(8, sure=0.7))
    pooled = HeldOut(np.arange(80) % 2, np.vstack([validation.head] * 2))
    network = None if tuned is None else answers(tuned)
    assert choose_part(pooled, np.vstack([answers(crossed), answers(probed)]), validation, network, own) == expected


@pytest.mark.parametrize(("bias", "expected"), [(1, 1), (3, 3)])
def test_a_networks_bias_against_a_rare_class_is_undone(bias, expected):
    rng, labels = np.random.default_rng(0), (np.arange(2000) % 10 == 0).astype(int)
    evidence = 3 * (3 * labels - 1.5 + rng.normal(size=2000))  # The true log-likelihood ratio.
    network = reweighted(np.stack([expit(-evidence), expit(evidence)], 1), np.array([bias, 1]))
    factors = HeldOut(labels, np.tile([0.5 - 1e-6, 0.5 + 1e-6], (2000, 1))).class_factors(network, np.array([90, 10]))
    assert factors[1] / factors[0] == pytest.approx(expected)


@pytest.fixture
def root(kit, tmp_path):
    for first, (split, count) in enumerate({"train": 6, "validation": 2, "test": 2}.items()):
        for colour in ("red", "blue"):
            (folder := tmp_path / "photos" / split / colour).mkdir(parents=True)
            for number in range(count):
                kit.draw(colour, 10 * first + number).save(folder / f"{number}.png")
    return tmp_path / "photos"


@pytest.mark.parametrize(("transformer", "part"), [(True, TUNED), (True, PROBED), (False, TUNED)])
def test_the_chosen_part_is_stored(transformer, part, root, tiny, backbone_folder, tmp_path, monkeypatch):
    scored = []
    monkeypatch.setattr(HeldOut, "class_factors", lambda *_: np.array([1.0, 2.0]))
    monkeypatch.setattr(fine_tuning, "choose_part", lambda *given: scored.extend(given) or part)
    vit = {"backbone": str(backbone_folder), "weights": None, "image_size": None}
    result = train(root, tmp_path / "m", **tiny | vit if transformer else tiny, head_only=False, epochs=1)
    assert (result.head_only, result.parts.keys()) == (False, {part, HEAD})
    assert evaluate(tmp_path / "m", root, cache=tiny["cache"], quiet=True).accuracy == result.accuracy["test"] / 100
    assert not (tmp_path / "m/checkpoints").exists()

    classifier, tensors = load_classifier(tmp_path / "m"), load_file(tmp_path / "m/model.safetensors")
    names = [name for name, _ in classifier.members[0].backbone.named_parameters()]
    changed = [not tensors[f"members.0.backbone.{one}"].equal(tensors[f"extractor.network.{one}"]) for one in names]
    assert (any(changed), any(changed[: len(names) // 3])) == (part == TUNED, False)
    steps, files = classifier.card.preprocessing, sorted(root.glob("validation/*/*"))
    images = normalise([classifier.prepare(file)[-1] for file in files], steps.mean, steps.std, torch.device("cpu"))
    stored = classifier.members[0](images).softmax(1).detach().numpy()
    assert stored == pytest.approx(scored[3] if part == TUNED else scored[1][-4:], abs=0.03)


def test_a_harmful_network_leaves_the_default_model(root, tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(fine_tuning, "probabilities", lambda _, feed: np.eye(2)[1 - feed.labels.numpy()])
    result = train(root, tmp_path / "tuned", **tiny, head_only=False, epochs=1)
    train(root, tmp_path / "default", **tiny)
    assert read_card(tmp_path / "tuned") == read_card(tmp_path / "default")
    assert (result.method, result.head_only) == ("logistic_regression", True)
    assert any("Fine-tuning did not help" in warning for warning in result.warnings)


def test_validation_images_that_lack_a_class_leave_the_backbone_frozen(root, tiny, tmp_path, monkeypatch):
    shutil.rmtree(root / "validation/red")
    monkeypatch.delattr(Trainer, "run")
    assert train(root, tmp_path / "m", **tiny, head_only=False).parts.keys() == {PROBED, HEAD}


def test_with_nothing_to_hold_out_only_the_patch_head_learns(kit, tiny, tmp_path):
    result = train(kit.fill(tmp_path / "photos", {"red": 1, "blue": 1}), tmp_path / "m", **tiny, head_only=False)
    assert (result.parts, result.accuracy, read_card(tmp_path / "m").temperature) == ({PROBED: {}, HEAD: {}}, {}, 1)
