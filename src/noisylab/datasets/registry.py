"""The datasets that params.yaml can name. Planning imports this, so it imports no reader."""

from noisylab.datasets.source import Source
from noisylab.noise.human_sets import HUMAN_ENTRIES

# Classes that look alike: boot to sneaker, sneaker to sandal, pullover to shirt, coat and dress to each other.
_FASHION_MAP = {9: 7, 7: 5, 2: 6, 4: 3, 3: 4}
# Patrini et al. (2017): truck to automobile, bird to airplane, deer to horse, cat and dog to each other.
_CIFAR10_MAP = {9: 1, 2: 0, 4: 7, 3: 5, 5: 3}
# Cycles through blocks of five class numbers, as in published code. The blocks are not the superclasses.
_CIFAR100_MAP = {label: label - label % 5 + (label + 1) % 5 for label in range(100)}

SOURCES: dict[str, Source] = {
    "fashion_sample": Source(
        label="Fashion-MNIST sample",
        reader="noisylab.datasets.fashion_sample",
        side=28,
        train_size=4_000,
        class_count=10,
        keys=(),
        class_map=_FASHION_MAP,
    ),
    "fashion_mnist": Source(
        label="Fashion-MNIST",
        reader="noisylab.datasets.fashion_mnist",
        side=28,
        train_size=60_000,
        class_count=10,
        class_map=_FASHION_MAP,
    ),
    "cifar10": Source(
        label="CIFAR-10",
        reader="noisylab.datasets.cifar",
        side=32,
        train_size=50_000,
        class_count=10,
        keys=("path", "human_labels"),
        human_labels=tuple(HUMAN_ENTRIES["cifar10"]),
        class_map=_CIFAR10_MAP,
    ),
    "cifar100": Source(
        label="CIFAR-100",
        reader="noisylab.datasets.cifar",
        side=32,
        train_size=50_000,
        class_count=100,
        keys=("path", "human_labels"),
        human_labels=tuple(HUMAN_ENTRIES["cifar100"]),
        class_map=_CIFAR100_MAP,
    ),
    "tiny_imagenet": Source(
        label="Tiny-ImageNet",
        reader="noisylab.datasets.tiny_imagenet",
        side=64,
        train_size=100_000,
        class_count=200,
    ),
    "webvision50": Source(
        label="WebVision-50",
        reader="noisylab.datasets.webvision",
        side=None,
        train_size=65_944,
        class_count=50,
        test_sets=("webvision", "ilsvrc12"),
        true_labels=False,
        private=True,
        keys=("path", "ilsvrc12_path"),
    ),
    "clothing1m": Source(
        label="Clothing1M",
        reader="noisylab.datasets.clothing1m",
        side=None,
        train_size=1_000_000,
        class_count=14,
        has_validation=True,
        true_labels=False,
        private=True,
    ),
    "food101n": Source(
        label="Food-101N",
        reader="noisylab.datasets.food101n",
        side=None,
        train_size=310_009 - 4_741,  # less the verified validation images
        class_count=101,
        has_validation=True,
        true_labels=False,
        private=True,
        keys=("path", "food101_path"),
    ),
}

FOLDER = Source(
    label="Folder",
    reader="noisylab.datasets.folder",
    side=None,
    train_size=None,
    class_count=None,
    true_labels=False,
    private=True,
    keys=("path", "labels", "test_labels"),
)
"""What `kind: folder` stands for."""
