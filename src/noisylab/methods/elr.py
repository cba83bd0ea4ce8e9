"""Early-learning regularisation: each prediction is pulled towards the running mean of that sample's earlier ones."""

from typing import Annotated, Any, Literal

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from noisylab.methods.auto import MANY_CLASSES, fill_auto
from noisylab.methods.contract import Batch, Epoch, Method, Task
from noisylab.methods.sample_table import SampleTable
from noisylab.settings import Fraction, Weight

MARGIN = 1e-4


class Elr(Method):
    name = "elr"
    label = "ELR"
    citation = "Liu, Niles-Weed, Razavian and Fernandez-Granda, Early-Learning Regularization, NeurIPS 2020"

    class Settings(Method.Settings):
        target_momentum: Annotated[Fraction, Field(lt=1)] | Literal["auto"] = "auto"
        """β: the share of a sample's target that survives each visit. auto is 0.9 from 100 classes up, else 0.7."""
        target_weight: Weight | Literal["auto"] = "auto"
        """λ: the regulariser's weight. auto is 7 from 100 classes up, and 3 below."""

    def __init__(self, settings: Settings, task: Task) -> None:
        super().__init__(settings, task)
        self.targets = SampleTable(len(task.labels), task.classes)

    @classmethod
    def resolve(cls, settings: Any, classes: int) -> Any:
        momentum, weight = (0.9, 7.0) if classes >= MANY_CLASSES else (0.7, 3.0)
        return fill_auto(settings, target_momentum=momentum, target_weight=weight)

    def loss(self, batch: Batch) -> Tensor:
        logits = self.network(batch.images)
        probabilities = logits.softmax(1).clamp(MARGIN, 1 - MARGIN)
        latest = functional.normalize(probabilities.detach(), p=1)
        targets = torch.lerp(latest, self.targets.values[batch.index], self.settings.target_momentum)
        self.targets.write(batch.index, targets)
        pull = (-(targets * probabilities).sum(1)).log1p()
        return functional.cross_entropy(logits, batch.labels) + self.settings.target_weight * pull.mean()

    def end_epoch(self, epoch: Epoch) -> None:
        self.targets.commit()
