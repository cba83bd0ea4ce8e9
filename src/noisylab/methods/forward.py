"""Forward correction: estimate the matrix with one network, then train a new one through it."""

from typing import Any

import torch
from torch import Tensor

from noisylab.errors import NoisylabError
from noisylab.methods.common.anchors import Anchored
from noisylab.methods.common.matrices import forward_loss
from noisylab.methods.contract import Epoch, Stage, Task


class Retrained(Anchored):
    def begin(self, epoch: Epoch) -> None:
        super().begin(epoch)
        self.network.load_state_dict(self.task.new_network().state_dict())

    def later_loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        return forward_loss(logits.softmax(1), self.matrix, labels).mean()


class Forward(Retrained):
    name = "forward"
    label = "Forward"
    citation = "Patrini, Rozza, Menon, Nock and Qu, Making Deep Neural Networks Robust to Label Noise, CVPR 2017"

    class Settings(Anchored.Settings):
        true_matrix: bool = False
        """Whether to use the matrix that made the noise, and skip the first stage."""

    def __init__(self, settings: Settings, task: Task) -> None:
        super().__init__(settings, task)
        if settings.true_matrix:
            if task.true_matrix is None:
                raise NoisylabError("forward has true_matrix set, but the true matrix of these labels is unknown")
            self.matrix.copy_(task.true_matrix)

    @classmethod
    def privileged(cls, settings: Any) -> bool:
        return settings.true_matrix

    @classmethod
    def form(cls, settings: Any) -> str:
        return "true matrix" if settings.true_matrix else ""

    def stages(self) -> list[Stage]:
        return self.later_stages() if self.settings.true_matrix else super().stages()


class DualT(Retrained):
    name = "dual_t"
    label = "DualT"
    citation = "Yao, Liu, Han, Gong, Deng, Niu and Sugiyama, Dual T, NeurIPS 2020"

    def estimate(self, probabilities: Tensor, labels: Tensor) -> Tensor:
        """From the true class to the predicted one by anchors, and from there to the given label by counting."""
        classes = self.task.classes
        counts = (probabilities.argmax(1) * classes + labels).bincount(minlength=classes**2).view(classes, classes)
        counts = counts + torch.diag(counts.sum(1) == 0)
        return super().estimate(probabilities, labels) @ (counts / counts.sum(1, keepdim=True))
