"""Methods that begin with a stage of plain cross-entropy, and go on from the best network of a stage."""

import copy
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from noisylab.methods.common.scheduled import Scheduled
from noisylab.methods.contract import Batch, Epoch, Group, Stage, Task
from noisylab.recipe import scaled_epochs

PREPARE = "prepare"


class Staged(Scheduled):
    """A subclass has the setting `first_stage`, and writes `later_stages`, `begin` and `later_loss`."""

    best_accuracy: Tensor
    stage = PREPARE

    def __init__(self, settings: Any, task: Task) -> None:
        super().__init__(settings, task)
        self.best = copy.deepcopy(self.network).requires_grad_(False)
        self.register_buffer("best_accuracy", torch.zeros((), dtype=torch.float64))

    def epochs(self, length: float) -> int:
        return scaled_epochs(self.task.recipe.epochs, length)

    def later_stages(self) -> list[Stage]:
        return super().stages()

    def stages(self) -> list[Stage]:
        return [Stage(PREPARE, self.epochs(self.settings.first_stage), scored=False), *self.later_stages()]

    def plain_groups(self) -> list[Group]:
        """The network at the recipe's learning rate, with no schedule and no momentum."""
        return [Group(self.networks.parameters(), momentum=0.0, scheduled=False)]

    def begin(self, epoch: Epoch) -> None:
        """Called at the start of each later stage, when the network is the best of the stage before."""

    def start_epoch(self, epoch: Epoch) -> None:
        self.stage = epoch.stage
        if epoch.index == 0 and epoch.stage != self.stages()[0].name:
            self.network.load_state_dict(self.best.state_dict())
            self.best_accuracy.zero_()
            self.begin(epoch)

    def later_loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        raise NotImplementedError

    def loss(self, batch: Batch) -> Tensor:
        self.require_epoch("stage")
        objective = functional.cross_entropy if self.stage == PREPARE else self.later_loss
        return objective(self.network(batch.images), batch.labels)

    def end_epoch(self, epoch: Epoch) -> None:
        accuracy = epoch.validation or 0.0  # Of equals the last wins, and so it does without validation data.
        if accuracy >= float(self.best_accuracy):
            self.best_accuracy.fill_(accuracy)
            self.best.load_state_dict(self.network.state_dict())
