"""All of a workspace's runs as one frame."""

import os
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from noisylab.analysis.code import settings_classes, use_plugins
from noisylab.analysis.settings import CELL, named_settings
from noisylab.config.reading import read_params
from noisylab.errors import NoisylabError
from noisylab.pipeline.jobs.rendering.render import import_metrics
from noisylab.pipeline.plan.graph import seeds_of
from noisylab.pipeline.plan.plan import Plan
from noisylab.pipeline.store.runs import Runs
from noisylab.pipeline.store.workspace import PARAMS, RUNS, Workspace
from noisylab.plugins.definitions import Definition
from noisylab.results import PREDICTIONS
from noisylab.results.corrupted_tests import measures_by_set
from noisylab.results.measures.catalogue import MEASURES
from noisylab.results.measures.run_values import run_values
from noisylab.results.run import Run

FIGURES = (*MEASURES, "validation_last", "validation_selected")
RESULTS = ("test_set", "current", "status", *FIGURES, "selected_epoch", "epochs_trained", "has_predictions")
ORIGIN = ("variant", "tables", "finished", "key", "path")


@dataclass
class CurrentPlan:
    """What the present params, code and data ask for."""

    uses: dict[str, list[tuple[str, dict[str, Any]]]] = field(default_factory=dict)
    """By a run's path, each table that has it, with the cell."""
    unknown: dict[str, str] = field(default_factory=dict)
    """By the start of their paths, the runs that cannot be planned here, and why."""
    metrics: dict[str, Definition] = field(default_factory=dict)

    def is_current(self, path: str) -> bool | None:
        return True if path in self.uses else None if path.startswith(tuple(self.unknown)) else False


def _today(workspace: Workspace, config: Mapping[str, Any] | None, paths: list[str]) -> CurrentPlan:
    """Only cells that may have a run are planned, so no other dataset is looked at."""
    today, stems = CurrentPlan(), {path.rpartition("/")[0] for path in paths}
    plugins = read_params(workspace, config).plugins
    try:
        use_plugins(workspace, plugins)
        graph = Plan(workspace, config, store=False).graph
        today.metrics = import_metrics(workspace, plugins, graph.compiled["metrics"])
    except NoisylabError as error:
        return CurrentPlan(unknown={RUNS: str(error)})
    for name, table in graph.compiled["tables"].items():
        for cell in table["cells"]:
            stem = f"{RUNS}/{cell['dataset']}/{cell['noise']}/{cell['base']}"
            try:
                for job in graph.runs(cell, seeds_of(cell, table["seeds"])) if stem in stems else ():
                    today.uses.setdefault(job.path, []).append((name, cell))
            except NoisylabError as error:
                today.unknown[f"{stem}/"] = str(error)
    return today


def _whole_runs(workspace: Workspace) -> dict[str, Run]:
    """By path. A run's second copy stands in where it must."""
    places, store, runs = (workspace.root, workspace.work("")), Runs(workspace), {}
    paths = {folder.relative_to(place).as_posix() for place in places for folder in place.glob(f"{RUNS}/*/*/*/seed*/")}
    for path in sorted(paths):
        if (found := store.find(path)).folder:
            runs[path] = Run(found.folder)
        elif found.damage:
            warnings.warn(f"{found.damage}. The run is left out.", stacklevel=3)
    return runs


def _results(run: Run, metrics: Mapping[str, Definition]) -> list[dict[str, Any]]:
    """For each test set. A run that has none, or that diverged before it was scored, has one row all the same."""
    summary, history = run.summary, Run(run.folder).history  # A fresh Run, so that histories are not all held at once.
    common = {name: summary.get(name) for name in ("status", "selected_epoch")}
    common["has_predictions"] = summary["status"] == "done" and PREDICTIONS in run.manifest.files
    common |= {"epochs_trained": summary["epochs"]} | {name: run.provenance[name] for name in ("seconds", "finished")}
    if summary["status"] == "done":
        for name, number in (("last", -1), ("selected", summary["selected_epoch"])):
            common[f"validation_{name}"] = None if number is None else history[number]["validation"]
    names: Iterable[str] = summary["test"] or (history[-1]["test"] if history else None) or [""]
    values = run_values(run, metrics) if summary["status"] == "done" else {}
    tests = {name: values.get(name, {}) for name in names} | measures_by_set(run, metrics)
    return [common | values.get("", {}) | {"test_set": name} | own for name, own in tests.items()]


def load_runs(workspace: str | os.PathLike[str] = ".", *, config: Mapping[str, Any] | None = None) -> pd.DataFrame:
    """List the finished runs of a workspace, with their settings and results.

    Args:
        workspace: The folder that holds params.yaml.
        config: Changes to params.yaml, as Snakemake's `--config` makes them, such as `{"preset": "paper"}`.

    Returns:
        A pandas data frame with a row for each run and test set. `current` is True if a table of the present settings,
        code and data has the run, False if none has, and missing if that cannot be told. `balanced`, `ece` and the
        plug-ins' metrics are missing where `has_predictions` is False.

    Example:
        >>> runs = load_runs()
        >>> runs[runs.current].groupby("method")["last"].mean()
    """
    root = Path(workspace).expanduser().resolve()
    if not (root / PARAMS).is_file():
        raise NoisylabError(f"{root} is not a workspace: it holds no {PARAMS}.")
    runs = _whole_runs(place := Workspace(root, root))
    today = _today(place, config, list(runs))
    for reason in dict.fromkeys(today.unknown.values()):
        warnings.warn(f"`current` is missing for the runs that cannot be planned: {reason}", stacklevel=2)
    results = [*RESULTS, *today.metrics]
    settings = named_settings(list(runs.values()), settings_classes(place, runs.values()), {*results, *ORIGIN})
    rows = []
    for (path, run), own in zip(runs.items(), settings, strict=True):
        uses = today.uses.get(path, [])
        own |= {
            "current": today.is_current(path),
            "variant": uses[0][1]["method"] if uses else None,
            "tables": tuple(dict.fromkeys(name for name, _ in uses)),
            "key": run.spec["key"],
            "path": str(run.folder),
        }
        rows += [own | values for values in _results(run, today.metrics)]
    fixed = {*CELL, *results, *ORIGIN}
    columns = [*CELL, *results, *sorted({name for row in rows for name in row} - fixed), *ORIGIN]
    types = dict.fromkeys([*FIGURES, *today.metrics], "float64") | {"current": "boolean", "selected_epoch": "Int64"}
    frame = pd.DataFrame(rows, columns=columns).astype(types)
    return frame.assign(finished=pd.to_datetime(frame["finished"], utc=True))
