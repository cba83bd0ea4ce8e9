"""A run's accuracy on corrupted test sets. It is a file of its own, since it may be added to a finished run."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any

from noisylab.plugins.definitions import Definition
from noisylab.results.measures.run_values import metric_values
from noisylab.results.run import Run, StoredPredictions
from noisylab.utils.files import check_format

FILE, FORMAT = "corrupted-tests.json", 1
CORRUPTED_PREDICTIONS = "corrupted-predictions.npz"
"""As predictions.npz, with `SET/SPLIT` for the name of a test set."""
Sets = dict[str, dict[str, Any]]
"""By name, such as `fog-5`: the `key` of the set, and under `test` the measures on each test split that it corrupts."""
Values = dict[tuple[str, str], dict[str, float]]
"""By set and split, and then by measure."""
Part = Sequence[str]
"""The name of a set, and one of its splits."""


def set_name(corruption: str, severity: int) -> str:
    return f"{corruption}-{severity}"


def in_split(name: str, split: str, splits: Sequence[str]) -> str:
    """What tables call a corrupted test set. Only a dataset with several test splits needs to say which it is."""
    return f"{split}-{name}" if len(splits) > 1 else name


def read_sets(run: Run) -> Sets:
    if FILE not in run.manifest.files:
        return {}
    content = json.loads(run.manifest.read(FILE))
    check_format(run.folder / FILE, content.get("format"), FORMAT)
    return dict(content["sets"])


def missing_sets(run: Run, keys: Mapping[str, str]) -> list[str]:
    """Those of `keys` that the run has yet to be evaluated on. A run that diverged predicts nothing, and lacks none."""
    stored = read_sets(run) if keys else {}
    missing = [name for name, key in keys.items() if stored.get(name, {}).get("key") != key]
    return missing if missing and run.summary["status"] == "done" else []


def part_values(
    run: Run, metrics: Mapping[str, Definition], parts: Collection[tuple[str, ...]] | None = None
) -> Values:
    """Every measure of these sets and splits, or of all that the run was evaluated on."""
    stored = StoredPredictions(run, CORRUPTED_PREDICTIONS)
    return {
        (name, split): {measure: value for measure, value in measures.items() if value is not None}
        | metric_values(stored, f"{name}/{split}", metrics)
        for name, one in (read_sets(run) if parts is None or parts else {}).items()
        for split, measures in one["test"].items()
        if parts is None or (name, split) in parts
    }


def mean_measures(values: Values, parts: Iterable[Part]) -> dict[str, float]:
    """Each measure that all of the parts have, averaged over them."""
    found = [values.get((name, split), {}) for name, split in parts]
    return {name: fmean(one[name] for one in found) for name in found[0] if all(name in one for one in found)}


def measures_by_set(run: Run, metrics: Mapping[str, Definition]) -> dict[str, dict[str, float]]:
    values = part_values(run, metrics)
    splits = list(dict.fromkeys(split for _, split in values))
    return {in_split(name, split, splits): measures for (name, split), measures in values.items()}
