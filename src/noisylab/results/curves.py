"""Per-epoch figures, averaged over a cell's seeds."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from noisylab.results.rows import Row, is_number
from noisylab.results.run import Run
from noisylab.results.statistics import Estimate, estimate

Curve = dict[int, Estimate]


@dataclass(frozen=True)
class Curves:
    accuracy: Curve
    memorised: Curve
    matrix_error: Curve


def read_curves(row: Row) -> Curves:
    """The curves of the runs that ended well. An epoch at which no run has a figure is left out."""
    # A fresh Run, so that the long histories of a large table are not all held at once.
    epochs = [epoch for run in row.done.values() for epoch in Run(run.folder).history]
    return Curves(
        _average((epoch["epoch"], (epoch.get("test") or {}).get(row.test_set)) for epoch in epochs),
        _average((epoch["epoch"], epoch.get("memorised")) for epoch in epochs),
        _average((epoch["epoch"], epoch.get("matrix_error")) for epoch in epochs),
    )


def _average(points: Iterable[tuple[int, Any]]) -> Curve:
    by_epoch: dict[int, list[float]] = {}
    for epoch, value in points:
        if is_number(value):
            by_epoch.setdefault(epoch, []).append(value)
    return {epoch: mean for epoch in sorted(by_epoch) if (mean := estimate(by_epoch[epoch]))}
