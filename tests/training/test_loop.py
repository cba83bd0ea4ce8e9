import copy
import dataclasses

import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score
from toy import CPU, METHODS, toy_data, trainer_for

from noisylab.config.preset import load_preset
from noisylab.methods.contract import Group
from noisylab.models.build import build_network
from noisylab.recipe import Recipe
from noisylab.training.checkpoint import read_checkpoint, write_checkpoint
from noisylab.training.data.feeds import InputTransform, ResidentFeed
from noisylab.training.evaluation import accuracy, auroc, summarise_tests
from noisylab.training.loop import Data, Trainer
from noisylab.training.optimizer import Optimizer
from noisylab.training.pools import balanced_pool


def test_selected_is_the_epoch_that_validation_chose():
    figures = [(99, 99, False), (60, 50, True), (70, 55, True), (65, 58, True), (64, 62, True), (61, 57, True)]
    history = [
        {"epoch": epoch, "scored": scored, "validation": validation, "test": {"a": test}, "test_top5": {"a": test + 1}}
        for epoch, (validation, test, scored) in enumerate(figures)
    ]
    expected = {"last": 57, "best": 62, "selected": 55, "last_top5": 58, "best_top5": 63}
    assert summarise_tests(history) == ({"a": expected}, 2)


def test_accuracy_averages_classifiers_and_auroc_agrees_with_scikit_learn():
    probabilities = torch.tensor([[[0.6, 0.3, 0.1], [0.5, 0.4, 0.1]], [[0.6, 0.3, 0.1], [0.1, 0.8, 0.1]]])
    assert (accuracy(probabilities, torch.tensor([0, 1])), accuracy(probabilities, torch.tensor([0, 1]), top=2)) == (
        75,
        100,
    )
    rng = np.random.default_rng(0)
    scores, positive = rng.integers(0, 9, 200), rng.random(200) < 0.3
    assert auroc(scores + positive, positive) == pytest.approx(roc_auc_score(positive, scores + positive))
    assert auroc(scores, np.zeros(200, bool)) is None


@pytest.mark.parametrize("kind", ["sgd", "adam"])
def test_the_optimiser_equals_torchs_class(kind):
    torch.manual_seed(0)
    ours, x = torch.nn.Linear(4, 3), torch.randn(8, 4)
    theirs = copy.deepcopy(ours)
    optimizer = Optimizer([Group(ours.parameters())], Recipe(optimizer=kind, lr=0.1, weight_decay=0.01))
    reference = {"sgd": torch.optim.SGD, "adam": torch.optim.Adam}[kind](
        theirs.parameters(), lr=0.05, weight_decay=0.01, **({"momentum": 0.9} if kind == "sgd" else {})
    )
    for _ in range(5):
        for network in (ours, theirs):
            network(x).square().mean().backward()
        optimizer.step(0.5)
        reference.step()
        reference.zero_grad()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_the_papers_schedules_fall_on_their_epochs():
    preset = load_preset("paper")
    for changes, warmup, drops in [
        ({}, 10, [40, 55]),
        (preset.rules[0].recipe, 10, [40, 70]),
        (preset.rules[1].recipe, 1, [30, 60]),
    ]:
        recipe = Recipe(**preset.recipes["cycle"] | changes)
        factors = [recipe.decay(epoch, recipe.epochs) for epoch in range(recipe.epochs)]
        assert (np.flatnonzero(np.diff(factors)) + 1).tolist() == drops
        assert round(recipe.warmup * recipe.epochs) == warmup


def test_augmenting_gives_every_padded_crop_and_flip_in_channels_last():
    image = np.arange(1, 8 * 8 * 3 + 1, dtype=np.uint8).reshape(1, 8, 8, 3)
    feed = ResidentFeed(image, np.zeros(1), InputTransform((0,) * 3, (1 / 255,) * 3, 8, "crop_flip"), CPU)
    (plain,), (augmented,) = feed.batches([np.zeros(2, int)]), feed.batches([np.zeros(300, int)], (0,))
    assert augmented.images.is_contiguous(memory_format=torch.channels_last)

    def distinct(batch):
        return {pixels.tobytes() for pixels in batch.images.permute(0, 2, 3, 1).round().to(torch.uint8).numpy()}

    padded = np.pad(image[0], ((1, 1), (1, 1), (0, 0)))
    crops = [
        padded[top : top + 8, left : left + 8][:, ::way] for top in range(3) for left in range(3) for way in (1, -1)
    ]
    assert distinct(augmented) == {crop.tobytes() for crop in crops}
    assert distinct(plain) == {image.tobytes()}


