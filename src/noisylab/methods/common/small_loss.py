"""What Co-teaching and its relatives share: two networks, and a rising share of each batch that is dropped."""

from typing import Any, Literal

import torch
from torch import Tensor

from noisylab.methods.common.objectives import pick
from noisylab.methods.common.predictions import pool_predictions
from noisylab.methods.common.scheduled import Scheduled
from noisylab.methods.contract import Epoch, Method, Task
from noisylab.settings import Fraction


def estimate_noise_rate(probabilities: Tensor, labels: Tensor) -> float:
    """Of the samples that are confidently put in a class, the share whose given label is another.

    A probability is confident if it reaches the mean that its class gets on the samples with that label.
    """
    classes, own = probabilities.shape[1], pick(probabilities, labels)
    bars = (labels.bincount(own, classes) / labels.bincount(minlength=classes)).nan_to_num(torch.inf)
    confidence, guess = torch.where(probabilities >= bars, probabilities, 0).max(1)
    confident = confidence > 0
    return int((confident & (guess != labels)).sum()) / max(int(confident.sum()), 1)


def remembered(count: Tensor | int, forget_rate: Tensor) -> Tensor:
    """How many of `count` samples are kept. The margin stops rounding error from costing a sample."""
    return ((1 - forget_rate) * count + 1e-3).floor()


class ToldTheRate(Scheduled):
    class Settings(Method.Settings):
        noise_rate: Fraction | Literal["known", "estimate"] = "known"
        """τ: the share of each batch that is dropped in the end. known is the true rate, or failing that estimate."""

    noise_rate: Tensor
    """NaN until it has been estimated."""

    def __init__(self, settings: Settings, task: Task) -> None:
        super().__init__(settings, task)
        rate = task.noise_rate if isinstance(settings.noise_rate, str) else settings.noise_rate
        self.register_buffer("noise_rate", torch.tensor(torch.nan if rate is None else rate))

    @classmethod
    def privileged(cls, settings: Any) -> bool:
        return settings.noise_rate == "known"

    def start_epoch(self, epoch: Epoch) -> None:
        if self.noise_rate.isnan() and epoch.index >= max(epoch.at(self.task.recipe.warmup), 1):
            rates = [estimate_noise_rate(*pool_predictions(network, epoch, self.task)) for network in self.networks]
            self.noise_rate.fill_(sum(rates) / len(rates))
            epoch.warn(f"the noise rate was estimated as {float(self.noise_rate):.0%}; set noise_rate to give your own")


class SmallLoss(ToldTheRate):
    joint = True
    forget_rate: Tensor

    def __init__(self, settings: ToldTheRate.Settings, task: Task) -> None:
        super().__init__(settings, task)
        self.register_buffer("forget_rate", torch.zeros(()))

    @classmethod
    def members(cls, settings: Any, asked: int | None, usual: int) -> int:
        return 2

    def start_epoch(self, epoch: Epoch) -> None:
        super().start_epoch(epoch)
        ramp = max(epoch.at(self.task.recipe.warmup), 1)
        self.forget_rate.copy_(self.noise_rate.nan_to_num(0) * min(epoch.index / max(ramp - 1, 1), 1))

    def remembered(self, count: Tensor | int) -> Tensor:
        return remembered(count, self.forget_rate)

    def both(self, images: Tensor) -> Tensor:
        """(2, B, C) log-probabilities."""
        return torch.stack([network(images) for network in self.networks]).log_softmax(-1)

    def predict(self, images: Tensor) -> Tensor:
        return self.both(images).exp()
