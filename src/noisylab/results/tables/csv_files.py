"""The files that programs read: a table's CSV, its runs, and the metrics and curves for DVC."""

import json
from collections.abc import Iterable
from typing import Any

from noisylab.results import PREDICTIONS
from noisylab.results.captions import modifications, preset_label
from noisylab.results.layout import Table
from noisylab.results.ranking import standings
from noisylab.results.recipe_differences import own_recipes
from noisylab.results.rows import Row, before_tuning, variant_name, with_baselines
from noisylab.results.statistics.tuning import validation_accuracy
from noisylab.utils.spreadsheets import csv_text, text_cell

_CELL = ["preset", "epoch_scale", "dataset", "test_set", "noise", "method", "recipe", "members", "setting"]
_RANKING = ["shortfall", "mean", "rank", "worst_shortfall", "worst_shortfall_rank", "seconds"]
_EXTRA = ["varied", "form", "partial_data"]
_DIFFERENCES = "recipe_differences"


def _features_column(table: Table) -> list[str]:
    return ["features"] if any(cell.features for cell in table.cells) else []


def _optional_columns(table: Table) -> list[str]:
    """Each value of a grid by itself, and what the banner would have said."""
    names = dict.fromkeys(name for cell in table.cells for name in cell.varied_settings if table.grid)
    return [f"setting.{name}" for name in names] + ([] if table.wording.banner else ["modified"])


def _measures(table: Table, rows: list[Row]) -> list[str]:
    """Seconds differ each time a run is trained, and older runs lack predictions, so those two must be asked for."""
    runs = (run for row in before_tuning(rows) for run in row.done.values())
    stored = all(PREDICTIONS in run.manifest.files for run in runs)
    return [
        name
        for name in table.measure_names
        if name in table.show or (name != "seconds" and (stored or not table.measure(name).from_predictions))
    ]


def table_csv(table: Table, rows: list[Row]) -> str:
    measures, recipes = _measures(table, rows), own_recipes(rows)
    compared = [name for name in measures if name in ("last", "selected", "best", *table.show)]
    columns = [*_CELL, "seeds", "status", "privileged"]
    columns += [column for name in measures for column in (name, f"{name}_std")]
    columns += ["published_best", "published_best_std", "published_last", *_EXTRA, "seeds_pending", "seeds_diverged"]
    if table.baseline:
        columns += ["baseline", "paired_seeds"]
        columns += [f"{name}_diff{end}" for name in compared for end in ("", "_low", "_high")]
    columns += _features_column(table)
    columns += ["tuned_on"] if table.tune else []
    columns += ["published_best_assumed"] if any(row.published for row in rows) else []
    columns += ["not_reproduced"] if any(row.not_reproduced for row in rows) else []
    columns += [name for name in _RANKING if table.rank and name not in measures]
    columns += [_DIFFERENCES] if recipes else []

    records, ranked = [], standings(table, rows)
    for row, baseline in with_baselines(table, rows):
        record = {**_describe(table, row), "status": row.status, "tuned_on": table.tune if row.candidates else None}
        record |= {"not_reproduced": bool(row.not_reproduced), _DIFFERENCES: recipes.get(id(row.cell))}
        if not row.quoted:
            record |= {"seeds": len(row.done), "seeds_pending": row.pending, "seeds_diverged": row.diverged}
        for name in measures:
            if ours := row.estimate(name):
                record |= {name: _round(ours.mean), f"{name}_std": _round(ours.std)}
        for name, theirs in row.published.items():
            record |= {f"published_{name}": theirs.mean, f"published_{name}_std": theirs.std}
            record["published_best_assumed"] = row.best_is_assumed
        if standing := ranked.get(variant_name(row)):
            record |= {"rank": standing.rank, "worst_shortfall_rank": standing.worst_rank}
            record |= {name: _round(getattr(standing, name)) for name in ("mean", "worst_shortfall")}
            record.setdefault("seconds", _round(standing.seconds))
            record["shortfall"] = _round(standing.shortfalls[row.column])
        if baseline:
            record |= {"baseline": table.baseline, "paired_seeds": len(row.done.keys() & baseline.done.keys())}
            for name in compared:
                if difference := row.minus(baseline, name):
                    low, high = difference.interval or (None, None)
                    record[f"{name}_diff"] = _round(difference.mean)
                    record |= {f"{name}_diff_low": _round(low), f"{name}_diff_high": _round(high)}
        records.append(record)
    return _csv(columns + _optional_columns(table), records)


