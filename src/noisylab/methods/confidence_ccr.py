"""The ensemble's image filter with CCR's loss: corrupted images are set aside, and wrong labels are modelled."""

from torch import Tensor

from noisylab.methods.common.cycle import CycleCorrected, CycleSettings, warmup_loss
from noisylab.methods.confidence import ConfidenceFilter, ImageFilterSettings


class ConfidenceCcr(CycleCorrected, ConfidenceFilter):
    name = "confidence_ccr"
    label = "Confidence+CCR"
    terms = ("forward", "backward", "cycle")
    citation = "This package: the image filter of Cui et al. with the loss of Cheng et al., both NeurIPS 2022"
    # No label filter: the matrix can only be learnt from the wrong labels that it would remove.
    filters_images = True

    class Settings(CycleSettings, ImageFilterSettings):
        pass

    def fit(self, log_probs: Tensor, labels: Tensor) -> Tensor:
        return self.correction(log_probs.exp(), labels) if self.filtering else warmup_loss(log_probs, labels)
