"""Joint optimisation: one network replaces the labels by its own predictions, and a second learns from those."""

import torch
from torch import Tensor

from noisylab.methods.common.objectives import one_hot, prior_penalty, soft_cross_entropy
from noisylab.methods.common.scheduled import Scheduled
from noisylab.methods.contract import Batch, Epoch, Group, Method, Stage, Task
from noisylab.methods.sample_table import SampleTable
from noisylab.recipe import scaled_epochs
from noisylab.settings import Fraction, Positive, Weight, added

RELABEL = "relabel"


class JointOptimization(Scheduled):
    name = "joint_opt"
    label = "JointOpt"
    citation = "Tanaka, Ikami, Yamasaki and Aizawa, Joint Optimization Framework for Noisy Labels, CVPR 2018"

    class Settings(Method.Settings):
        first_stage: Positive = 5 / 3
        """The length of the relabelling stage, as a multiple of the recipe's epochs and on top of them."""
        relabel_lr: Positive | None = added(None, as_before=None)
        """The constant learning rate of that stage. By default it is the recipe's `lr`."""
        relabel_after: Fraction = 0.35
        """The fraction of that stage after which predictions replace the labels."""
        window: Fraction = 0.05
        """The fraction of that stage over which a sample's predictions are averaged."""
        prior_weight: Weight = 0.8
        """α: the weight of the term that keeps the batch's mean prediction uniform."""
        entropy_weight: Weight = 0.4
        """β: the weight of the predictions' entropy."""

    retraining = relabelled = False

    def __init__(self, settings: Settings, task: Task) -> None:
        super().__init__(settings, task)
        self.first_epochs = scaled_epochs(task.recipe.epochs, settings.first_stage)
        # An exponential mean with the window's mean age needs no table for each epoch of the window.
        self.momentum = 1 - 2 / (max(settings.window * self.first_epochs, 1) + 1)
        self.remembered = SampleTable(len(task.labels), task.classes)

    def stages(self) -> list[Stage]:
        return [Stage(RELABEL, self.first_epochs, scored=False), *super().stages()]

    def groups(self, stage: str) -> list[Group]:
        if stage == RELABEL and self.settings.relabel_lr is not None:
            return [Group(self.networks.parameters(), lr=self.settings.relabel_lr)]
        return super().groups(stage)

    def decay(self, epoch: Epoch) -> float:
        return 1.0 if epoch.stage == RELABEL else super().decay(epoch)

    def start_epoch(self, epoch: Epoch) -> None:
        self.retraining = epoch.stage != RELABEL
        self.relabelled = self.retraining or epoch.reached(self.settings.relabel_after)
        if self.retraining and epoch.index == 0:
            self.network.load_state_dict(self.task.new_network().state_dict())

    def loss(self, batch: Batch) -> Tensor:
        self.require_epoch()
        logits, earlier = self.network(batch.images), self.remembered.values[batch.index]
        targets = one_hot(batch.labels, self.task.classes)
        if self.relabelled:
            mass = earlier.sum(1, keepdim=True)
            targets = torch.where(mass > 0, earlier / mass, targets)
        fit = soft_cross_entropy(logits, targets).mean()
        if self.retraining:
            return fit
        probabilities = logits.softmax(1)
        self.remembered.write(batch.index, torch.lerp(probabilities.detach(), earlier, self.momentum))
        entropy = soft_cross_entropy(logits, probabilities).mean()
        return fit + self.settings.prior_weight * prior_penalty(logits) + self.settings.entropy_weight * entropy

    def end_epoch(self, epoch: Epoch) -> None:
        self.remembered.commit()
