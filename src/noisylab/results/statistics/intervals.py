"""Means over seeds, and comparisons that pair runs by seed, as all methods share each seed's data."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cache

CONFIDENCE = 0.95
BySeed = Mapping[int, float]


@dataclass(frozen=True)
class Estimate:
    mean: float
    std: float | None = None
    """The sample deviation; None for one value."""
    count: int = 1

    @property
    def interval(self) -> tuple[float, float] | None:
        """Student's interval for the mean. Values that are all equal say nothing of their spread, and give none."""
        if self.std is None or self.std < 1e-9:
            return None
        reach = _t_quantile(self.count - 1) * self.std / math.sqrt(self.count)
        return self.mean - reach, self.mean + reach


def estimate(values: Collection[float]) -> Estimate | None:
    if not values:
        return None
    mean = math.fsum(values) / len(values)
    squares = math.fsum((value - mean) ** 2 for value in values)
    return Estimate(mean, math.sqrt(squares / (len(values) - 1)) if len(values) > 1 else None, len(values))


def paired_difference(first: BySeed, second: BySeed) -> Estimate | None:
    """`first` minus `second`, over the seeds that both have."""
    return estimate([value - second[seed] for seed, value in first.items() if seed in second])


def beats_all(candidate: BySeed, rivals: Collection[BySeed], *, higher_is_better: bool = True) -> bool:
    """Whether there are rivals, and the interval of the paired difference to each lies wholly on the better side."""
    leads = (paired_difference(*(candidate, rival) if higher_is_better else (rival, candidate)) for rival in rivals)
    return bool(rivals) and all(lead and lead.mean > 0 and lead.interval and lead.interval[0] > 0 for lead in leads)


@cache
def _t_quantile(degrees: int) -> float:
    from scipy.special import stdtrit  # Slow to import, and a table of one seed does without it.

    return float(stdtrit(degrees, (1 + CONFIDENCE) / 2))
