"""The network and the precision of `preset: medium`."""

import pytest
import torch

from noisylab.config.preset import load_preset
from noisylab.models.build import build_network
from noisylab.recipe import Recipe
from noisylab.training import device


def test_the_presets_network_has_nine_convolutions_and_none_at_full_size():
    network, sides = build_network(Recipe(**load_preset("medium").recipes["cycle"]), 3, 32, 10), []
    for layer in network.modules():
        if isinstance(layer, torch.nn.Conv2d):
            layer.register_forward_hook(lambda _, __, output: sides.append(tuple(output.shape[1:3])))
    assert network(torch.zeros(2, 3, 32, 32)).shape == (2, 10)
    assert sides == [(64, 16)] * 3 + [(128, 8)] * 3 + [(256, 4)] * 3


@pytest.mark.parametrize("downsample", ["pool", "stride"])
@pytest.mark.parametrize(("channels", "side"), [(1, 28), (3, 9), (3, 64)])
def test_it_takes_any_image_size_and_trains_every_weight(channels, side, downsample):
    recipe = Recipe(network="compact_cnn", widths=(4, 6, 8), depth=2, downsample=downsample)
    network = build_network(recipe, channels, side, 5)
    network(torch.randn(4, channels, side, side)).square().sum().backward()
    assert all(weight.grad is not None for weight in network.parameters())


@pytest.mark.parametrize(
    ("precision", "flags", "expected"),
    [("fastest", {"avx512_bf16"}, True), ("fastest", {"avx2"}, False), ("auto", {"avx512_bf16"}, False)],
)
def test_only_fastest_takes_bfloat16_on_a_cpu_that_has_it(precision, flags, expected, monkeypatch):
    monkeypatch.setattr(device, "cpu_flags", lambda: flags)
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: True)
    assert device.uses_bfloat16(precision, torch.device("cpu")) is expected
