"""Decorators that give a plug-in's networks, label noises, datasets and metrics a name in params.yaml."""

from collections.abc import Callable
from typing import TypeVar

from noisylab.errors import NoisylabError
from noisylab.plugins.definitions import define

__all__ = ["dataset", "label_noise", "metric", "network"]

Function = TypeVar("Function", bound=Callable[..., object])


def network(name: str) -> Callable[[Function], Function]:
    """Register a network, so that a recipe can name it as `network`.

    The decorated function takes `(channels, size, classes)`, where `size` is the side of an image in pixels. It returns
    a new `nn.Module` that maps a batch of images to logits.

    Args:
        name: The network's name in params.yaml.

    Example:
        @extend.network("flat")
        def flat(channels, size, classes):
            return nn.Sequential(nn.Flatten(), nn.Linear(channels * size * size, classes))
    """
    return define("network", name)


def label_noise(name: str) -> Callable[[Function], Function]:
    """Register a kind of label noise, so that a table can list it under `noises`.

    The decorated function takes `(labels, classes, rate, rng)` and returns the noisy labels as a NumPy array. `classes`
    is the number of classes, and `rng` is a NumPy generator. If the function has an argument `images`, it gets the
    images too.

    Args:
        name: The name of the noise in params.yaml.

    Example:
        @extend.label_noise("next_class")
        def next_class(labels, classes, rate, rng):
            return np.where(rng.random(len(labels)) < rate, (labels + 1) % classes, labels)
    """
    return define("label_noise", name)


def dataset(name: str, *, true_labels: bool = True) -> Callable[[Function], Function]:
    """Register a dataset, so that a table can list it under `datasets`.

    The decorated function returns `{"train": (images, labels), "test": (images, labels)}`. If it has an argument
    `path`, it gets the dataset's `path` from params.yaml.

    Args:
        name: The dataset's name in params.yaml.
        true_labels: Set this to False if the training labels are already noisy, and the true ones are unknown.

    Example:
        @extend.dataset("arrays")
        def arrays(path):
            data = np.load(path)
            return {split: (data[f"{split}_images"], data[f"{split}_labels"]) for split in ("train", "test")}
    """
    return define("dataset", name, true_labels)


def metric(
    name: str, *, higher_is_better: bool | None = None, label: str | None = None, digits: int = 3
) -> Callable[[Function], Function]:
    """Register a metric, so that a table can list it under `show`.

    The decorated function returns one number from a run's predictions on a test set after the last epoch. It gets the
    arguments that it names, as NumPy arrays: `probabilities` of shape (N, C), and `labels`, `predictions`,
    `confidences` and `label_probabilities` of shape (N,). N is the number of test images, and C that of classes.

    Args:
        name: The metric's name in params.yaml.
        higher_is_better: Which direction is better. If it is None, tables do not rank methods by this metric, and
            print none of its values in bold.
        label: The column's heading. By default, it is the name.
        digits: The number of decimals that tables print.

    Example:
        @extend.metric("nll", higher_is_better=False)
        def nll(label_probabilities):
            return -np.log(label_probabilities.clip(1e-12)).mean()
    """
    for argument, value, is_valid, wanted in (
        ("higher_is_better", higher_is_better, isinstance(higher_is_better, bool | None), "True, False or None"),
        ("label", label, isinstance(label, str | None), "text"),
        ("digits", digits, type(digits) is int and 0 <= digits <= 10, "a whole number from 0 to 10"),
    ):
        if not is_valid:
            raise NoisylabError(f"`extend.metric` has `{argument}={value!r}`, which must be {wanted}")
    return define("metric", name, label=label or name, digits=digits, higher_is_better=higher_is_better)
