"""SWAG: a Gaussian over the weights, fitted to snapshots of SGD."""

import math
from collections.abc import Iterator
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from noisylab.methods.common.posterior import Posterior, Sampled, Uncertain
from noisylab.methods.contract import Epoch, Method, Steps, Task
from noisylab.settings import Count, Fraction, added


class Moments(nn.Module):
    count: Tensor
    mean: Tensor
    variance: Tensor
    deviations: Tensor

    def __init__(self, size: int, rank: int) -> None:
        super().__init__()
        self.register_buffer("count", torch.zeros((), dtype=torch.int64))
        for name, shape in {"mean": (size,), "variance": (size,), "deviations": (rank, size)}.items():
            self.register_buffer(name, torch.zeros(shape))

    def add(self, weights: Tensor) -> None:
        """Welford's update, since the difference of two means loses a small variance in float32."""
        count, before = int(self.count.add_(1)), weights - self.mean
        self.mean += before / count
        self.variance.lerp_(before * (weights - self.mean), 1 / count)
        self.deviations[(count - 1) % len(self.deviations)] = weights - self.mean

    def draw(self) -> Tensor:
        noise, rank = self.variance.clamp(min=1e-30).sqrt() * torch.randn_like(self.mean), len(self.deviations)
        if (rank := min(int(self.count), rank)) >= 2:
            noise += torch.randn(rank, device=noise.device) @ self.deviations[:rank] / math.sqrt(rank - 1)
        return self.mean + math.sqrt(0.5) * noise


class SwagSettings(Method.Settings):
    collect_after: Fraction | None = added(None, as_before=None)
    """The fraction of the run after which SWAG takes snapshots. By default it has two when the warm-up ends."""
    rank: Annotated[Count, Field(le=1_000)] = added(20, as_before=20)
    """K: the count of snapshots whose deviations from the mean SWAG keeps."""


class SwagPosterior(Sampled):
    pulls_together = False
    drawn: Tensor
    """How many of `draws` vote."""

    def __init__(self, settings: Any, task: Task, voters: int, *, for_filter: bool) -> None:
        super().__init__(settings, task, voters, for_filter=for_filter)
        self.moments = Moments(sum(one.numel() for one in self.trained[0].parameters()), settings.rank)
        self.register_buffer("drawn", torch.zeros((), dtype=torch.int64))

    def start_epoch(self, epoch: Epoch) -> bool:
        return int(self.moments.count) >= 2

    def first_snapshot(self, epoch: Epoch) -> int:
        after = self.settings.collect_after
        return min(epoch.at(self.task.recipe.warmup) - 2 if after is None else epoch.at(after), epoch.count - 1)

    def passes(self, epoch: Epoch) -> Iterator[Steps]:
        """Alone, the mean stands in for the draws until the last epoch, since each costs a pass over the data."""
        yield epoch.batches()
        if epoch.index < self.first_snapshot(epoch):
            return
        self.moments.add(torch.cat([one.detach().flatten() for one in self.trained[0].parameters()]))
        drawing = self.for_filter or epoch.index == epoch.count - 1
        self.drawn.fill_(self.voters if drawing else 1)
        for network in self.members():
            parameters = list(network.parameters())
            values = (self.moments.draw() if drawing else self.moments.mean).split([one.numel() for one in parameters])
            for parameter, value in zip(parameters, values, strict=True):
                parameter.copy_(value.view(parameter.shape))
            epoch.refit_batch_norm(network, epoch.pool)

    def members(self) -> list[nn.Module]:
        return list(self.draws)[: int(self.drawn)] or self.trained

    def vote(self, images: Tensor, learners: Tensor | None = None) -> Tensor:
        if learners is None:
            return super().vote(images)
        return torch.stack([network(images) for network in self.draws]).log_softmax(2)


class Swag(Uncertain):
    name = "swag"
    label = "SWAG"
    citation = "Maddox, Garipov, Izmailov, Vetrov and Wilson, A Simple Baseline for Bayesian Uncertainty, NeurIPS 2019"

    class Settings(SwagSettings):
        collect_after: Fraction = 161 / 300
        """The fraction of the run after which snapshots are taken."""
        final_rate: Fraction = 0.1
        """The share of the recipe's learning rate that is left by then, and stays."""
        draws: Annotated[Count, Field(le=1_000)] = 30
        """The count of draws whose probabilities are averaged."""

    def make_posterior(self) -> Posterior:
        return SwagPosterior(self.settings, self.task, self.settings.draws, for_filter=False)

    def decay(self, epoch: Epoch) -> float:
        done = epoch.index / max(epoch.at(self.settings.collect_after), 1)
        return float(np.interp(done, [0.5, 0.9], [1, self.settings.final_rate]))
