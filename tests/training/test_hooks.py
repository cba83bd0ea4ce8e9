"""Features, the strong view, the hook after a step, trusted samples, further passes and logged terms."""

import copy
import dataclasses

import numpy as np
import pytest
import timm
import torch
from torch import nn
from torch.nn import functional

from noisylab.errors import NoisylabError
from noisylab.methods.contract import Method, feature_width, logits_and_features
from noisylab.models.shared_ensembles import with_dropout
from noisylab.models.small_cnn import small_cnn
from noisylab.testing import check_method
from noisylab.testing.toy import SIDE, toy_data, toy_trainer
from noisylab.training.diagnostics import Truth
from noisylab.training.evaluation import accuracy, predict_each
from noisylab.training.step_memory import recomputing


class Plain(Method):
    def loss(self, batch):
        return functional.cross_entropy(self.network(batch.images), batch.labels)


class Everything(Method):
    name = "everything"
    strong_view = True

    def __init__(self, settings, task):
        super().__init__(settings, task)
        self.teacher = copy.deepcopy(self.network).requires_grad_(False)
        self.register_buffer("centre", torch.zeros(feature_width(self.network, task.input_shape)))
        trusted = task.trusted(0.25)
        self.register_buffer("weights", torch.ones(len(task.labels)))
        if trusted is not None:
            self.weights[trusted[0]] = trusted[1].float()

    @classmethod
    def privileged(cls, settings):
        return True

    def start_epoch(self, epoch):
        self.centre.copy_(epoch.features(self.network, augment=True).mean(0))
        epoch.refit_batch_norm(self.teacher)

    def loss(self, batch):
        logits, features = logits_and_features(self.network, batch.images)
        fit = (functional.cross_entropy(logits, batch.labels, reduction="none") * self.weights[batch.index]).mean()
        spread = (features - self.centre).square().mean()
        agreement = functional.cross_entropy(self.network(batch.strong), self.teacher(batch.images).softmax(1))
        self.log_terms(spread=spread, step=self.task.step)
        return fit + 0.01 * spread + 0.1 * (self.task.step / 20).clamp(max=1) * agreement

    def after_step(self, batch):
        for mean, weight in zip(self.teacher.parameters(), self.network.parameters(), strict=True):
            mean.lerp_(weight, 0.5)

    def end_epoch(self, epoch):
        if epoch.validation is not None:
            self.log_terms(
                taught=functional.cross_entropy(epoch.validation_logits(self.teacher), epoch.validation_labels)
            )


def test_a_method_with_every_hook_keeps_the_contract():
    check_method(Everything)


def test_it_compiles_as_one_graph_with_the_same_terms():
    graphs = []

    def backend(graph, inputs):
        graphs.append(graph)
        return graph

    (eager := toy_trainer(Everything, members=2)).run()
    (compiled := toy_trainer(Everything, members=2, compiler=backend)).run()
    assert len(graphs) == 1 and compiled.progress.step_modes == ["compiled"]
    assert compiled.progress.history == eager.progress.history
    assert [epoch["terms"]["step"] for epoch in eager.progress.history] == [1, 4, 7, 10]
    assert eager.progress.history[0]["terms"].keys() == {"spread", "step", "taught"}


def test_a_term_that_is_not_finite_is_missing_and_no_term_adds_nothing():
    class Logs(Plain):
        def end_epoch(self, epoch):
            self.log_terms(broken=float("nan"), vector=torch.tensor([1, 2]))

    for method, terms in ((Logs, {"broken": None, "vector": 1.5}), (Plain, None)):
        (trainer := toy_trainer(method, epochs=1)).run()
        assert trainer.progress.history[0].get("terms") == terms


class Reversed(nn.Module):
    def __init__(self):
        super().__init__()
        self.head, self.body = nn.Linear(7, 4), nn.Linear(3 * 32 * 32, 7)

    def forward(self, images):
        return self.head(self.body(images.flatten(1)).relu()).log_softmax(1)