def test_epochs_shuffle_a_sorted_dataset_anew_and_members_differ():
    orders = []

    class Watching(METHODS["ce_ensemble"]):
        def passes(self, epoch):
            orders.append(epoch.batches())
            yield orders[-1]

    trainer = trainer_for(Watching, epochs=2)
    trainer.run()
    assert all(sorted(np.concatenate(steps)) == list(range(48)) for steps in orders)
    assert len({tuple(steps[0]) for steps in orders}) == 4
    assert all(len(set(steps[0] // 12)) > 2 for steps in orders)
    single = trainer_for("ce", epochs=2)
    single.run()
    first, second = (method.networks.state_dict() for method in trainer.methods)
    torch.testing.assert_close(single.methods[0].networks.state_dict(), first, rtol=0, atol=0)
    assert not torch.equal(first["0.body.0.weight"], second["0.body.0.weight"])


def test_a_balanced_epoch_takes_as_many_of_each_label_as_it_has():
    labels = np.repeat([0, 1, 3], [100, 50, 4])
    assert np.bincount(labels[balanced_pool(labels, 30, np.random.default_rng(0))]).tolist() == [10, 10, 0, 4]


def test_only_a_privileged_method_is_told_the_noise():
    assert (trainer_for("gce").methods[0].task.noise_rate, trainer_for("gce").methods[0].task.true_matrix) == (
        None,
        None,
    )
    assert trainer_for("co_teaching").methods[0].task.noise_rate == 0.25


def test_if_compilation_fails_training_warns_and_goes_on(caplog):
    def broken(graph, inputs):
        raise RuntimeError("no compiler here")

    failing, plain = trainer_for("ce", compiler=broken), trainer_for("ce")
    assert failing.run() and plain.run()
    assert "compilation failed" in caplog.text
    assert failing.progress.history == plain.progress.history


@pytest.mark.parametrize(
    ("recipe", "method", "parameters"), [("dual", "confidence_lm", 11_220_132), ("cycle", "ccr", 21_328_292)]
)
def test_two_optimiser_steps_of_the_papers_networks(recipe, method, parameters):
    preset, rng = load_preset("paper"), np.random.default_rng(0)
    recipe = Recipe(**preset.recipes[recipe] | {"batch_size": 8, "epochs": 1, "warmup": 0})
    images = rng.integers(0, 256, (16, 32, 32, 3), dtype=np.uint8)
    feed = ResidentFeed(
        images, rng.integers(0, 100, 16), InputTransform((0.5,) * 3, (0.25,) * 3, 32, recipe.augment), CPU
    )
    method, settings = METHODS[method], METHODS[method].Settings()
    members = method.members(settings, None, preset.members)
    trainer = Trainer(
        method, settings, recipe, Data(100, feed), lambda: build_network(recipe, 3, 32, 100), members=members
    )
    networks = trainer.methods[0].networks
    before = [network.body.conv1.weight.clone() for network in networks]
    assert trainer.run() and not trainer.progress.diverged
    assert [sum(weight.numel() for weight in network.parameters()) for network in networks] == [parameters] * members
    assert all(int(network.body.bn1.num_batches_tracked) == 2 for network in networks)
    assert not any(torch.equal(network.body.conv1.weight, old) for network, old in zip(networks, before, strict=True))


def test_a_datasets_own_clean_validation_is_scored_without_the_matrix():
    seen = []

    class Spy(METHODS["t_for"]):
        def predict_noisy(self, images):
            seen.append(len(images))
            return super().predict_noisy(images)

    trainer_for(Spy, dataclasses.replace(toy_data(), noisy_validation=False), epochs=1).run()
    assert seen == []
    trainer_for(Spy, epochs=1).run()
    assert seen == [16]


def test_an_image_filter_too_fine_for_its_batch_says_so():
    for fraction, warns in [(0.05, True), (1 / 16, False), (0, False)]:
        (trainer := trainer_for("confidence_m", settings={"image_fraction": fraction}, epochs=1)).run()
        assert any("drops nothing" in warning for warning in trainer.progress.warnings) == warns


@pytest.mark.parametrize("change", ["renamed", "reshaped", "added", "too long"])
def test_a_checkpoint_that_no_longer_fits_restarts_its_run_with_a_warning(change, tmp_path, caplog):
    whole, checkpoint = trainer_for("ce"), tmp_path / "checkpoint"
    whole.run()
    trainer_for("ce").run(checkpoint, stop=lambda: True)
    tensors, progress = read_checkpoint(checkpoint)
    if change == "too long":
        progress["history"] *= 1000
    else:
        kept = tensors["0.kept"] if change == "added" else tensors.pop("0.kept")
        tensors |= {"0.kept": kept[:1]} if change == "reshaped" else {"0.other": kept}
    write_checkpoint(checkpoint, tensors, progress)
    again = trainer_for("ce")
    assert again.run(checkpoint)
    assert "fit this code" in caplog.text and "starts again from the first epoch" in caplog.text
    assert again.progress.history == whole.progress.history