def runs_csv(table: Table, rows: list[Row]) -> str:
    records, measures, recipes = [], _measures(table, rows), own_recipes(before_tuning(rows))
    for shown, row in [(one, candidate) for one in rows for candidate in before_tuning([one])]:
        for ref in row.cell.runs:
            record = {**_describe(table, row), "seed": ref.seed, "key": ref.key, "status": "pending"}
            record[_DIFFERENCES] = recipes.get(id(row.cell))
            if run := row.finished.get(ref.seed):
                record |= {name: run.summary.get(name) for name in ("status", "epochs", "selected_epoch")}
                if table.tune and shown.candidates:
                    record["validation"] = _round(validation_accuracy(run, table.tune))
                    record["chosen"] = None if shown.pending else row.cell is shown.cell
            records.append(record | {name: _round(row.values[name].get(ref.seed)) for name in measures})
    columns = [*_CELL, "seed", "key", "status", "privileged", *measures, "epochs", "selected_epoch", *_EXTRA]
    columns += _features_column(table) + (["validation", "chosen"] if table.tune else [])
    columns += [_DIFFERENCES] if recipes else []
    return _csv(columns + _optional_columns(table), records)


def metrics_json(table: Table, rows: list[Row]) -> str:
    cells: dict[str, Any] = {}
    recipes = own_recipes(rows)
    for row in rows:
        if figures := {name: _round(ours.mean) for name in table.show if (ours := row.estimate(name))}:
            level = cells
            for part in (*row.column, " ".join(filter(None, variant_name(row)))):
                level = level.setdefault(part, {})
            level.update(figures, seeds=len(row.done))
            level.update({_DIFFERENCES: recipes[id(row.cell)]} if id(row.cell) in recipes else {})
    return json.dumps({"preset": preset_label(table), "cells": cells}, indent=1) + "\n"


def curves_csv(table: Table, rows: list[Row]) -> str:
    records = []
    for row in rows:
        cell = " ".join(filter(None, (f"{table.preset}:", *row.column, *variant_name(row))))
        for epoch, accuracy in row.curve("test").items():
            records.append({"epoch": epoch, "cell": cell, "accuracy": _round(accuracy.mean)})
    return _csv(["epoch", "cell", "accuracy"], records)


def _describe(table: Table, row: Row) -> dict[str, Any]:
    cell = row.cell
    return {
        # Only the paper preset makes a claim that an override can break; the others keep a plain name to filter on.
        "preset": preset_label(table) if table.preset == "paper" else table.preset,
        "epoch_scale": float(table.epoch_scale),
        "modified": ", ".join(modifications(table)),
        **{f"setting.{name}": value for name, value in cell.varied_settings.items()},
        "test_set": row.test_set,
        "features": cell.features,
        "members": None if row.quoted else cell.members,
        "privileged": None if row.quoted else cell.privileged,
        **{name: getattr(cell, name) for name in ("dataset", "noise", "method", "recipe", "setting", *_EXTRA)},
    }


def _round(value: float | None) -> float | None:
    return None if value is None else round(value, 4) + 0.0


def _csv(columns: list[str], records: Iterable[dict[str, Any]]) -> str:
    return csv_text(columns, ([_field(record.get(column)) for column in columns] for record in records))


def _field(value: Any) -> str:
    if isinstance(value, str):
        return text_cell(value)
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value)
