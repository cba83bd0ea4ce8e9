"""The ensemble's image filter with CCR's loss: corrupted images are set aside, and wrong labels are modelled."""

from typing import Any

from torch import Tensor

from noisylab.methods.confidence import ConfidenceFilter, ImageFilterSettings
from noisylab.methods.contract import Group, Task
from noisylab.methods.cycle import CycleCorrection, CycleSettings, target_form, warmup_loss
from noisylab.methods.matrices import LearnsMatrices


class ConfidenceCcr(LearnsMatrices, ConfidenceFilter):
    name = "confidence_ccr"
    label = "Confidence+CCR"
    citation = "This package: the image filter of Cui et al. with the loss of Cheng et al., both NeurIPS 2022"
    # No label filter: the matrix can only be learnt from the wrong labels that it would remove.
    filters_images = True

    class Settings(CycleSettings, ImageFilterSettings):
        pass

    def __init__(self, settings: Settings, task: Task) -> None:
        super().__init__(settings, task)
        self.correction = CycleCorrection(settings, task.classes)

    @classmethod
    def form(cls, settings: Any) -> str:
        return target_form(settings)

    def groups(self, stage: str) -> list[Group]:
        return super().groups(stage) + self.correction.groups()

    def fit(self, log_probs: Tensor, labels: Tensor) -> Tensor:
        return self.correction(log_probs.exp(), labels) if self.filtering else warmup_loss(log_probs, labels)

    def transition(self) -> Tensor | None:
        return self.correction.transition()
