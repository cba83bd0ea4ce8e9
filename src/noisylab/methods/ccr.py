"""Cycle-consistency regularisation (CCR) and its ablations."""

from torch import Tensor

from noisylab.methods.common.cycle import (
    BackwardOnlySettings,
    BothSettings,
    CycleCorrected,
    CycleSettings,
    warmup_loss,
)
from noisylab.methods.common.matrices import ForwardSettings
from noisylab.methods.common.scheduled import Scheduled
from noisylab.methods.contract import Batch, Epoch


class CycleMethod(CycleCorrected, Scheduled):
    citation = "Cheng et al., Class-Dependent Label-Noise Learning with Cycle-Consistency Regularization, NeurIPS 2022"
    correcting = False

    def start_epoch(self, epoch: Epoch) -> None:
        self.correcting = epoch.reached(self.task.recipe.warmup)

    def loss(self, batch: Batch) -> Tensor:
        self.require_epoch("correcting")
        logits = self.network(batch.images)
        if not self.correcting:
            return warmup_loss(logits.log_softmax(1), batch.labels).mean()
        return self.correction(logits.softmax(1), batch.labels).mean()


class Ccr(CycleMethod):
    name = "ccr"
    label = "CCR"
    terms = ("forward", "backward", "cycle")

    class Settings(CycleSettings):
        pass


class ForwardOnly(CycleMethod):
    name = "t_for"
    label = "T-For"
    terms = ("forward",)

    class Settings(ForwardSettings):
        pass


class BackwardOnly(CycleMethod):
    name = "t_back"
    label = "T-Back"
    terms = ("backward",)

    class Settings(BackwardOnlySettings):
        pass


class BothWays(CycleMethod):
    name = "t_both"
    label = "T+T'"
    terms = ("forward", "backward")

    class Settings(BothSettings):
        pass
