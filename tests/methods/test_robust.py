"""The parts of `robust`, and the whole on clusters whose true classes are known."""

import numpy as np
import pytest
import torch
from torch import nn

from noisylab.methods import robust
from noisylab.methods.registry import find_methods
from noisylab.methods.robust import Discriminant
from noisylab.recipe import Recipe
from noisylab.testing.toy import CPU
from noisylab.training.data.feeds import FeatureFeed
from noisylab.training.loop import Data, Trainer

CLASSES, WIDTH = 5, 16


def test_the_posterior_follows_bayes_rule():
    matrix, logits = torch.tensor([[0.6, 0.4], [0.1, 0.9]]), torch.tensor([[0.8, 0.2]]).log().repeat(2, 1)
    found = robust.posterior(logits, matrix, torch.tensor([0, 1]))
    assert found.flatten().tolist() == pytest.approx([0.96, 0.04, 0.64, 0.36])


def test_balancing_revives_a_class_that_the_network_starves():
    logits, labels = torch.tensor([[3.0, 0]]).repeat(4, 1), torch.tensor([0, 0, 1, 1])
    matrix = torch.tensor([[0.7, 0.3], [0.3, 0.7]])
    assert robust.posterior(logits, matrix, labels).argmax(1).tolist() == [0, 0, 0, 0]
    assert robust.balanced_posterior(logits, matrix, labels, torch.full((2,), 0.5)).argmax(1).tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize(
    ("shares", "prior"), [([0.7, 0.3, 0], [0.75, 0.25, 0]), ([0.52, 0.48, 0], [0.5, 0.5, 0])], ids=["real", "by noise"]
)
def test_uneven_labels_count_only_where_the_images_bear_them_out(shares, prior):
    assert robust.class_prior(torch.tensor(shares), torch.tensor([0, 0, 0, 1])).tolist() == pytest.approx(prior)


def test_the_discriminant_gives_the_gaussians_log_odds():
    features = torch.tensor([[-2.0], [0], [2], [4]])  # Means of -1 and 3, and a variance of 1.
    logits = Discriminant(features, torch.eye(3)[[0, 0, 1, 1]])(torch.tensor([[2.0]]))[0]
    assert float(logits[1] - logits[0]) == pytest.approx((9 - 1) / 2, abs=1e-4)
    assert logits.softmax(0)[2] == 0


@pytest.fixture(params=["frozen", "pixels"])
def inputs(request, monkeypatch):
    """The same vectors, taken for either."""
    monkeypatch.setattr(robust, "is_frozen", lambda task: request.param == "frozen")


def trained(name, rate, shares=None, warmup=0.25):
    rng = np.random.default_rng(0)

    def feed(count, rate, shares):
        true = rng.choice(CLASSES, count, p=shares)
        features = (4 * np.eye(CLASSES, WIDTH)[true] + rng.normal(size=(count, WIDTH))).astype(np.float32)
        return FeatureFeed(features, (true + (rng.random(count) < rate)) % CLASSES, CPU)

    data, method = Data(CLASSES, feed(3_000, rate, shares), {"test": feed(1_000, 0, None)}), find_methods()[name]
    recipe = Recipe(epochs=6, batch_size=128, lr=0.1, schedule="cosine", augment="none", warmup=warmup)
    trainer = Trainer(method, method.Settings(), recipe, data, lambda: nn.Linear(WIDTH, CLASSES), seed=0)
    trainer.run()
    return trainer.progress.history[-1]["test"]["test"], trainer.methods[0].transition()


def test_it_finds_pair_noise_that_cross_entropy_learns(inputs):
    accuracy, matrix = trained("robust", 0.42)
    assert accuracy > 95 > 85 > trained("ce", 0.42)[0]
    true = 0.58 * torch.eye(CLASSES) + 0.42 * torch.eye(CLASSES).roll(1, 1)
    assert (matrix - true).abs().max() < 0.08


def test_it_invents_no_noise_in_clean_classes_of_uneven_size(inputs):
    accuracy, matrix = trained("robust", 0, [0.5, 0.25, 0.15, 0.07, 0.03])
    assert accuracy > 95
    assert matrix.diagonal().min() > 0.85


def test_it_learns_though_the_warm_up_has_taught_the_network_nothing(inputs):
    assert trained("robust", 0, warmup=0)[0] > 95
