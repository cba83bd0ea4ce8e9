"""DivideMix with a transition-matrix loss as a plug-in. Cheng et al. do not say how they join the two."""

from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call

from noisylab.methods.common.cycle import BackwardOnlySettings, CycleLoss, CycleSettings, target_form
from noisylab.methods.common.matrices import ForwardSettings, LearnsMatrices, TransitionLoss
from noisylab.methods.contract import Batch, Epoch, Group, Task
from noisylab.methods.dividemix import DivideMix, cycled
from noisylab.methods.volminnet import VolumeLoss, VolumeSettings
from noisylab.settings import Weight


class PluginSettings(DivideMix.Settings):
    plugin_weight: Weight = 1.0
    """γ: the weight of the plug-in's loss. At 0 the networks train exactly as in DivideMix."""


class PluggedDivideMix(LearnsMatrices, DivideMix):
    """Each step ends in B more rows from the whole pool, with their given labels and no mixing."""

    citation = "DivideMix (Li, Socher and Hoi, ICLR 2020) with a plug-in, after Cheng et al., NeurIPS 2022"
    correction: ClassVar[type[TransitionLoss]] = CycleLoss

    def __init__(self, settings: Any, task: Task) -> None:
        super().__init__(settings, task)
        losses = (self.correction(settings, task.classes, self.terms) for _ in self.networks)
        self.corrections: Any = nn.ModuleList(losses)

    @classmethod
    def form(cls, settings: Any) -> str:
        return target_form(cls.terms, settings)

    def groups(self, stage: str) -> list[Group]:
        return super().groups(stage) + [group for correction in self.corrections for group in correction.groups()]

    def mixed_steps(self, epoch: Epoch, labelled: np.ndarray) -> np.ndarray:
        steps = super().mixed_steps(epoch, labelled)
        own_rng = epoch.rng.spawn(1)[0]  # Spawning draws nothing from DivideMix's stream.
        return np.hstack([steps, cycled(epoch.pool, len(steps), epoch.batch_size, own_rng)])

    def mixed_loss(self, batch: Batch) -> Tensor:
        cut, network = len(batch.labels) // 5 * 4, self.networks[self.learner]
        loss = super().mixed_loss(Batch(batch.images[:cut], batch.labels[:cut], batch.index[:cut], batch.progress))
        # On copies of the buffers, so that these rows leave the running statistics of batch norm alone.
        copies = {name: buffer.clone() for name, buffer in network.named_buffers()}
        probabilities = functional_call(network, copies, (batch.images[cut:],)).softmax(1)
        plugged = self.corrections[self.learner](probabilities, batch.labels[cut:])
        return loss + self.settings.plugin_weight * plugged.mean()

    def transition(self) -> Tensor | None:
        matrices = [correction.transition() for correction in self.corrections]
        return None if matrices[0] is None else torch.stack(matrices).mean(0)


class DivideMixCcr(PluggedDivideMix):
    name = "dividemix_ccr"
    label = "DivideMix+CCR"
    terms = ("forward", "backward", "cycle")

    class Settings(CycleSettings, PluginSettings):
        pass


class DivideMixForward(PluggedDivideMix):
    name = "dividemix_t_for"
    label = "DivideMix+T-For"
    terms = ("forward",)

    class Settings(ForwardSettings, PluginSettings):
        pass


class DivideMixBackward(PluggedDivideMix):
    name = "dividemix_t_back"
    label = "DivideMix+T-Back"
    terms = ("backward",)

    class Settings(BackwardOnlySettings, PluginSettings):
        pass


class DivideMixVolMinNet(PluggedDivideMix):
    name = "dividemix_volminnet"
    label = "DivideMix+VolMinNet"
    correction = VolumeLoss

    class Settings(VolumeSettings, PluginSettings):
        pass
