"""Symmetric cross-entropy: cross-entropy plus its reverse, in which label and prediction change places."""

import math
from typing import Annotated, Any, Literal

from pydantic import Field
from torch import Tensor
from torch.nn import functional

from noisylab.methods.common.auto import MANY_CLASSES, fill_auto
from noisylab.methods.contract import Batch, Method
from noisylab.settings import Number, Weight

LARGEST_CROSS_ENTROPY = -math.log(1e-7)


def symmetric_loss(logits: Tensor, labels: Tensor, settings: Any) -> Tensor:
    cross_entropy = functional.cross_entropy(logits, labels, reduction="none")
    reverse = settings.log_zero * (-cross_entropy).expm1()
    fit = cross_entropy.clamp(max=LARGEST_CROSS_ENTROPY)
    return (settings.ce_weight * fit + settings.reverse_weight * reverse).mean()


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

    @classmethod
    def resolve(cls, settings: Any, classes: int) -> Any:
        ce_weight, reverse_weight = (6.0, 0.1) if classes >= MANY_CLASSES else (0.1, 1.0)
        return fill_auto(settings, ce_weight=ce_weight, reverse_weight=reverse_weight)

    def loss(self, batch: Batch) -> Tensor:
        return symmetric_loss(self.network(batch.images), batch.labels, self.settings)
