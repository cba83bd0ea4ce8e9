"""The passes over the data that a method may ask of an epoch, beside those that train."""

import itertools
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from noisylab.errors import NoisylabError
from noisylab.methods.contract import shuffled_batches
from noisylab.models.penultimate import logits_and_features
from noisylab.training.data.feeds import Feed
from noisylab.training.evaluation import apply
from noisylab.utils.streams import Seed, pass_generator


def _features(network: nn.Module, images: Tensor) -> Tensor:
    return logits_and_features(network, images)[1]


def _in_evaluation(network: nn.Module, compute: Callable[[], Tensor]) -> Tensor:
    was_training = network.training
    network.eval()
    result = compute()
    network.train(was_training)
    return result


class Passes:
    """Each augmented pass has a seed of its own, counted on from `seed`."""

    def __init__(self, train: Feed, validation: Feed | None, batch_size: int, seed: Seed) -> None:
        self._train, self._validation, self._batch_size = train, validation, batch_size
        self._seeds = ((*seed, call) for call in itertools.count())

    def logits(self, network: nn.Module, samples: np.ndarray | None = None, augment: bool = False) -> Tensor:
        seed = next(self._seeds) if augment else None
        return _in_evaluation(network, lambda: apply(network, self._train, samples, seed))

    def features(self, network: nn.Module, samples: np.ndarray | None = None, augment: bool = False) -> Tensor:
        seed = next(self._seeds) if augment else None
        return _in_evaluation(network, lambda: apply(partial(_features, network), self._train, samples, seed))

    def validation_logits(self, network: nn.Module) -> Tensor:
        if (feed := self._validation) is None:
            raise NoisylabError("the method needs validation data. Give the recipe a `validation` share, such as 0.1.")
        return _in_evaluation(network, lambda: apply(network, feed))

    @torch.no_grad()
    def refit_batch_norm(self, network: nn.Module, samples: np.ndarray | None = None) -> None:
        momenta = {norm: norm.momentum for norm in network.modules() if isinstance(norm, _BatchNorm)}
        if not momenta:
            return
        seed, was_training, seen = next(self._seeds), network.training, 0
        samples = np.arange(len(self._train)) if samples is None else samples
        steps = shuffled_batches(samples, self._batch_size, pass_generator(seed))
        network.train()
        for batch in self._train.batches(steps, seed):
            seen += len(batch.index)
            for norm in momenta:
                norm.momentum = len(batch.index) / seen
            network(batch.images)
        for norm, momentum in momenta.items():
            norm.momentum = momentum
        network.train(was_training)
