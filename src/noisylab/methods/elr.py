"""Early-learning regularisation: each prediction is pulled towards the running mean of that sample's earlier ones."""

from typing import Annotated, Any, Literal

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from noisylab.methods.common.auto import MANY_CLASSES, fill_auto
from noisylab.methods.common.scheduled import Scheduled
from noisylab.methods.contract import Batch, Epoch, Method, Task
from noisylab.methods.sample_table import SampleTable
from noisylab.settings import Fraction, Weight

MARGIN = 1e-4


def elr_loss(logits: Tensor, labels: Tensor, earlier: Tensor, settings: Any) -> tuple[Tensor, Tensor]:
    """The loss and the (B, C) new targets, given the batch's `earlier` ones."""
    probabilities = logits.softmax(1).clamp(MARGIN, 1 - MARGIN)
    latest = functional.normalize(probabilities.detach(), p=1)
    targets = torch.lerp(latest, earlier, settings.target_momentum)
    pull = (-(targets * probabilities).sum(1)).log1p()
    return functional.cross_entropy(logits, labels) + settings.target_weight * pull.mean(), targets


def updating_elr_loss(
    logits: Tensor, labels: Tensor, index: Tensor, table: Tensor, settings: Any, *, update: bool
) -> Tensor:
    """For a loop that does not say when an epoch ends: the new targets go into the (N, C) `table` at once."""
    earlier = table[index]
    if torch.compiler.is_compiling():
        torch._dynamo.graph_break()  # Or the backward pass may read the table again, after it has been overwritten.
    loss, targets = elr_loss(logits, labels, earlier, settings)
    if update:
        # A step that overflows in float16 is skipped by the gradient scaler, and must leave no trace here either.
        table.index_put_((index,), torch.where(targets.isfinite(), targets, earlier))
    return loss


class Elr(Scheduled):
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
        logits, table = self.network(batch.images), self.targets
        if not self._in_loop:
            return updating_elr_loss(
                logits, batch.labels, batch.index, table.values, self.settings, update=self.training
            )
        loss, targets = elr_loss(logits, batch.labels, table.values[batch.index], self.settings)
        table.write(batch.index, targets)
        return loss

    def end_epoch(self, epoch: Epoch) -> None:
        self.targets.commit()
