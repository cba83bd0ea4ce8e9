"""Ways of lowering the floor on one CPU core, each against what noisylab does: above 1 is faster.

    python benchmarks/training/floor_variants.py

Compilation is measured over whole jobs, by `python benchmarks/speed --compile`.
"""

import copy
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch import nn
from torch.nn.utils import fuse_conv_bn_eval

from noisylab.models.small_cnn import small_cnn
from noisylab.pipeline.jobs.process import prepare_process

MEMBERS, BATCH, REPEATS = 3, 128, 15
NETWORKS = [(1, 28, (16, 32, 32), "stride"), (3, 32, (8, 16, 32), "pool"), (3, 32, (32, 64, 128), "pool")]


def grouped(body: nn.Sequential) -> nn.Module:
    """The blocks of all members as one network. The first convolution shares its input, and the others have groups."""
    layers: list[nn.Module] = []
    for layer in body:
        if isinstance(layer, nn.Conv2d):
            groups = MEMBERS if layers else 1
            shape = (layer.in_channels * groups, layer.out_channels * MEMBERS, 3, layer.stride, 1)
            layer = nn.Conv2d(*shape, groups=groups, bias=False)
        layers.append(nn.BatchNorm2d(layer.num_features * MEMBERS) if isinstance(layer, nn.BatchNorm2d) else layer)
    return nn.Sequential(*layers).to(memory_format=torch.channels_last)


def folded(body: nn.Sequential) -> nn.Module:
    """Each norm inside the convolution before it. Across a pool this holds only for positive scales."""
    layers = list(copy.deepcopy(body).eval())
    convolutions = [position for position, layer in enumerate(layers) if isinstance(layer, nn.Conv2d)]
    norms = [position for position, layer in enumerate(layers) if isinstance(layer, nn.BatchNorm2d)]
    for convolution, norm in zip(convolutions, norms, strict=True):
        layers[convolution], layers[norm] = fuse_conv_bn_eval(layers[convolution], layers[norm]), nn.Identity()
    return nn.Sequential(*layers).to(memory_format=torch.channels_last)


def speed_up(plain: Callable[[], object], variant: Callable[[], object]) -> float:
    def seconds(function: Callable[[], object]) -> float:
        started = time.process_time()
        function()
        return time.process_time() - started

    return statistics.median(seconds(plain) / seconds(variant) for _ in range(REPEATS))


def compare(channels: int, side: int, widths: tuple[int, ...], downsample: str) -> str:
    images = torch.randn(BATCH, side, side, channels).permute(0, 3, 1, 2)
    body = small_cnn(channels, side, 10, widths, downsample)[:-2].to(memory_format=torch.channels_last)
    together, without_norms = grouped(body), folded(body)
    grouping = speed_up(
        lambda: [body(images).square().mean().backward() for _ in range(MEMBERS)],
        lambda: together(images).square().mean().backward(),
    )
    with torch.no_grad():
        folding = speed_up(lambda: body.eval()(images), lambda: without_norms(images))
    return f"{widths} {downsample}: grouped members {grouping:.2f}x; folded norms, without gradient {folding:.2f}x"


if __name__ == "__main__":
    prepare_process(1, Path(tempfile.gettempdir()))
    torch.set_num_threads(1)
    for network in NETWORKS:
        print(compare(*network))
