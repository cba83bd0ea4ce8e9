"""What `audit` and `train` are both given."""

from dataclasses import dataclass
from pathlib import Path

BACKBONE = "resnet18.a1_in1k"
METHOD = "confidence_lm"
REVIEW = 2000
"""How many suspects the review page shows."""


@dataclass(frozen=True)
class Inputs:
    images: Path
    labels: Path | None
    decisions: Path | None
    backbone: str
    weights: Path | None
    image_size: int | None
    cache: Path | None

    @property
    def files(self) -> tuple[Path | None, ...]:
        return self.labels, self.decisions, self.weights