@pytest.mark.parametrize(
    ("make", "width"),
    [
        (lambda: small_cnn(3, 32, 4, (4, 4, 8), "pool"), 128),
        (lambda: with_dropout(small_cnn(3, 32, 4, (4, 4, 8), "pool"), 0.5), 128),
        (Reversed, 7),
        (lambda: timm.create_model("test_vit", img_size=32), 64),
        (lambda: nn.Sequential(nn.Conv2d(3, 5, 3), nn.Conv2d(5, 4, 1), nn.AdaptiveAvgPool2d(1), nn.Flatten()), 5),
    ],
)
def test_any_network_gives_features_with_gradients(make, width):
    network, images = make(), torch.randn(3, 3, 32, 32)
    before, state = copy.deepcopy(network.state_dict()), torch.get_rng_state()
    assert feature_width(network, (3, 32, 32)) == width and network.training
    assert torch.equal(state, torch.get_rng_state())
    torch.testing.assert_close(network.state_dict(), before)
    with recomputing([network]):
        logits, features = logits_and_features(network, images)
        features.square().sum().backward()
    torch.set_rng_state(state)
    assert torch.equal(logits, network(images)) and features.shape == (3, width)
    assert any(weight.grad is not None and weight.grad.any() for weight in network.parameters())


def test_features_are_what_the_last_layer_gets():
    network, images = Reversed(), torch.randn(3, 3, 32, 32)
    assert torch.equal(logits_and_features(network, images)[1], network.body(images.flatten(1)).relu())
    with pytest.raises(NoisylabError, match="has no features"):
        logits_and_features(nn.Flatten(), images)


def test_refitting_gives_the_mean_over_all_samples():
    class Refits(Plain):
        def end_epoch(self, epoch):
            epoch.refit_batch_norm(self.network)

    data = toy_data(40, augment="none")
    (trainer := toy_trainer(Refits, data, epochs=1)).run()
    body = trainer.methods[0].network.body
    expected = body[:2](next(data.train.batches([np.arange(40)])).images).mean((0, 2, 3))
    torch.testing.assert_close(body[2].running_mean, expected)
    assert body[2].momentum == 0.1


def test_validation_probabilities_are_those_that_were_scored():
    class Reads(Plain):
        def end_epoch(self, epoch):
            assert accuracy(epoch.validation_probabilities[None], epoch.validation_labels) == epoch.validation
            torch.testing.assert_close(epoch.validation_logits(self.network).softmax(1), epoch.validation_probabilities)
            seen.append(epoch.index)

    class Needs(Plain):
        def start_epoch(self, epoch):
            epoch.validation_logits(self.network)

    seen = []
    toy_trainer(Reads, members=2, epochs=1).run()
    assert seen == [0, 0]
    with pytest.raises(NoisylabError, match="Give the recipe a `validation` share"):
        toy_trainer(Needs, dataclasses.replace(toy_data(), validation=None)).run()


def test_trusted_samples_are_told_truly_and_only_to_a_privileged_method():
    data = toy_data()
    task = toy_trainer(Everything, data).methods[0].task
    (few, _), (samples, right) = task.trusted(0.25), task.trusted(0.5)
    assert len(samples) == 24 and set(few.tolist()) < set(samples.tolist())
    assert right.tolist() == (~data.truth.flipped[samples]).tolist() and not right.all()
    assert toy_trainer(Everything, dataclasses.replace(data, truth=Truth())).methods[0].task.trusted(0.5) is None
    with pytest.raises(NoisylabError, match="only a method whose `privileged`"):
        toy_trainer(Plain, data).methods[0].task.trusted(0.5)
    assert task.input_shape == (3, SIDE, SIDE)


def test_a_method_that_calls_after_step_itself_is_refused():
    class Twice(Plain):
        def loss(self, batch):
            self.after_step(batch)
            return super().loss(batch)

    with pytest.raises(AssertionError, match="Twice calls `after_step`, which the loop calls"):
        check_method(Twice)


@pytest.mark.parametrize("ema", [0, 0.5])
def test_the_selected_epochs_weights_outlive_a_pause(tmp_path, ema):
    class Spoils(Plain):
        def start_epoch(self, epoch):
            self.shift = int(epoch.index >= 4)

        def loss(self, batch):
            return super().loss(batch._replace(labels=(batch.labels + 2 * self.shift) % 4))

    def make(keeps):
        trainer = toy_trainer(Spoils, epochs=8, ema=ema)
        trainer.keeps_selected = keeps
        return trainer

    while not (trainer := make(True)).run(tmp_path / "checkpoint", stop=lambda: True):
        pass
    summary, test = trainer.results()[0], trainer.data.tests["test"]
    assert summary["test"]["test"]["selected"] > summary["test"]["test"]["last"]
    nn.ModuleList(trainer.methods).load_state_dict(trainer.selected)
    assert accuracy(predict_each(trainer.methods, test).mean(0), test.labels) == summary["test"]["test"]["selected"]
    assert (without := make(False)).run(tmp_path / "checkpoint") and not without.selected
