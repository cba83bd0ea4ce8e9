"""Decorators that give a plug-in's networks, label noises, datasets and metrics a name in params.yaml."""

from collections.abc import Callable
from typing import TypeVar

from noisylab.errors import NoisylabError
from noisylab.plugins.definitions import define

__all__ = ["dataset", "label_noise", "metric", "network"]

Function = TypeVar("Function", bound=Callable[..., object])


def network(name: str) -> Callable[[Function], Function]:
    """For `function(channels, size, classes)`, which gives a new nn.Module from images to logits."""
    return define("network", name)


def label_noise(name: str) -> Callable[[Function], Function]:
    """For `function(labels, classes, rate, rng)`, which gives the noisy labels. It may also take `images`."""
    return define("label_noise", name)


def dataset(name: str, *, true_labels: bool = True) -> Callable[[Function], Function]:
    """For a function that gives `{"train": (images, labels), "test": ...}`. It may take `path`.

    `true_labels=False` says that the training labels carry noise of their own, of which nothing is known.
    """
    return define("dataset", name, true_labels)


def metric(
    name: str, *, higher_is_better: bool | None = None, label: str | None = None, digits: int = 3
) -> Callable[[Function], Function]:
    """For a function that gives one number from a run's last predictions on a test set. A table's `show` names it.

    The function gets, as NumPy arrays, the arguments that it names: `probabilities` of shape (N, C), and `labels`,
    `predictions`, `confidences` and `label_probabilities` of shape (N,). Without `higher_is_better`, no row is bold or
    wins by it. `label` and `digits` say how a rendered table shows it.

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
