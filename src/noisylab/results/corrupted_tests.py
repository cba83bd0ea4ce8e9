"""A run's accuracy on corrupted test sets. It is a file of its own, since it may be added to a finished run."""

import json
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any

from noisylab.files import check_format
from noisylab.results.run import Run

FILE, FORMAT = "corrupted-tests.json", 1
Sets = dict[str, dict[str, Any]]
"""By name, such as `fog-5`: the `key` of the set, and under `test` the measures on each test split that it corrupts."""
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


def mean_measures(run: Run, parts: Iterable[Part]) -> dict[str, float]:
    """Each measure that all of the parts have, averaged over them."""
    sets = read_sets(run)
    found = [sets.get(name, {}).get("test", {}).get(split, {}) for name, split in parts]
    shared = [name for name in found[0] if all(one.get(name) is not None for one in found)]
    return {name: fmean(one[name] for one in found) for name in shared}


def measures_by_set(run: Run) -> dict[str, dict[str, float | None]]:
    return {
        in_split(name, split, list(one["test"])): measures
        for name, one in read_sets(run).items()
        for split, measures in one["test"].items()
    }
