"""What decides a training run, its data apart. A table's cell and `noisylab train` both come down to this."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class MethodChoice:
    name: str
    settings: dict[str, Any]
    """As `Settings.keyed` gives them. So is a recipe."""


@dataclass(frozen=True)
class RunSettings:
    method: MethodChoice
    recipe: dict[str, Any]
    members: int
    seed: int
    true_labels: bool
    """Whether the dataset's own labels are known to be right."""
