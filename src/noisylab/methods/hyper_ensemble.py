"""A hyperparameter ensemble: networks with random settings, of which held-out labels choose a few."""

import math
from collections.abc import Iterator
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from noisylab.methods.common.objectives import pick
from noisylab.methods.common.posterior import Posterior, Uncertain
from noisylab.methods.contract import Epoch, Group, Method, Steps
from noisylab.settings import Count, added

HELD_OUT, MOST_VOTES = 0.05, 4
"""The second is for each member, and ends a search whose gains only shrink."""


def choose_greedily(chances: Tensor, most: int) -> list[int]:
    """With replacement, from the (K, V) probabilities that K networks give V labels. At most `most` differ."""
    chosen: list[int] = []
    best = math.inf
    while len(set(chosen)) < most and len(chosen) < MOST_VOTES * most:
        losses = -((chances[chosen].sum(0) + chances) / (len(chosen) + 1)).clamp(min=1e-12).log().mean(1)
        if chosen and not losses.min() < best - 1e-7:
            break
        best = float(losses.min())
        chosen.append(int(losses.argmin()))
    return chosen


def _log_uniform(low: float, high: float, count: int) -> Tensor:
    return low * (high / low) ** torch.rand(count)


class HyperSettings(Method.Settings):
    candidates: Annotated[Count, Field(le=100)] = added(3, as_before=3)
    """How many networks a hyperparameter ensemble trains for each of its members."""


class HyperPosterior(Posterior):
    """The first candidate has the recipe's settings. Under the filter only the chosen ones train after the warm-up."""

    smoothing: Tensor
    votes: Tensor

    def build_networks(self) -> list[nn.Module]:
        count, samples = self.settings.candidates * self.voters, len(self.task.labels)
        self.decays = [None, *(2 * _log_uniform(0.01 / samples, 100 / samples, count - 1)).tolist()]
        self.register_buffer("smoothing", torch.cat([torch.zeros(1), _log_uniform(1e-5, 0.2, count - 1)]))
        self.register_buffer("votes", torch.ones(count, dtype=torch.int64))
        self.held_out = torch.randperm(samples)[: math.ceil(HELD_OUT * samples)].numpy()
        self.learning, self.voting = list(range(count)), list(range(count))
        return [self.task.new_network() for _ in range(count)]

    def groups(self) -> list[Group]:
        return [Group(one.parameters(), weight_decay=own) for one, own in zip(self.trained, self.decays, strict=True)]

    def _is_settled(self, epoch: Epoch) -> bool:
        return self.for_filter and epoch.index > 0 and epoch.reached(self.task.recipe.warmup)

    def _chosen(self) -> list[int]:
        return np.repeat(np.arange(len(self.votes)), self.votes.tolist()).tolist()

    def start_epoch(self, epoch: Epoch) -> bool:
        if settled := self._is_settled(epoch):
            self.learning = sorted(set(chosen := self._chosen()))
            self.voting = [self.learning.index(one) for one in chosen]
        return settled

    def passes(self, epoch: Epoch) -> Iterator[Steps]:
        """Where the run has no validation data, some training samples are held out for as long as it chooses."""
        settled, own = self._is_settled(epoch), epoch.validation_labels is None
        yield epoch.batches(epoch.pool[~np.isin(epoch.pool, self.held_out)] if own and not settled else None)
        if settled:
            return
        labels = self.task.labels[self.held_out] if epoch.validation_labels is None else epoch.validation_labels.cpu()
        logits = (epoch.logits(one, self.held_out) if own else epoch.validation_logits(one) for one in self.trained)
        chosen = choose_greedily(torch.stack([pick(one.softmax(1).cpu(), labels) for one in logits]), self.voters)
        self.votes.copy_(torch.tensor(chosen).bincount(minlength=len(self.votes)))

    def learners(self, images: Tensor) -> Tensor:
        return torch.stack([self.trained[one](images) for one in self.learning]).log_softmax(2)

    def fit(self, losses: Tensor, log_probs: Tensor) -> Tensor:
        smoothing = torch.stack([self.smoothing[one] for one in self.learning])
        return torch.lerp(losses, -log_probs.mean(2), smoothing[:, None])

    def members(self) -> list[nn.Module]:
        return [self.trained[one] for one in self._chosen()]

    def vote(self, images: Tensor, learners: Tensor | None = None) -> Tensor:
        return super().vote(images) if learners is None else torch.stack([learners[one] for one in self.voting])


class HyperEnsemble(Uncertain):
    name = "hyper_ensemble"
    label = "Hyper-ensemble"
    citation = "Wenzel, Snoek, Tran and Jenatton, Hyperparameter Ensembles, NeurIPS 2020"
    joint = True

    class Settings(HyperSettings):
        pass

    @classmethod
    def members(cls, settings: Any, asked: int | None, usual: int) -> int:
        return asked or usual

    def make_posterior(self) -> Posterior:
        return HyperPosterior(self.settings, self.task, self.task.members, for_filter=False)
