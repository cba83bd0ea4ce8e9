"""Compiling params.yaml: everything about a plan that needs the methods' classes, and so needs torch."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from noisylab.config.params import Params, TableParams
from noisylab.config.preset import FIGURES, REPORT
from noisylab.config.reading import params_error
from noisylab.config.resolve import Resolver
from noisylab.errors import NoisylabError, suggest
from noisylab.methods.registry import find_methods
from noisylab.pipeline.keys.corrections import in_reach
from noisylab.pipeline.keys.fingerprints import Code
from noisylab.pipeline.keys.units import ROWS, in_library, library_id
from noisylab.pipeline.plan.cells import TUNING_HOLD_OUT, Expander
from noisylab.pipeline.plan.table_labels import wording_of
from noisylab.pipeline.store.workspace import Workspace
from noisylab.plugins.definitions import Definition
from noisylab.plugins.loading import find_roots, forget_plugins, import_plugins, plugin_digests
from noisylab.plugins.named_definitions import Plugged
from noisylab.recipe import Recipe
from noisylab.results.figures.noise_rates import SUFFIX, rate_axes
from noisylab.results.measures.catalogue import MEASURES, Metric

MAX_RUNS = 200_000
Paper = tuple[TableParams, dict[str, str]]


def shown_metrics(name: str, table: TableParams, defined: Mapping[str, Definition], code: Code) -> list[dict[str, Any]]:
    """The fields of a `Metric` for each one of a plug-in that the table shows."""
    metrics = []
    for column in (column for column in table.show if column not in MEASURES):
        if column not in defined:
            raise params_error(
                f"tables.{name}.show", f"unknown column '{column}'. {suggest(column, [*MEASURES, *defined])}"
            )
        unit, display = defined[column].unit, defined[column].display
        if table.rank and column == table.show[0] and display["higher_is_better"] is None:
            problem = f"to rank by '{column}', give its `extend.metric` the argument `higher_is_better`"
            raise params_error(f"tables.{name}.show", problem)
        own: dict[str, Any] = {"name": column, "unit": unit, "fingerprint": code.fingerprint(unit)}
        metrics.append(asdict(Metric(**display, per_test_set=True, from_predictions=True, **own)))
    return metrics


def _merged(resolver: Resolver, name: str, paper: Paper | None) -> TableParams:
    usual, given = paper[0] if paper else TableParams(), resolver.params.tables.get(name, TableParams())
    return usual.changed_by(given)


def _table(expander: Expander, name: str, paper: Paper | None) -> dict[str, Any]:
    usual, stand_ins = paper or (TableParams(), {})
    table, given = expander.table, expander.resolver.params.tables.get(name, TableParams())
    cells = expander.cells()
    for skip in given.skip:
        if skip.method not in expander.methods or skip.noise not in expander.noises:
            raise params_error(f"tables.{name}.skip", f"the table has no cell of {skip.method} at {skip.noise}")
    for method in given.one_seed:
        if method not in expander.methods:
            raise params_error(
                f"tables.{name}.one_seed", f"unknown row '{method}'. {suggest(method, expander.methods)}"
            )
    if table.rank and table.skip:
        raise params_error(f"tables.{name}.skip", "a table that ranks needs every method in every column")
    reach_cells = ("recipe", "members", "tune", "grid")
    changed = [key for key in reach_cells if paper and getattr(table, key) != getattr(usual, key)]
    notes = [note for key, note in stand_ins.items() if getattr(table, key) == getattr(usual, key)]
    notes += expander.notes
    if expander.holds_out:
        notes.append(f"For tuning, {100 * TUNING_HOLD_OUT:g} % of the training set is held out from every method.")
    return {
        "title": table.title or name,
        "seeds": sorted(table.seeds),
        "show": table.show,
        "baseline": table.baseline,
        "tune": table.tune,
        "grid": list(table.grid),
        "figure": table.figure and (table.rank or any(cell["varied_settings"] for cell in cells)),
        "rank": table.rank,
        "wording": asdict(wording_of(expander.resolver, name, table, cells)),
        "notes": notes,
        "modified": sorted({*expander.modified, *(f"tables.{name}.{key}" for key in changed)}),
        "from_paper": paper is not None,
        "cells": cells,
    }


def _has_recipe(resolver: Resolver, table: TableParams) -> bool:
    """Whether the table's recipe exists under this preset. If it does not, the preset can have no run of that table."""
    root, written = resolver.recipe_chain(table.recipe)
    try:
        resolver.typed(Recipe, resolver.preset.recipes[root], written, "")
    except NoisylabError:
        return False
    return not table.authors_recipes or bool(resolver.preset.authors_recipes)


