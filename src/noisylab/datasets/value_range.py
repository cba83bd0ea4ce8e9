"""The values that become black and white in a dataset's 16-bit, signed and float images."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from noisylab.errors import NoisylabError


@dataclass(frozen=True)
class ValueRange:
    low: float
    """This value and all below it become black."""
    high: float
    """This value and all above it become white."""
    unit_floats: bool = False
    """Whether float images span 0 to 1 instead, in a dataset that mixes them with integer images."""

    def __post_init__(self) -> None:
        if not (self.low < self.high and math.isfinite(self.high - self.low)):
            raise ValueError("expected two finite numbers, the lower first")

    def ends(self, floats: bool) -> tuple[float, float]:
        """The black and white values of an image of floats, or of integers."""
        return (0, 1) if floats and self.unit_floats else (self.low, self.high)

    def __str__(self) -> str:
        return f"{self.low:.10g} (black) to {self.high:.10g} (white){', and floats from 0 to 1' * self.unit_floats}"


def given_range(pair: Sequence[float] | None) -> ValueRange | None:
    """The range that a user gave as (LOW, HIGH), if any."""
    if pair is None:
        return None
    try:
        low, high = map(float, () if isinstance(pair, str) else pair)
        return ValueRange(low, high)
    except (TypeError, ValueError):
        raise NoisylabError(
            f"the value range must be two finite numbers with the lower first, such as 0 and 4095, and not {pair!r}"
        ) from None
