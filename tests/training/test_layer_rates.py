"""`head_lr`, `layer_decay`, `final_lr` and the late momentum, measured by how far a step moves each parameter."""

import math
from collections import Counter
from functools import partial

import pytest
import timm
import torch
from pydantic import ValidationError
from torch import nn
from toy import METHODS, trainer_for

from noisylab.methods.contract import Group, Method, Task
from noisylab.models.build import build_network
from noisylab.models.depths import depths
from noisylab.recipe import Recipe
from noisylab.testing.checks import resumes, runs_on_a_gpu
from noisylab.training.stage_optimizer import StageOptimizer

RATES = {"lr": 0.1, "head_lr": 0.7, "layer_decay": 0.5}
PLAIN = {"momentum": 0, "weight_decay": 0}


def rates(method):
    """By name, how far one step moves each parameter whose gradient is 1."""
    optimizer = StageOptimizer(method, method.stages()[-1].name, staged=False)
    for parameter in method.parameters():
        parameter.data.zero_()
        parameter.grad = torch.ones_like(parameter)
    optimizer.step(1.0)
    return {name: round(-float(one.detach().mean()), 6) for name, one in method.named_parameters()}


def named_depths(network, shape):
    found = depths(network, shape)
    return {name: found[one] for name, one in network.named_parameters()}


class HeadDeclaredFirst(nn.Module):
    def __init__(self):
        super().__init__()
        self.prototypes, self.scale = nn.Parameter(torch.ones(4, 6)), nn.Parameter(torch.ones(()))
        self.second, self.first, self.norm = nn.Linear(5, 6), nn.Linear(3, 5), nn.BatchNorm1d(5)

    def forward(self, x):
        return self.second(self.norm(self.first(x.to(self.prototypes.dtype)))) @ self.prototypes.T * self.scale


def test_layers_count_in_the_order_in_which_they_run():
    task = Task(4, torch.zeros(2), Recipe(**RATES | PLAIN), 1, HeadDeclaredFirst, input_shape=(3,))
    found = {name.split(".")[2]: rate for name, rate in rates(Method(Method.Settings(), task)).items()}
    assert found == {"prototypes": 0.7, "scale": 0.7, "second": 0.05, "first": 0.025, "norm": 0.025}


@pytest.mark.parametrize(
    ("recipe", "shape", "layers"),
    [
        ({"network": "small_cnn"}, (3, 8, 8), 4),
        ({"network": "resnet18"}, (3, 8, 8), 21),
        ({"network": "preact_resnet18"}, (3, 8, 8), 21),
        ({"network": "linear", "features": "a/b"}, (6,), 1),
        ({"network": "mlp", "features": "a/b"}, (6,), 2),
    ],
)
def test_the_head_of_an_own_network_is_its_last_linear_layer(recipe, shape, layers):
    network = build_network(Recipe(**recipe), shape[0], 8, 4)
    found = list(named_depths(network, shape).values())
    assert (found[0], found[-2:], found.count(0), len(set(found))) == (layers - 1, [0, 0], 2, layers)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("test_vit", {"cls_token": 7, "pos_embed": 7, "blocks.0.norm1.weight": 6, "blocks.0.mlp.fc2.bias": 6,
                      "blocks.5.attn.qkv.weight": 1, "norm.weight": 1, "head.weight": 0}),
        ("resnet10t", {"conv1.0.weight": 5, "layer1.0.conv1.weight": 4, "layer1.0.bn2.bias": 4,
                       "layer4.0.downsample.1.weight": 1, "fc.bias": 0}),
    ],
)  # fmt: skip
def test_timms_models_count_by_their_blocks(name, expected):
    found = named_depths(timm.create_model(name, num_classes=4), (3, 160, 160))
    assert {name: found[name] for name in expected} == expected
    assert Counter(found.values())[0] == 2


def test_finding_the_layers_leaves_the_network_and_the_random_state_alone():
    network = nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1d(3), nn.Linear(3, 2))
    network.register_forward_hook(lambda *_: torch.rand(1))
    state = torch.get_rng_state()
    depths(network, (3,))
    assert network[1].training and network[1].num_batches_tracked == 0 and torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize(
    ("name", "settings"),
    [("ccr", {}), ("promix", {}), ("mean_field", {}), ("confidence_lm", {"ensemble": "batch"}), ("cal", {})],
)
def test_methods_with_groups_of_their_own_follow_the_keys(name, settings):
    with_keys, without = (
        rates(trainer_for(name, settings=settings, **PLAIN | changes).methods[0]) for changes in (RATES, {"lr": 0.1})
    )
    in_networks = [rate for name, rate in with_keys.items() if name.startswith("networks.0.")]
    assert set(in_networks) == {0.025, 0.05, 0.7}
    assert all(
        with_keys[name] == (0.7 if rate == 0.1 else rate) for name, rate in without.items() if "networks." not in name
    )


def test_a_group_keeps_a_rate_of_its_own():
    class Own(METHODS["ce"]):
        def groups(self, stage):
            return [Group(self.parameters(), lr=0.3)]

    assert set(rates(trainer_for(Own, **RATES | PLAIN).methods[0]).values()) == {0.3}


def test_a_run_with_all_of_the_keys_resumes_exactly():
    keys = RATES | {"head_lr": 0.02, "lr": 0.01, "final_lr": 1e-3, "schedule": "linear", "lr_hold": 0.5}
    make = partial(trainer_for, "ccr", optimizer="adam", late_momentum=0.1, **keys)
    resumes(make)
    runs_on_a_gpu(make)


def test_cosine_to_a_final_rate_is_torchs():
    recipe, optimizer = Recipe(lr=0.02, final_lr=2e-4, schedule="cosine"), torch.optim.SGD([torch.zeros(1)], 0.02)
    scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 30, 2e-4)
    for epoch in range(30):
        assert math.isclose(recipe.lr * recipe.decay(epoch, 30), scheduler.get_last_lr()[0])
        optimizer.step()
        scheduler.step()


def test_the_linear_and_step_schedules_with_a_hold_and_a_floor():
    linear, step = Recipe(schedule="linear", lr_hold=0.2), Recipe(lr=0.1, final_lr=0.005, milestones=(0.2, 0.6))
    assert [linear.decay(epoch, 5) for epoch in range(5)] == [1, 1, 0.75, 0.5, 0.25]
    assert [step.decay(epoch, 5) for epoch in range(5)] == pytest.approx([1, 0.1, 0.1, 0.05, 0.05])


def test_the_late_momentum_starts_when_the_hold_ends():
    losses = []
    for late in (None, 0.1):
        (trainer := trainer_for("ce", optimizer="adam", lr_hold=0.5, late_momentum=late)).run()
        losses.append([epoch["loss"] for epoch in trainer.progress.history])
    assert [one == other for one, other in zip(*losses, strict=True)] == [True, True, False, False]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"final_lr": 0.2}, "above `lr`"),
        ({"late_momentum": 0.1}, "needs an `lr_hold`"),
        ({"layer_decay": 1.5}, "less than"),
    ],
)
def test_values_that_cannot_work_are_refused(values, message):
    with pytest.raises(ValidationError, match=message):
        Recipe(**values)


def test_the_keys_stay_out_of_a_run_that_does_not_use_them():
    assert not Recipe().keyed().keys() & {"head_lr", "layer_decay", "final_lr", "lr_hold", "late_momentum"}
