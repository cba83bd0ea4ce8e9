"""VolMinNet: the forward loss through a learnt matrix, whose volume is kept small."""

import torch
from torch import Tensor

from noisylab.methods.common.matrices import ForwardSettings, LearnsMatrices, Term, TransitionLoss, forward_loss
from noisylab.methods.contract import Batch, Group, Task
from noisylab.settings import Weight


class VolumeSettings(ForwardSettings):
    volume_weight: Weight = 1e-4
    """The weight of log |det T|."""


class VolumeLoss(TransitionLoss):
    def __init__(self, settings: VolumeSettings, classes: int, terms: tuple[Term, ...]) -> None:
        super().__init__(settings, classes, terms)
        self.volume_weight = settings.volume_weight

    def forward(self, probabilities: Tensor, labels: Tensor) -> Tensor:
        matrix = self.transition()
        assert matrix is not None
        return forward_loss(probabilities, matrix, labels) + self.volume_weight * torch.linalg.slogdet(matrix)[1]


class VolMinNet(LearnsMatrices):
    name = "volminnet"
    label = "VolMinNet"
    citation = "Li, Liu, Han, Niu and Sugiyama, Provably End-to-end Label-noise Learning, ICML 2021"

    class Settings(VolumeSettings):
        pass

    def __init__(self, settings: Settings, task: Task) -> None:
        super().__init__(settings, task)
        self.correction = VolumeLoss(settings, task.classes, self.terms)

    def groups(self, stage: str) -> list[Group]:
        return super().groups(stage) + self.correction.groups()

    def loss(self, batch: Batch) -> Tensor:
        return self.correction(self.network(batch.images).softmax(1), batch.labels).mean()

    def transition(self) -> Tensor | None:
        return self.correction.transition()
