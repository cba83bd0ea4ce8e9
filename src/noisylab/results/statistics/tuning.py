"""Choosing among a cell's values of a setting. Nothing here reads a test result."""

import statistics
from collections.abc import Collection, Sequence

from noisylab.errors import DamagedError
from noisylab.results.run import Run


def validation_accuracy(run: Run, epoch: str) -> float | None:
    """At the run's `selected` or `last` epoch. None if it diverged."""
    if run.summary["status"] != "done":
        return None
    wanted = run.summary["selected_epoch"] if epoch == "selected" else run.history[-1]["epoch"]
    accuracy = next((entry.get("validation") for entry in run.history if entry["epoch"] == wanted), None)
    if accuracy is None:
        raise DamagedError(run.folder / "history.json", "it has no validation accuracy to tune on")
    return float(accuracy)


def choose(candidates: Sequence[Collection[Run]], epoch: str) -> int:
    """Of the candidates with the fewest diverged runs, the first with the highest mean validation accuracy."""

    def merit(position: int) -> tuple[int, float]:
        accuracies = [found for run in candidates[position] if (found := validation_accuracy(run, epoch)) is not None]
        return len(accuracies), statistics.fmean(accuracies or [0])

    return max(range(len(candidates)), key=merit)
