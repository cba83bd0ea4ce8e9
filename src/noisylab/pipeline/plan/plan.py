"""The plan of a workspace: its targets, and the jobs behind them."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from noisylab.config.params import Execution, Params
from noisylab.config.preset import FIGURES, REPORT
from noisylab.config.reading import params_error, read_params
from noisylab.errors import NoisylabError, suggest
from noisylab.models.backbones.sources import is_path, shown_name
from noisylab.pipeline.keys.sources import package_digest
from noisylab.pipeline.keys.units import library_id, make_key
from noisylab.pipeline.plan.corrupted_tests import with_corrupted_tests
from noisylab.pipeline.plan.data import PlannedData
from noisylab.pipeline.plan.graph import Graph, seeds_of
from noisylab.pipeline.plan.photo_targets import PhotoTarget, find_photo_target
from noisylab.pipeline.store.specs import Form, Job, RenderJob, RenderOptions, RenderSettings, TrainJob, plain
from noisylab.pipeline.store.workspace import RESULTS, Workspace
from noisylab.plugins.loading import plugin_digests
from noisylab.recipe import Recipe
from noisylab.results.figures.noise_rates import SUFFIX
from noisylab.results.layout import Cell, RunRef, Table, Wording
from noisylab.results.measures.catalogue import Metric
from noisylab.utils.files import digest_value, write_file

PLANS_KEPT = 20
SUFFIXES = {"table": ("csv", "md", "tex", "runs.csv"), "figure": ("png", "pdf"), "report": ("html",)}


def _compiled(workspace: Workspace, params: Params, store: bool) -> dict[str, Any]:
    """The stored plan for these params and this code, compiled now if there is none."""
    # Kept in order, since the order of tables and of varied settings shows.
    asked = params.model_dump_json(exclude_unset=True, exclude={*Execution.model_fields, "targets"})
    path = workspace.root / "state" / "plans" / f"{digest_value([asked, package_digest(), str(workspace.root)])}.json"
    with suppress(OSError, ValueError):
        stored: dict[str, Any] = json.loads(path.read_bytes())
        if stored["plugin_files"] == plugin_digests(workspace, params.plugins):
            return stored
    from noisylab.pipeline.plan.compile import compile_plan  # imports torch

    text = json.dumps(compile_plan(workspace, params))
    if store:
        write_file(path, text)
        with suppress(OSError):
            for old in sorted(path.parent.glob("*.json"), key=lambda plan: plan.stat().st_mtime)[:-PLANS_KEPT]:
                old.unlink()
    return dict(json.loads(text))


def graph_of_fitting_tables(workspace: Workspace, params: Params) -> Graph:
    """The graph without the tables whose recipes suit only other presets. Any other mistake is an error."""
    try:
        compiled = _compiled(workspace, params, store=True)
    except NoisylabError:
        from noisylab.pipeline.plan.compile import compile_plan  # imports torch

        compiled = json.loads(json.dumps(compile_plan(workspace, params, skip_unfit=True)))
    return Graph(workspace, params, compiled)


def _shown_recipe(keyed: dict[str, Any]) -> dict[str, Any]:
    """All of its settings, with no path outside the workspace."""
    values = Recipe.with_unkeyed(keyed)
    values |= {name: shown_name(values[name]) for name in ("weights", "features") if values[name]}
    return {name: values.get(name) for name in Recipe.model_fields}


class Plan:
    def __init__(self, workspace: Workspace, overrides: Mapping[str, Any] | None = None, *, store: bool = True) -> None:
        """A process that may have imported code before its files were edited must not `store` what it compiles."""
        self.workspace, self.params = workspace, read_params(workspace, overrides)
        compiled = _compiled(workspace, self.params, store)
        self.graph = Graph(workspace, self.params, compiled)
        self.table_names = list(compiled["tables"])
        self.target_names = [*self.table_names, *FIGURES, *compiled["noise_figures"], REPORT]
        self._tables: dict[str, Table] = {}
        try:
            self.targets, self.photo_targets = self.split_targets(self.params.targets)
        except NoisylabError as error:
            raise params_error("targets", str(error)) from None

    def split_targets(self, texts: Iterable[str]) -> tuple[list[str], list[PhotoTarget]]:
        """The names of the tables, figures and report among `texts`, and the photo targets."""
        found = {text: find_photo_target(text, self.params) for text in texts}
        names = [self.target_name(text) for text, target in found.items() if target is None]
        return names, list(dict.fromkeys(filter(None, found.values())))

    def target_name(self, text: str) -> str:
        """`table1`, `table1.csv` and `results/table1.csv` are all the target `table1`."""
        base = text.removeprefix(f"{RESULTS}/")
        name = base.partition(".")[0]
        if name not in self.target_names:
            known = [one for one in self.target_names if not one.endswith(SUFFIX)]
            raise NoisylabError(f"there is no table or figure '{name}'. {suggest(name, known)}")
        if name in self.table_names and f"{base}.".startswith(f"{name}{SUFFIX}."):
            if name + SUFFIX not in self.target_names:
                raise NoisylabError(
                    f"{text} needs two rates of one kind of noise, such as 0.2y and 0.4y, under tables.{name}.noises"
                )
            return name + SUFFIX
        return name

    @staticmethod
    def form(name: str) -> Form:
        return "report" if name == REPORT else "figure" if name in FIGURES or name.endswith(SUFFIX) else "table"

    def has_figure(self, name: str) -> bool:
        """Whether this is a table that comes with a figure, of its ranking or its varied settings."""
        return self.form(name) == "table" and bool(self.graph.compiled["tables"][name]["figure"])

    def figure_files(self, name: str) -> list[str]:
        return [f"{RESULTS}/{name}.{suffix}" for suffix in SUFFIXES["figure"] if self.has_figure(name)]

    def target_files(self, name: str) -> list[str]:
        return [f"{RESULTS}/{name}.{suffix}" for suffix in SUFFIXES[self.form(name)]] + self.figure_files(name)

    def target_file(self, name: str) -> str:
        return self.target_files(name)[0]

    def built(self) -> list[str]:
        """The targets whose files exist, fresh or stale."""
        return [name for name in self.target_names if (self.workspace.root / self.target_file(name)).exists()]

    def tables_of(self, targets: Iterable[str]) -> list[str]:
        """The tables whose runs the targets need. The report needs none: it shows what is finished."""
        names = (
            table for name in targets if name != REPORT for table in FIGURES.get(name, [name.removesuffix(SUFFIX)])
        )
        return list(dict.fromkeys(names))

    def table(self, name: str) -> Table:
        if name not in self._tables:
            given = dict(self.graph.compiled["tables"][name])
            seeds = given.pop("seeds")
            given["cells"] = [self._cell(cell, seeds_of(cell, seeds)) for cell in given["cells"]]
            given["wording"] = Wording(**given["wording"])
            given["metrics"] = [Metric(**metric) for metric in given["metrics"]]
            self._tables[name] = Table(name, preset=self.params.preset, epoch_scale=self.params.epoch_scale, **given)
            self._tables[name] = with_corrupted_tests(self._tables[name], self.params)
        return self._tables[name]

    def _cell(self, cell: dict[str, Any], seeds: list[int]) -> Cell:
        data, jobs = self.graph.data(cell["dataset"]), self.graph.runs(cell, seeds)
        shared = ["dataset", "noise", "method", "recipe", "members", "varied_settings", "privileged", "form"]
        shared += ["features", "feature_noise"]
        return Cell(
            dataset_label=data.label,
            test_sets=list(data.source.test_sets),
            method_label=cell["label"],
            runs=[RunRef(seed, job.key, job.path) for seed, job in zip(seeds, jobs, strict=True)],
            as_published=cell["as_published"],
            partial_data=data.content.partial,
            settings=cell["settings"],
            recipe_values=_shown_recipe(cell["recipe_values"]),
            **{name: cell[name] for name in shared},
        )

    def runs(self, tables: Iterable[str]) -> list[TrainJob]:
        """Only a table that shows a column of the test predictions needs a run that has stored them."""
        runs: dict[str, TrainJob] = {}
        for table in map(self.table, tables):
            for job in (self.graph.jobs[run.path] for cell in table.cells for run in cell.runs):
                if table.needs_predictions:
                    runs[job.path] = replace(job, options=replace(job.options, needs_predictions=True))
                runs.setdefault(job.path, job)
        return list(runs.values())

    def datasets(self, tables: Iterable[str]) -> list[PlannedData]:
        names = {cell.dataset for table in tables for cell in self.table(table).cells}
        return [self.graph.data(name) for name in sorted(names)]

    def inputs(self, job: Job) -> list[Job]:
        return [self.graph.jobs[path] for path in job.inputs.values()]

    def pending_locks(self) -> dict[str, dict[str, Any]]:
        return {lock.path.name: dict(lock.pending) for lock in (self.graph.data_lock, self.graph.code_lock)}

    def render(self, name: str, tables: list[str], unplanned: Iterable[str] = ()) -> RenderJob:
        """The job that makes a table, a figure or the report. Its path is not named by key, so it leaves a stamp."""
        layouts = [self.table(table) for table in tables]
        settings = RenderSettings(name, self.form(name), layouts)
        if name == REPORT:
            shared = [data.name for data in self.datasets(tables) if data.shared]
            settings = RenderSettings(name, "report", layouts, shared, list(unplanned))
        unit = library_id("jobs.render")
        key = make_key([plain(settings), self.graph.keyed_code[unit]])
        code, options = {unit: self.graph.compiled["code"][unit]}, RenderOptions(self.pending_locks())
        return Job("render", key, f"{RESULTS}/{name}-{key}", self.target_file(name), settings, code, {}, options, {})


def input_paths(graph: Graph) -> set[Path]:
    """The files that params.yaml names, which no command may replace or delete. Links are resolved."""
    paths = {path for params in graph.params.datasets.values() for path in params.paths().values()}
    paths.update(filter(is_path, filter(None, (params.backbone for params in graph.params.datasets.values()))))
    for table in graph.compiled["tables"].values():
        for recipe in (cell["recipe_values"] for cell in table["cells"]):
            paths.update(filter(None, [recipe["weights"]]))
            paths.update(filter(is_path, filter(None, [recipe.get("features")])))
    return {graph.workspace.locate(path).resolve() for path in paths}
