"""Peer loss: the loss on true pairs of image and label, less the loss on unrelated pairs."""

import torch
from torch import Tensor

from noisylab.methods.common.objectives import one_hot
from noisylab.methods.common.scheduled import Scheduled
from noisylab.methods.contract import Batch, Epoch, Method, Task
from noisylab.settings import Fraction, Weight

FLOOR = 1e-5  # Without it the subtracted term has no bound.


def peer_loss(logits: Tensor, labels: Tensor, alpha: Tensor | float) -> Tensor:
    class_losses = -(logits.softmax(1) + FLOOR).log()
    given = one_hot(labels, logits.shape[1])
    # The mean label stands for all B × B pairs at once, where the authors draw B of them.
    return (class_losses * (given - alpha * given.mean(0))).sum(1).mean()


class PeerLoss(Scheduled):
    name = "peer_loss"
    label = "PeerLoss"
    citation = "Liu and Guo, Peer Loss Functions, ICML 2020"

    class Settings(Method.Settings):
        peer_weight: Weight = 0.95
        """α: the final weight of the unrelated pairs."""
        ramp: Fraction = 2 / 7
        """The fraction of the run, after the warm-up, over which α rises from zero."""

    alpha: Tensor

    def __init__(self, settings: Settings, task: Task) -> None:
        super().__init__(settings, task)
        self.register_buffer("alpha", torch.zeros(()))

    def start_epoch(self, epoch: Epoch) -> None:
        risen = (epoch.index + 1 - epoch.at(self.task.recipe.warmup)) / max(epoch.at(self.settings.ramp), 1)
        self.alpha.fill_(self.settings.peer_weight * min(max(risen, 0), 1))

    def decay(self, epoch: Epoch) -> float:
        return super().decay(epoch) / (1 + float(self.alpha))

    def loss(self, batch: Batch) -> Tensor:
        self.require_epoch()
        return peer_loss(self.network(batch.images), batch.labels, self.alpha)
