"""A trained method's networks, and how a stored model must combine them to predict as the method does."""

from functools import partial
from typing import NamedTuple, get_args

import numpy as np
import torch
from torch import nn

from noisylab.classifier.model import Combine, vote
from noisylab.errors import NoisylabError
from noisylab.methods.common.posterior import voting_networks
from noisylab.training.data.feeds import Feed
from noisylab.training.device import Network
from noisylab.training.evaluation import apply, predict_each
from noisylab.training.loop import Trainer

_TRIAL = 32


class Voters(NamedTuple):
    networks: list[nn.Module]
    combine: Combine

    def probabilities(self, feed: Feed) -> np.ndarray:
        """In float32, as `predict` computes them."""
        return apply(partial(vote, self.networks, combine=self.combine), feed).cpu().numpy()


def find_voters(trainer: Trainer, title: str, trial: int = _TRIAL) -> Voters:
    """Found by trial, since a plug-in's `predict` may be any code, and a model holds none."""
    networks = [network for method in trainer.methods for network in voting_networks(method)]
    feed, rows = trainer.data.train, np.arange(min(trial, len(trainer.data.train)))
    if all(isinstance(network, Network) for network in networks):
        own = predict_each(trainer.methods, feed, rows).mean((0, 1))
        for combine in get_args(Combine):
            stored = apply(partial(vote, networks, combine=combine), feed, rows).cpu()
            if torch.allclose(own, stored, atol=1e-3):
                return Voters([network.get_submodule("body") for network in networks], combine)
    raise NoisylabError(
        f"a stored model could not predict as {title} does. A model averages the probabilities of the networks that"
        " `task.new_network` makes, or sums or averages their logits."
    )
