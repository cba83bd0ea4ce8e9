"""What the report says of one cell: each seed's results, the settings, the provenance and the cost."""

from collections.abc import Iterable, Mapping
from typing import Any

from noisylab.results.captions import dataset_heading, line_name, noise_heading
from noisylab.results.layout import Table
from noisylab.results.measures.run_values import is_number
from noisylab.results.rows import Row, group
from noisylab.results.run import Run
from noisylab.utils.mappings import flatten
from noisylab.utils.text import as_written, duration


def describe_cells(table: Table, rows: list[Row]) -> dict[int, dict[str, Any]]:
    """By the `id` of each cell that has a finished run."""
    cells = group((row for row in rows if row.finished), lambda row: id(row.cell))
    return {key: {"number": number, **_describe(table, own)} for number, (key, own) in enumerate(cells.items(), 1)}


def cost(runs: Iterable[Run]) -> str:
    return duration(sum(run.provenance["seconds"] for run in runs if is_number(run.provenance.get("seconds"))))


def _describe(table: Table, rows: list[Row]) -> dict[str, Any]:
    """`rows` are those of the cell's test sets."""
    first = rows[0]
    cell, runs = first.cell, list(first.finished.values())
    name = dataset_heading(first, with_test_set=False), noise_heading(first), line_name([first], cell.varied_settings)
    figures = {
        measure.label + f", {row.test_set}" * (len(rows) > 1): (row.values[column], measure.digits)
        for row in rows
        for column, measure in zip(table.show, map(table.measure, table.show), strict=True)
    }
    seeds = []
    for ref in cell.runs:
        run = first.finished.get(ref.seed)
        absent = "n/a" if ref.seed in first.done else "diverged" if run else "pending"
        texts = [f"{own[ref.seed]:.{digits}f}" if ref.seed in own else absent for own, digits in figures.values()]
        seeds.append([ref.seed, *texts, cost([run]) if run else "", ref.key])
    return {
        "name": " · ".join(name),
        "status": f"{len(first.done)} of {len(cell.runs)} seeds" + f", {first.status}" * (first.status != "done"),
        "cost": cost(runs),
        "heads": ["Seed", *figures, "Time", "Run"],
        "seeds": seeds,
        "facts": {
            "Method": _pairs({"name": cell.method, "networks": cell.members, **cell.settings}),
            "Recipe": _pairs({"name": cell.recipe, **runs[0].spec["settings"]["recipe"]}),
            **_provenance(runs),
        },
    }


def _provenance(runs: list[Run]) -> dict[str, str]:
    records = [run.provenance for run in runs]
    found = {
        "Devices": [device for record in records for device in record.get("devices") or []],
        "Threads": [record.get("threads") for record in records],
        "Versions": [f"{name} {of}" for record in records for name, of in (record.get("versions") or {}).items()],
        "Commit": [record.get("commit") for record in records],
        "Finished": [max(str(record.get("finished") or "") for record in records)],
    }
    return {name: ", ".join(sorted(set(map(str, filter(None, values))))) or "unknown" for name, values in found.items()}


def _pairs(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} = {as_written(value)}" for name, value in flatten(settings).items())
