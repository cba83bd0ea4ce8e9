"""AdamW, Nesterov, the warm-up, clipping, the average and RandAugment, against torch's own classes where it has any."""

import copy
from itertools import pairwise

import numpy as np
import pytest
import torch
from pydantic import ValidationError
from torch import nn

from noisylab.methods.contract import Group, Method
from noisylab.methods.registry import find_methods
from noisylab.recipe import Recipe
from noisylab.testing import checks
from noisylab.testing.checks import watched_gpu
from noisylab.testing.simulated_cuda import CUDA
from noisylab.testing.toy import CPU, SIDE, images_of, toy_data, toy_trainer
from noisylab.training.data.feeds import FeatureFeed, InputTransform, ResidentFeed
from noisylab.training.data.streaming import StreamingFeed
from noisylab.training.evaluation import accuracy, predict_each
from noisylab.training.optimizer import Optimizer

METHODS = find_methods()
CE = METHODS["ce"]
MODERN = {"optimizer": "adamw", "lr": 0.01, "lr_warmup": 0.3, "clip_norm": 1.0, "ema": 0.8}


@pytest.mark.parametrize(
    ("values", "reference"),
    [
        ({"optimizer": "adamw"}, lambda p: torch.optim.AdamW(p, 0.1, weight_decay=0.3)),
        ({"nesterov": True}, lambda p: torch.optim.SGD(p, 0.1, 0.9, weight_decay=0.3, nesterov=True)),
    ],
)
@pytest.mark.parametrize("clip_norm", [None, 0.5])
def test_steps_equal_torchs(values, reference, clip_norm):
    torch.manual_seed(0)
    ours = nn.ModuleList([nn.Linear(3, 2), nn.Linear(3, 2)])
    theirs, recipe = copy.deepcopy(ours), Recipe(weight_decay=0.3, clip_norm=clip_norm, **values)
    optimizer, expected = Optimizer([Group(ours.parameters())], recipe, networks=ours), reference(theirs.parameters())
    for inputs in torch.randn(5, 4, 3):
        for networks in (ours, theirs):
            (networks[0](inputs).square().sum() + 9 * networks[1](inputs).square().sum()).backward()
        for network in theirs if clip_norm else ():
            nn.utils.clip_grad_norm_(network.parameters(), clip_norm)
        optimizer.step(1.0)
        expected.step()
        expected.zero_grad()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


class Slope(Method):
    """Both parameters have the gradient -1, so that each step moves them by their learning rate."""

    def __init__(self, settings, task):
        super().__init__(settings, task)
        self.follows, self.exempt, self.seen = nn.Parameter(torch.zeros(())), nn.Parameter(torch.zeros(())), [(0, 0)]

    def groups(self, stage):
        return [Group([self.follows]), Group([self.exempt], lr=0.5, scheduled=False)]

    def loss(self, batch):
        return -self.follows - self.exempt

    def after_step(self, batch):
        self.seen.append((float(self.follows), float(self.exempt)))


def test_the_rate_rises_step_by_step_and_an_exempt_group_keeps_its_own():
    trainer = toy_trainer(Slope, lr=1, momentum=0, weight_decay=0, lr_warmup=0.5, clip_norm=1e-3)
    trainer.run()
    rates = np.array([np.subtract(after, before) for before, after in pairwise(trainer.methods[0].seen)])
    np.testing.assert_allclose(rates[:, 0], [1 / 6, 2 / 6, 3 / 6, 4 / 6, 5 / 6, 1, 1, 1, 1, 0.1, 0.1, 0.1], atol=1e-5)
    np.testing.assert_allclose(rates[:, 1], 0.5)