def compile_plan(workspace: Workspace, params: Params, *, skip_unfit: bool = False) -> dict[str, Any]:
    """With `skip_unfit`, a table whose recipe does not fit the preset is left out, and is no error."""
    plugin_files = plugin_digests(workspace, params.plugins)  # first, so that an edit meanwhile outdates the plan
    forget_plugins(workspace, params.plugins)
    modules = import_plugins(workspace, params.plugins)
    resolver = Resolver(params, find_methods(modules), Plugged(modules))
    if not skip_unfit:
        resolver.check()
    papers = resolver.paper_tables()
    for name, table in params.tables.items():
        if name in (*FIGURES, REPORT):
            hint = f". Its settings are those of {' and '.join(FIGURES[name])}." if name in FIGURES else ""
            raise params_error(f"tables.{name}", f"this name is taken by a figure or the report{hint}")
        missing = [key for key in ("datasets", "noises", "methods") if getattr(table, key) is None]
        if missing and name not in papers:
            nearest = suggest(name, papers)
            raise params_error(
                f"tables.{name}", f"'{missing[0]}' is missing. {nearest if 'Did' in nearest else ''}".strip()
            )
    merged = {name: _merged(resolver, name, papers.get(name)) for name in [*params.tables, *papers]}
    names = [name for name, table in merged.items() if not skip_unfit or _has_recipe(resolver, table)]
    expanders = {name: Expander(resolver, name, merged[name]) for name in names}
    runs = Counter({name: expander.run_count() for name, expander in expanders.items()})
    if runs.total() > MAX_RUNS:
        [(name, most)] = runs.most_common(1)
        problem = f"they have {runs.total():,} runs, and the limit is {MAX_RUNS:,}. The largest, {name}, has {most:,}."
        raise params_error("tables", problem)
    tables = {name: _table(expander, name, papers.get(name)) for name, expander in expanders.items()}

    cells = [cell for table in tables.values() for cell in table["cells"]]
    known, used = resolver.datasets, dict.fromkeys(cell["dataset"] for cell in cells)
    datasets = [*used, *filter(None, map(known.outliers, used))]
    noises = {name: definition.unit for name, definition in resolver.plugged.noises.items()}
    methods = {cell["unit"] for cell in cells}
    jobs = (unit for unit, row in ROWS.items() if unit.startswith(library_id("jobs.")) and "token" in row)
    units = {*jobs, library_id("jobs.render"), library_id("datasets.human"), *methods, *noises.values()}
    units |= {cell["network_unit"] for cell in cells if cell["network_unit"]}
    units |= {known.source(name).unit for name in datasets}
    code = Code(find_roots(workspace, params.plugins))
    for name, expander in expanders.items():
        metrics = shown_metrics(name, expander.table, resolver.plugged.metrics, code)
        tables[name] |= {"metrics": metrics, "plugins": params.plugins if metrics else []}
    return {
        "tables": tables,
        "noise_figures": [name + SUFFIX for name in tables if rate_axes(one["noise"] for one in tables[name]["cells"])],
        "metrics": [definition.unit for definition in resolver.plugged.metrics.values()],
        "datasets": {name: known.settings(name)[0].model_dump() for name in datasets},
        "origins": {
            name: {"root": known.root(name), "plugin": known.plugin(name), "outliers": known.outliers(name)}
            for name in datasets
        },
        "noises": noises,
        "corruptions": resolver.corruptions()[0].model_dump(),
        "code": {unit: code.fingerprint(unit) for unit in sorted(units)},
        "uncaptioned": {unit: code.fingerprint(unit, captions=False) for unit in methods if not in_library(unit)},
        "corrections": {unit: in_reach(code, unit) for unit in units},
        "plugin_files": plugin_files,
    }
