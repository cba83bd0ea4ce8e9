"""A Bayesian network whose weights are independent Gaussians, trained by Bayes by backprop."""

import math
from collections.abc import Iterator
from operator import attrgetter
from typing import Annotated, Any

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import parametrize

from noisylab.methods.common.embeddings import is_frozen
from noisylab.methods.common.posterior import Posterior, Sampled, Uncertain
from noisylab.methods.contract import Epoch, Group, Method, Steps, Task
from noisylab.settings import Count, Fraction, Positive, added

START = math.log(math.expm1(1e-3))


def gaussian_kl(offset: Tensor | float, deviation: Tensor, prior: float) -> Tensor:
    """For each weight, whose mean lies `offset` from the prior's."""
    return (prior / deviation).log() + (deviation.square() + offset**2) / (2 * prior**2) - 0.5


class _Drawn(nn.Module):
    def __init__(self, like: Tensor) -> None:
        super().__init__()
        self.spread = nn.Parameter(torch.full_like(like, START))

    def forward(self, mean: Tensor) -> Tensor:
        return mean + functional.softplus(self.spread) * torch.randn_like(mean)


class MeanFieldSettings(Method.Settings):
    prior_deviation: Positive = added(0.1, as_before=0.1)
    """σ0, of a mean-field network's prior."""
    kl_ramp: Fraction = added(0.8, as_before=0.8)
    """The fraction of the run over which the weight of its KL divergence rises to 1."""


class MeanFieldPosterior(Sampled):
    """On pixels the prior's mean is the weight's own, which the recipe's weight decay holds. On features it is 0."""

    kl_weight: Tensor

    def __init__(self, settings: Any, task: Task, voters: int, *, for_filter: bool) -> None:
        super().__init__(settings, task, voters, for_filter=for_filter)
        self.register_buffer("kl_weight", torch.zeros(()))
        self.weights: list[tuple[nn.Parameter, nn.Parameter]] = []
        for layer in [part for part in self.trained[0].modules() if isinstance(part, nn.Conv2d | nn.Linear)]:
            mean, drawn = layer.get_parameter("weight"), _Drawn(layer.weight)
            parametrize.register_parametrization(layer, "weight", drawn, unsafe=True)
            self.weights.append((mean, drawn.spread))

    def groups(self) -> list[Group]:
        free = {one for pair in self.weights for one in (pair if is_frozen(self.task) else pair[1:])}
        parameters = list(self.trained[0].parameters())
        undecayed = Group([one for one in parameters if one in free], weight_decay=0.0)
        return [Group([one for one in parameters if one not in free]), undecayed]

    def start_epoch(self, epoch: Epoch) -> bool:
        risen = min((epoch.index + 1) / max(self.settings.kl_ramp * epoch.count, 1), 1)
        self.kl_weight.fill_(risen / len(self.task.labels))
        return True

    def regulariser(self) -> Tensor:
        tied, prior = not is_frozen(self.task), self.settings.prior_deviation
        terms = [gaussian_kl(0 if tied else mean, functional.softplus(rho), prior).sum() for mean, rho in self.weights]
        return self.kl_weight * torch.stack(terms).sum()

    def passes(self, epoch: Epoch) -> Iterator[Steps]:
        yield epoch.batches()
        for network in self.draws:
            for name, tensor in network.state_dict().items():
                tensor.copy_(attrgetter(name)(self.trained[0]).detach())

    def vote(self, images: Tensor, learners: Tensor | None = None) -> Tensor:
        if learners is None:
            return super().vote(images)
        return torch.stack([self.trained[0](images) for _ in range(self.voters)]).log_softmax(2)


class MeanField(Uncertain):
    name = "mean_field"
    label = "Mean-field"
    citation = "Blundell, Cornebise, Kavukcuoglu and Wierstra, Weight Uncertainty in Neural Networks, ICML 2015"

    class Settings(MeanFieldSettings):
        draws: Annotated[Count, Field(le=1_000)] = 5
        """The count of draws whose probabilities are averaged."""

    def make_posterior(self) -> Posterior:
        return MeanFieldPosterior(self.settings, self.task, self.settings.draws, for_filter=False)
