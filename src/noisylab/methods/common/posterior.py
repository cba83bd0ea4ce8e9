"""A model of uncertainty: where an ensemble's members come from, if they are not plain separate networks."""

import copy
import math
from collections.abc import Iterator
from typing import Any, ClassVar, Self

import torch
from torch import Tensor, nn

from noisylab.methods.common.objectives import pick
from noisylab.methods.common.scheduled import Scheduled
from noisylab.methods.contract import Batch, Epoch, Group, Method, Steps, Task


def log_mean(log_probs: Tensor) -> Tensor:
    """(M, B, C) log-probabilities to the (B, C) log of their mean."""
    return log_probs.logsumexp(0) - math.log(len(log_probs))


class Posterior(nn.Module):
    """It makes the networks that train, and its method holds them. `voters` is the count of members that predict."""

    pulls_together: ClassVar[bool] = True
    """Whether the confidence filter's penalty applies."""

    def __init__(self, settings: Any, task: Task, voters: int, *, for_filter: bool) -> None:
        super().__init__()
        self.settings, self.task, self.voters, self.for_filter = settings, task, voters, for_filter
        self.trained = self.build_networks()

    def build_networks(self) -> list[nn.Module]:
        return [self.task.new_network()]

    def groups(self) -> list[Group]:
        return [Group(network.parameters()) for network in self.trained]

    def start_epoch(self, epoch: Epoch) -> bool:
        """Gives whether the members can vote yet."""
        return True

    def passes(self, epoch: Epoch) -> Iterator[Steps]:
        yield epoch.batches()

    def learners(self, images: Tensor) -> Tensor:
        """(K, B, C) log-probabilities of what trains in this step."""
        return self.trained[0](images).log_softmax(1)[None]

    def fit(self, losses: Tensor, log_probs: Tensor) -> Tensor:
        """The learners' (K, B) losses, from the method's."""
        return losses

    def regulariser(self) -> Tensor | float:
        return 0.0

    def members(self) -> list[nn.Module]:
        """One that counts twice stands twice."""
        raise NotImplementedError

    def vote(self, images: Tensor, learners: Tensor | None = None) -> Tensor:
        """(M, B, C) log-probabilities. In training, the learners' are at hand."""
        members = self.members()
        each = {network: network(images) for network in dict.fromkeys(members)}
        return torch.stack([each[network] for network in members]).log_softmax(2)


class Sampled(Posterior):
    """Its members are plain networks, which get drawn weights as an epoch ends, and never train."""

    def __init__(self, settings: Any, task: Task, voters: int, *, for_filter: bool) -> None:
        super().__init__(settings, task, voters, for_filter=for_filter)
        self.draws = nn.ModuleList(copy.deepcopy(self.trained[0]) for _ in range(voters)).requires_grad_(False).eval()

    def train(self, mode: bool = True) -> Self:
        return super().train(False)

    def members(self) -> list[nn.Module]:
        return list(self.draws)


class Uncertain(Scheduled):
    """A model of uncertainty alone, with cross-entropy."""

    posterior: Posterior

    @classmethod
    def members(cls, settings: Any, asked: int | None, usual: int) -> int:
        return 1

    def make_posterior(self) -> Posterior:
        raise NotImplementedError

    def build_networks(self) -> list[nn.Module]:
        self.posterior = self.make_posterior()
        return self.posterior.trained

    def groups(self, stage: str) -> list[Group]:
        return self.posterior.groups()

    def start_epoch(self, epoch: Epoch) -> None:
        self.posterior.start_epoch(epoch)

    def passes(self, epoch: Epoch) -> Iterator[Steps]:
        return self.posterior.passes(epoch)

    def loss(self, batch: Batch) -> Tensor:
        self.require_epoch()
        log_probs = self.posterior.learners(batch.images)
        fit = self.posterior.fit(-pick(log_probs, batch.labels), log_probs)
        return fit.sum(0).mean() + self.posterior.regulariser()

    def predict(self, images: Tensor) -> Tensor:
        return self.posterior.vote(images).exp().mean(0)


def voting_networks(method: Method) -> list[nn.Module]:
    """Those whose predictions a stored model must combine."""
    posterior = next((child for child in method.children() if isinstance(child, Posterior)), None)
    return list(method.networks) if posterior is None else posterior.members()
