"""Symmetric cross-entropy: cross-entropy plus its reverse, in which label and prediction change places."""

import math
from typing import Annotated, Literal

from pydantic import Field
from torch import Tensor
from torch.nn import functional

from noisylab.methods.contract import Batch, Method, Task
from noisylab.settings import Number, Weight

LARGEST_SURPRISE = -math.log(1e-7)


class SymmetricLearning(Method):
    name = "sl"
    label = "SL"
    citation = "Wang, Ma, Chen, Luo, Yi and Bailey, Symmetric Cross Entropy, ICCV 2019"

    class Settings(Method.Settings):
        ce_weight: Weight | Literal["auto"] = "auto"
        """The weight of cross-entropy. auto is 6 from 100 classes up, and 0.1 below."""
        reverse_weight: Weight | Literal["auto"] = "auto"
        """The weight of reverse cross-entropy. auto is 0.1 from 100 classes up, and 1 below."""
        log_zero: Annotated[Number, Field(lt=0)] = -9.21
        """What the reverse term takes for the logarithm of 0."""

    def __init__(self, settings: Settings, task: Task) -> None:
        super().__init__(settings, task)
        ce_weight, reverse_weight = (6.0, 0.1) if task.classes >= 100 else (0.1, 1.0)
        self.ce_weight = ce_weight if settings.ce_weight == "auto" else settings.ce_weight
        self.reverse_weight = reverse_weight if settings.reverse_weight == "auto" else settings.reverse_weight

    def loss(self, batch: Batch) -> Tensor:
        surprise = functional.cross_entropy(self.network(batch.images), batch.labels, reduction="none")
        reverse = self.settings.log_zero * (-surprise).expm1()
        return (self.ce_weight * surprise.clamp(max=LARGEST_SURPRISE) + self.reverse_weight * reverse).mean()
