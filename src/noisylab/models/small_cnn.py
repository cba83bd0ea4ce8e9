"""Two small networks for CPUs."""

from collections.abc import Sequence

from torch import Tensor, nn

LARGEST_MAP = 4


def small_cnn(channels: int, side: int, classes: int, widths: Sequence[int], downsample: str) -> nn.Module:
    """Blocks of convolution, halving, batch norm and ReLU, then one linear layer on the whole feature map."""
    layers: list[nn.Module] = []
    for width in widths:
        layers += _halving(channels, width, downsample)
        channels, side = width, (side + 1) // 2
    if side > LARGEST_MAP:
        layers.append(nn.AdaptiveAvgPool2d(LARGEST_MAP))
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(channels * min(side, LARGEST_MAP) ** 2, classes))


class _Residual(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


def _normalised(convolution: nn.Conv2d, *between: nn.Module) -> list[nn.Module]:
    return [convolution, *between, nn.BatchNorm2d(convolution.out_channels), nn.ReLU(inplace=True)]


def _halving(channels: int, width: int, downsample: str) -> list[nn.Module]:
    if downsample == "pool":
        # Pooling before the norm and the ReLU leaves them a quarter of the work.
        return _normalised(nn.Conv2d(channels, width, 3, padding=1, bias=False), nn.MaxPool2d(2, ceil_mode=True))
    return _normalised(nn.Conv2d(channels, width, 3, stride=2, padding=1, bias=False))


def compact_cnn(channels: int, classes: int, widths: Sequence[int], depth: int, downsample: str) -> nn.Module:
    """A residual network that learns CIFAR from scratch in well under an hour on one CPU core.

    Each stage halves the image and adds a residual block of `depth` convolutions.
    No layer works at the image's full size, which is where a ResNet for small images spends most of its memory traffic.
    """
    layers = _normalised(nn.Conv2d(channels, widths[0], 4, stride=2, padding=1, bias=False))
    for stage, width in enumerate(widths):
        if stage:
            layers += _halving(widths[stage - 1], width, downsample)
        convolutions = (nn.Conv2d(width, width, 3, padding=1, bias=False) for _ in range(depth))
        layers.append(_Residual(*(layer for convolution in convolutions for layer in _normalised(convolution))))
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(widths[-1], classes))
