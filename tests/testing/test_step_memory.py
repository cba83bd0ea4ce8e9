"""A step that computes its activations twice gives the plain step's weights, bit for bit."""

import pytest
import timm
import torch
from torch import nn
from torch.func import functional_call
from toy import CPU, METHODS, toy_data

from noisylab.models.resnet import resnet
from noisylab.recipe import Recipe
from noisylab.testing.checks import finished
from noisylab.testing.simulated_cuda import CUDA, simulated_cuda
from noisylab.training import step_memory
from noisylab.training.loop import Trainer
from noisylab.training.step_memory import activation_bytes, blocks, recomputing


class Counted(nn.ReLU):
    calls = 0

    def forward(self, x):
        Counted.calls += torch.is_grad_enabled() and self.training
        return super().forward(x)


class Block(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.layers = nn.Sequential(nn.Conv2d(channels, 4, 3, 2, 1), Counted(), nn.BatchNorm2d(4), nn.Dropout(0.1))

    def forward(self, x):
        return self.layers(x)


def network():
    return nn.Sequential(Block(3), Block(4), nn.Flatten(), nn.Linear(16, 4))


def trained(name, device, **settings):
    """The weights, and how often a block ran."""
    method, Counted.calls = METHODS[name], 0
    typed, recipe = method.Settings(**settings), Recipe(epochs=2, batch_size=16, lr=0.01)
    trainer = Trainer(
        method, typed, recipe, toy_data(32, device=device), network, members=method.members(typed, None, 2)
    )
    return {name: weight.cpu() for name, weight in finished(trainer).weights().items()}, Counted.calls


def assert_recomputed_and_alike(plain, tight):
    torch.testing.assert_close(tight[0], plain[0], rtol=0, atol=0, equal_nan=True)
    assert tight[1] > plain[1]


@pytest.mark.parametrize("name", METHODS)
def test_every_method(name, monkeypatch):
    plain = trained(name, CPU)
    monkeypatch.setattr(step_memory, "capacity", lambda device: 1)
    assert_recomputed_and_alike(plain, trained(name, CPU))


@pytest.mark.parametrize("ensemble", ["deep", "dropout", "batch"])
def test_in_bfloat16_and_with_the_cards_generator(ensemble):
    runs = []
    for memory in (10**9, 1):
        with simulated_cuda(memory=memory):
            runs.append(trained("confidence_lm", CUDA, ensemble=ensemble))
    assert_recomputed_and_alike(*runs)


def test_the_replay_has_the_weights_and_the_mode_of_the_first_run():
    body, images, gradients = network(), torch.rand(4, 3, 8, 8), []
    for modules in ([], [body, *blocks(body)]):
        torch.manual_seed(0)
        with recomputing(modules):
            doubled = {name: 2 * weight for name, weight in body.train().named_parameters()}
            loss = functional_call(body, doubled, images).square().sum()
            gradients.append(torch.autograd.grad(loss, list(body.eval().parameters())))
    torch.testing.assert_close(*gradients, rtol=0, atol=0)
    assert not any(part.training or "forward" in vars(part) for part in body.modules())


def test_activations_are_measured_for_one_image_and_leave_no_trace():
    body = nn.Sequential(nn.Conv2d(3, 5, 1), nn.BatchNorm2d(5), nn.ReLU(), nn.Flatten(), nn.Linear(5 * 64, 2))
    images, state = torch.rand(9, 3, 8, 8), torch.get_rng_state()
    # The image, the convolution's result and the ReLU's, in float32.
    assert activation_bytes(body, images) == 4 * 64 * (3 + 5 + 5)
    assert body[1].training and body[1].num_batches_tracked == 0 and torch.equal(state, torch.get_rng_state())


def test_a_methods_hooks_are_called_once_for_each_of_its_own_calls():
    body, images, seen = network(), torch.rand(4, 3, 8, 8), []
    for part in (body[0], body[1].layers[0]):
        part.register_forward_hook(lambda module, inputs, output: seen.append(output.shape[::3]))
    activation_bytes(body, images)
    with recomputing([body, *blocks(body)]):
        body(images).sum().backward()
    assert seen == [(4, 4), (4, 2)]


def test_the_blocks_of_known_networks():
    with torch.device("meta"):
        networks = resnet("resnet34", 3, 32, 10), *map(timm.create_model, ("resnet50", "vit_tiny_patch16_224"))
    assert [len(blocks(one)) for one in networks] == [16, 16, 12]


@pytest.mark.parametrize(("memory", "compiled"), [(10**9, True), (50_000, False)])
def test_a_step_is_compiled_only_where_its_graph_leaves_room(memory, compiled, monkeypatch):
    calls, method = [], METHODS["ce"]
    with simulated_cuda(memory=memory), monkeypatch.context() as patches:
        patches.setattr(torch, "compile", lambda loss, **_: lambda *args: calls.append(1) or loss(*args))
        recipe = Recipe(epochs=1, batch_size=16, precision="float32")
        finished(Trainer(method, method.Settings(), recipe, toy_data(device=CUDA), network, compiler="inductor"))
    assert len(calls) == 3 * compiled
