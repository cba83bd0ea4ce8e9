"""The datasets that params.yaml can name. Planning imports this, so it imports no reader."""

from functools import partial

from noisylab.datasets.source import Source

# Classes that look alike: boot to sneaker, sneaker to sandal, pullover to shirt, coat and dress to each other.
_FASHION_MAP = {9: 7, 7: 5, 2: 6, 4: 3, 3: 4}
# Patrini et al. (2017): truck to automobile, bird to airplane, deer to horse, cat and dog to each other.
_CIFAR10_MAP = {9: 1, 2: 0, 4: 7, 3: 5, 5: 3}
# Cycles through blocks of five class numbers, as in published code. The blocks are not the superclasses.
_CIFAR100_MAP = {label: label - label % 5 + (label + 1) % 5 for label in range(100)}

_fashion = partial(Source, side=28, class_count=10, class_map=_FASHION_MAP)
_cifar = partial(Source, reader="datasets.cifar", side=32, train_size=50_000, keys=("path", "human_labels"))
_real_noise = partial(Source, side=None, true_labels=False, private=True)

SOURCES: dict[str, Source] = {
    "fashion_sample": _fashion("Fashion-MNIST sample", "datasets.fashion_sample", train_size=4_000, keys=()),
    "fashion_mnist": _fashion("Fashion-MNIST", "datasets.fashion_mnist", train_size=60_000),
    "cifar10": _cifar("CIFAR-10", class_count=10, class_map=_CIFAR10_MAP),
    "cifar100": _cifar("CIFAR-100", class_count=100, class_map=_CIFAR100_MAP),
    "tiny_imagenet": Source("Tiny-ImageNet", "datasets.tiny_imagenet", side=64, train_size=100_000, class_count=200),
    "webvision50": _real_noise(
        "WebVision-50",
        "datasets.webvision",
        train_size=65_944,
        class_count=50,
        test_sets=("webvision", "ilsvrc12"),
        keys=("path", "ilsvrc12_path"),
    ),
    "clothing1m": _real_noise(
        "Clothing1M", "datasets.clothing1m", train_size=1_000_000, class_count=14, has_validation=True
    ),
    "food101n": _real_noise(
        "Food-101N",
        "datasets.food101n",
        train_size=310_009 - 4_741,  # less the verified validation images
        class_count=101,
        has_validation=True,
        keys=("path", "food101_path"),
    ),
}

FOLDER = _real_noise(
    "Folder",
    "datasets.folder",
    train_size=None,
    class_count=None,
    keys=("path", "labels", "test_labels", "decisions"),
)
"""What `kind: folder` stands for."""

PLUGGED = Source("", "datasets.returned", side=None, train_size=None, class_count=None, private=True)
"""A plug-in's dataset."""
OUTLIERS = {"cifar10": "cifar100", "cifar100": "cifar10"}
"""Where open-set noise comes from unless the user says. The two share no class."""
