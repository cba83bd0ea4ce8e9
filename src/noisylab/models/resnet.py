"""ResNet-18 and ResNet-34 from torchvision, and the pre-activation ResNet-18, with stems that suit the image size."""

from torch import Tensor, nn
from torch.nn import functional

LARGEST_SMALL_SIDE = 64

WIDTHS = (64, 128, 256, 512)


def resnet(name: str, channels: int, side: int, classes: int, initialization: str = "kaiming") -> nn.Module:
    # torchvision takes seconds to import, which jobs on the small CNN should not pay.
    from torchvision.models import get_model

    network = get_model(name, weights=None, num_classes=classes)
    if side <= LARGEST_SMALL_SIDE:
        network.conv1 = nn.Conv2d(channels, 64, 3, padding=1, bias=False)
        network.maxpool = nn.Identity()
    else:
        network.conv1 = nn.Conv2d(channels, 64, 7, stride=2, padding=3, bias=False)
    nn.init.kaiming_normal_(network.conv1.weight, mode="fan_out", nonlinearity="relu")
    if initialization == "pytorch":
        # Batch norm hides the weights' scale from the output, but a step moves smaller weights further.
        for layer in network.modules():
            if isinstance(layer, nn.Conv2d):
                layer.reset_parameters()
    return network


class PreActBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.bn1, self.conv1 = nn.BatchNorm2d(inputs), nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
        self.bn2, self.conv2 = nn.BatchNorm2d(outputs), nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False)
        self.shortcut = nn.Conv2d(inputs, outputs, 1, stride, bias=False) if stride > 1 else None

    def forward(self, x: Tensor) -> Tensor:
        active = functional.relu(self.bn1(x))
        residual = self.conv2(functional.relu(self.bn2(self.conv1(active))))
        return residual + (x if self.shortcut is None else self.shortcut(active))


def preact_resnet18(channels: int, side: int, classes: int) -> nn.Module:
    """ResNet-18 with pre-activation (He et al., ECCV 2016), in the form that papers on noisy labels use.

    As theirs, it has batch norm and a ReLU after the stem and none before the pooling, so features are signed.
    """
    small = side <= LARGEST_SMALL_SIDE
    first = nn.Conv2d(channels, 64, 3, 1, 1, bias=False) if small else nn.Conv2d(channels, 64, 7, 2, 3, bias=False)
    stem = nn.Sequential(first, nn.BatchNorm2d(64), nn.ReLU(inplace=True), *([] if small else [nn.MaxPool2d(3, 2, 1)]))
    stages = [
        nn.Sequential(PreActBlock(inputs, width, width // inputs), PreActBlock(width, width, 1))
        for inputs, width in zip((64, *WIDTHS), WIDTHS, strict=False)
    ]
    return nn.Sequential(stem, *stages, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(WIDTHS[-1], classes))
