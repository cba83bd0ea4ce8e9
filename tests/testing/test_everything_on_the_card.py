"""Feeds and a whole job on the simulated card. The contract tests put every method on it."""

import importlib
import json
import pkgutil
from functools import partial
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from on_the_card import trainers_on_the_card
from torch import nn
from toy import CPU, METHODS, SIDE, images_of, toy_data, trainer_for
from workspaces import Lab

import noisylab
from noisylab.audit.train.patch_learners import StoredFeed
from noisylab.models.build import build_network
from noisylab.pipeline.jobs.context import Paused
from noisylab.pipeline.jobs.runner import run_job
from noisylab.pipeline.plan.pending import WorkspaceState, pending_specs
from noisylab.pipeline.store.artefacts import WEIGHTS
from noisylab.pipeline.store.workspace import Workspace
from noisylab.plugins.definitions import Definition
from noisylab.recipe import Recipe
from noisylab.testing.checks import finished, watched_gpu
from noisylab.testing.simulated_cuda import CUDA, simulated_cuda
from noisylab.training.data.feeds import FeatureFeed, Feed, InputTransform, ResidentFeed
from noisylab.training.data.streaming import StreamingFeed
from noisylab.training.loop import Data, Trainer

LABELS = np.arange(40) % 4
IMAGES = images_of(LABELS, np.random.default_rng(0), 12)
AUGMENTATIONS = Recipe.model_json_schema()["properties"]["augment"]["enum"]
FEEDS = {
    ResidentFeed: lambda transform, device: ResidentFeed(IMAGES, LABELS, transform, device),
    StreamingFeed: lambda transform, device: StreamingFeed(IMAGES.__getitem__, LABELS, transform, device),
    FeatureFeed: lambda transform, device: FeatureFeed(np.float16(IMAGES[:, 0, 0] / 255), LABELS, device, noise=0.1),
    StoredFeed: lambda transform, device: StoredFeed(np.float16(IMAGES[:, 0] / 255), np.arange(40), LABELS, device),
}


def test_every_feed_of_the_package_is_listed_here():
    for module in pkgutil.walk_packages(noisylab.__path__, "noisylab."):
        if module.name != "noisylab.__main__":
            importlib.import_module(module.name)
    found = [Feed]
    for feed in found:
        found += feed.__subclasses__()
    own = {feed for feed in found[1:] if feed.__module__.startswith("noisylab.")}
    assert {feed for feed in own if not feed.__subclasses__()} == FEEDS.keys()


@pytest.mark.parametrize("augment", AUGMENTATIONS)
@pytest.mark.parametrize("kind", FEEDS)
def test_a_feed_gives_the_cpus_batches_on_the_card_and_trains_with_no_read_in_a_step(kind, augment):
    make = partial(FEEDS[kind], InputTransform((0.3,) * 3, (0.3,) * 3, SIDE, augment))
    steps = [np.arange(16), np.arange(16, 21)]
    expected = [tensor for batch in make(CPU).batches(steps, (0,)) for tensor in batch]
    with watched_gpu() as watch:
        feed, method = make(CUDA), METHODS["ce"]
        served = [tensor for batch in feed.batches(steps, (0,)) for tensor in batch]
        assert all(ours.is_cuda and torch.equal(ours.cpu(), one) for ours, one in zip(served, expected, strict=True))
        network = nn.Sequential(nn.Flatten(), nn.Linear(served[0][0].numel(), 4))
        data, recipe = Data(4, feed, {"test": feed}, feed), Recipe(epochs=1, batch_size=16, optimizer="adam", lr=1e-3)
        finished(watch(Trainer(method, method.Settings(), recipe, data, lambda: network)))


def _flattens_by_view(channels, size, classes):
    class ByView(nn.Sequential):
        def forward(self, x):
            return self[1](self[0](x).view(len(x), -1))

    return ByView(nn.Conv2d(channels, 2, 1), nn.Linear(2 * size**2, classes))


@pytest.mark.parametrize("name", ["preact_resnet18", "test_resnet", "test_vit", "own"])
def test_each_kind_of_network_trains_on_the_card(name):
    own = Definition("network", name, __name__, _flattens_by_view) if name == "own" else None
    recipe, method = Recipe(network=name, epochs=1, batch_size=2, lr=0.01), METHODS["ce"]
    with watched_gpu() as watch:
        feed = ResidentFeed(IMAGES[:4], LABELS[:4], InputTransform((0.3,) * 3, (0.3,) * 3, 32), CUDA)
        new_network = partial(build_network, recipe, 3, 32, 4, own=own)
        finished(watch(Trainer(method, method.Settings(), recipe, Data(4, feed, {"test": feed}), new_network)))


def test_the_card_trains_in_bfloat16_with_fused_optimisers(monkeypatch):
    seen = set()
    for name in ("_fused_sgd_", "_fused_adam_"):
        monkeypatch.setattr(torch, name, Mock(wraps=getattr(torch, name)))
    with simulated_cuda():
        trainer = trainer_for("ccr", toy_data(device=CUDA), settings={"matrix_optimizer": "adam"})
        trainer.methods[0].network.body.register_forward_hook(lambda module, inputs, logits: seen.add(logits.dtype))
        finished(trainer)
    assert torch._fused_sgd_.called and torch._fused_adam_.called and seen == {torch.bfloat16}


@pytest.mark.parametrize("name", ["ce", "dividemix_ccr"])
def test_in_float32_the_card_gives_the_cpus_losses_until_a_method_draws(name):
    def losses(device):
        trainer = finished(trainer_for(name, toy_data(device=device), precision="float32", warmup=0.75))
        return [epoch["loss"] for epoch in trainer.progress.history[:3]]

    with simulated_cuda():
        on_the_card = losses(CUDA)
    assert on_the_card == pytest.approx(losses(CPU), rel=1e-4)


def test_a_whole_job_pauses_resumes_and_publishes(tmp_path):
    table = {"methods": ["confidence_lm"], "recipe": "dual"}
    lab = Lab(tmp_path, {"tables": {"t": table}, "keep_weights": True, "workers": 0})
    workspace, plan = Workspace(lab.root, lab.root), lab.plan()
    pending_specs(WorkspaceState(plan), ["t"])
    (job,) = plan.runs(["t"])
    with trainers_on_the_card() as trainers:
        with pytest.raises(Paused):
            run_job(job, workspace, max_seconds=0)
        run_job(job, workspace)
    summary, made = (
        json.loads((lab.root / job.path / f"{name}.json").read_text()) for name in ("summary", "provenance")
    )
    assert (len(trainers), summary["status"], summary["epochs"], made["devices"]) == (2, "done", 2, ["simulated GPU"])
    assert "resumed after epoch 1" in lab.logs() and (lab.root / job.path / WEIGHTS).exists()
