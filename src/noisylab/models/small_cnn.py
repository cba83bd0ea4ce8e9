"""A small network for CPUs."""

from collections.abc import Sequence

from torch import nn

LARGEST_MAP = 4


def small_cnn(channels: int, side: int, classes: int, widths: Sequence[int], downsample: str) -> nn.Module:
    """Blocks of convolution, halving, batch norm and ReLU, then one linear layer on the whole feature map."""
    layers: list[nn.Module] = []
    for width in widths:
        if downsample == "pool":
            # Pooling before the norm and the ReLU leaves them a quarter of the work.
            layers += [nn.Conv2d(channels, width, 3, padding=1, bias=False), nn.MaxPool2d(2, ceil_mode=True)]
        else:
            layers.append(nn.Conv2d(channels, width, 3, stride=2, padding=1, bias=False))
        layers += [nn.BatchNorm2d(width), nn.ReLU(inplace=True)]
        channels, side = width, (side + 1) // 2
    if side > LARGEST_MAP:
        layers.append(nn.AdaptiveAvgPool2d(LARGEST_MAP))
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(channels * min(side, LARGEST_MAP) ** 2, classes))
