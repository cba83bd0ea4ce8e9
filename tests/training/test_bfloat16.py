"""In bfloat16 on a CPU, torch gets the weight gradient wrong where a map is narrower than the stride."""

import copy

import pytest
import torch
from torch import nn
from torch.nn import functional

from noisylab.training.device import Network


class ByFunction(nn.Conv2d):
    def forward(self, images):
        return functional.conv2d(images, weight=self.weight, stride=self.stride[0], padding=self.padding[0])


def gradient(network, images):
    [weight] = [value for name, value in network.named_parameters() if name.endswith("weight")]
    return torch.autograd.grad(network(images).square().sum(), weight)[0]


@pytest.mark.parametrize("kind", [nn.Conv2d, ByFunction])
@pytest.mark.parametrize(("shape", "kernel", "stride"), [((1, 1), 3, 2), ((4, 1), 5, 2), ((3, 3), 3, 4)])
def test_a_map_narrower_than_the_stride_gets_the_gradient_of_float32(kind, shape, kernel, stride):
    torch.manual_seed(0)
    body, images = kind(64, 64, kernel, stride, kernel // 2), torch.randn(16, 64, *shape)
    expected = gradient(body, images)
    for _ in range(3):
        torch.full_like(body.weight, 1e30)  # The fault shows what freed memory held.
        assert (gradient(Network(body, bfloat16=True), images) - expected).norm() < 0.01 * expected.norm()


@pytest.mark.parametrize(("side", "kernel", "stride"), [(2, 3, 2), (1, 3, 1), (1, 1, 2), (8, 3, 2)])
def test_every_other_convolution_keeps_the_bytes_of_plain_autocast(side, kernel, stride):
    torch.manual_seed(0)
    network, images = (
        Network(nn.Conv2d(8, 8, kernel, stride, kernel // 2), bfloat16=True),
        torch.randn(4, 8, side, side),
    )
    plain = copy.deepcopy(network)
    plain.forward = torch.autocast("cpu", torch.bfloat16)(lambda images: plain.body(images).float())
    assert torch.equal(gradient(network, images), gradient(plain, images))


@pytest.mark.slow
def test_the_network_still_compiles_to_one_graph():
    network, images = Network(nn.Conv2d(64, 64, 3, 2, 1), bfloat16=True), torch.randn(16, 64, 1, 1)
    compiled = torch.compile(network, backend="aot_eager", fullgraph=True)
    assert torch.equal(gradient(compiled, images), gradient(network, images))
