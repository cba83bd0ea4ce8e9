"""What comes of training, whether a head was chosen or a method ran."""

from dataclasses import dataclass, field

import numpy as np

from noisylab.audit.train.samples import Samples
from noisylab.classifier.model import Classifier

BySplit = dict[str, np.ndarray]
"""An array for `validation` and one for `test`, where these splits have images."""


def likeliest(chances: BySplit) -> BySplit:
    return {role: one.argmax(1) for role, one in chances.items()}


@dataclass(frozen=True)
class Fitted:
    classifier: Classifier
    predicted: BySplit
    """The class numbers."""
    baseline: BySplit
    """The baseline's. Empty without a comparison, and `predicted` itself if the model is its own baseline."""
    cross_validated: tuple[Samples, np.ndarray] | None = None
    """Training samples, and the class that each got from a head that had not seen it."""
    parts: dict[str, BySplit] = field(default_factory=dict)
    """The class numbers by each part of a model that averages two."""
    heads: list[dict[str, float]] = field(default_factory=list)