def test_the_average_is_scored_and_kept_and_leaves_the_training_alone():
    class Watched(CE):
        def after_step(self, batch):
            states.append(copy.deepcopy(self.network.state_dict()))

    states = []
    (plain := toy_trainer(CE)).run()
    (averaged := toy_trainer(Watched, ema=0.9)).run()
    assert [epoch["loss"] for epoch in averaged.progress.history] == [epoch["loss"] for epoch in plain.progress.history]
    weights = 0.9 ** torch.arange(len(states)).flip(0)
    for name, tensor in averaged.methods[0].network.state_dict().items():
        if tensor.is_floating_point():
            expected = sum(weight * state[name] for weight, state in zip(weights, states, strict=True)) / weights.sum()
            torch.testing.assert_close(tensor, expected)
    last, data = averaged.progress.history[-1], averaged.data
    assert [epoch["test"] for epoch in averaged.progress.history] != [epoch["test"] for epoch in plain.progress.history]
    for figure, feed in ((last["test"]["test"], data.tests["test"]), (last["validation"], data.validation)):
        assert figure == accuracy(predict_each(averaged.methods, feed).mean(0), feed.labels)


@pytest.mark.parametrize("name", METHODS)
def test_every_method_resumes_a_modern_recipe_exactly(name):
    checks.resumes(lambda: toy_trainer(METHODS[name], toy_data(24, augment="randaugment"), epochs=2, **MODERN))


@pytest.mark.parametrize("name", ["ce", "co_teaching", "t_revision"])
@pytest.mark.parametrize("recipe", [MODERN, {"nesterov": True}])
def test_a_modern_recipe_runs_on_a_gpu(name, recipe):
    with watched_gpu() as watch:
        data = toy_data(24, augment="randaugment", device=CUDA)
        checks.resumes(lambda: watch(toy_trainer(METHODS[name], data, epochs=2, **recipe)))


def _feeds(augment):
    labels, transform = np.arange(12) % 4, InputTransform((0.3,) * 3, (0.3,) * 3, SIDE, augment)
    images = images_of(labels, np.random.default_rng(0))
    return ResidentFeed(images, labels, transform, CPU), StreamingFeed(images.__getitem__, labels, transform, CPU)


def test_randaugment_adds_to_the_crop_and_spares_evaluation():
    steps = [np.arange(12)]
    for usual, strong in zip(_feeds("resized_crop"), _feeds("randaugment"), strict=True):
        assert torch.equal(next(usual.batches(steps)).images, next(strong.batches(steps)).images)
        assert torch.equal(
            next(usual.crops(steps, [torch.arange(12)], (1,))), next(strong.crops(steps, [torch.arange(12)], (1,)))
        )
        changed = next(usual.batches(steps, (1,))).images != next(strong.batches(steps, (1,))).images
        assert changed.flatten(1).any(1).sum() >= 11


def test_a_strong_view_leaves_the_weak_one_as_it_is():
    vectors, steps = np.ones((12, 500), np.float32), [np.arange(8), np.arange(8, 12)]
    for feed in (*_feeds("crop_flip"), FeatureFeed(vectors, np.zeros(12), CPU)):
        for plain, both in zip(feed.batches(steps, (1,)), feed.strong_batches(steps, (1,)), strict=True):
            assert all(map(torch.equal, plain, both))
            assert both.strong.shape == (len(both.index), *feed.shape) and not torch.equal(both.strong, both.images)
    assert both.strong.unique().tolist() == [0, 1.25] and float(both.strong.mean()) == pytest.approx(1, abs=0.05)


def test_additions_stay_out_of_old_keys():
    assert not {*MODERN, "nesterov"} - {"optimizer", "lr"} & Recipe().keyed().keys()
    assert MODERN.items() <= Recipe(**MODERN).keyed().items()


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"nesterov": True, "optimizer": "adamw"}, "needs `optimizer: sgd`"),
        ({"nesterov": True, "momentum": 0}, "`momentum` above 0"),
        ({"features": "a/b", "network": "mlp", "augment": "randaugment"}, "`feature_noise` stands in"),
    ],
)
def test_settings_that_would_do_nothing_are_refused(values, cause):
    with pytest.raises(ValidationError, match=cause):
        Recipe(**values)
