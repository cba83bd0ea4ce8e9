"""T-Revision: importance reweighting through an estimated matrix, which a last stage revises."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from noisylab.methods.common.anchors import Anchored
from noisylab.methods.common.objectives import pick
from noisylab.methods.contract import Epoch, Group, Stage, Task
from noisylab.settings import Positive

REWEIGHT, REVISE = "reweight", "revise"
FLOOR = 1e-8  # The revision is unconstrained, so a noisy posterior may reach zero or less.


class TRevision(Anchored):
    name = "t_revision"
    label = "T-Revision"
    citation = "Xia, Liu, Wang, Han, Gong, Niu and Sugiyama, Are Anchor Points Really Indispensable?, NeurIPS 2019"

    class Settings(Anchored.Settings):
        revision_stage: Positive = 1.0
        """The length of the last stage, as a multiple of the recipe's epochs and on top of them."""
        revision_lr: Positive = 5e-7
        """Adam's constant learning rate in the last stage, for network and revision alike."""

    def __init__(self, settings: Settings, task: Task) -> None:
        super().__init__(settings, task)
        self.revision = nn.Parameter(torch.zeros(task.classes, task.classes))

    def later_stages(self) -> list[Stage]:
        return [Stage(REWEIGHT, self.task.recipe.epochs), Stage(REVISE, self.epochs(self.settings.revision_stage))]

    def groups(self, stage: str) -> list[Group]:
        if stage != REVISE:
            return super().groups(stage)
        return [Group([*self.networks.parameters(), self.revision], "adam", self.settings.revision_lr, momentum=0.9)]

    def decay(self, epoch: Epoch) -> float:
        return 1.0 if epoch.stage == REVISE else super().decay(epoch)

    def later_loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        probabilities = logits.softmax(1)
        noisy = pick(probabilities @ (self.matrix + self.revision), labels)
        importance = pick(probabilities, labels) / noisy.clamp(min=FLOOR)
        if self.stage == REWEIGHT:
            importance = importance.detach()
        return (importance * functional.cross_entropy(logits, labels, reduction="none")).mean()

    def transition(self) -> Tensor | None:
        matrix = super().transition()
        return None if matrix is None else functional.normalize((matrix + self.revision).clamp(min=0), p=1)
