"""The columns that corrupted test sets add to a table."""

from collections.abc import Sequence
from dataclasses import replace

from noisylab.config.params import CorruptedTestParams, Params, TableParams
from noisylab.config.reading import params_error
from noisylab.noise.names import BENCHMARK, SEVERITIES
from noisylab.results.corrupted_tests import in_split, set_name
from noisylab.results.layout import Cell, Table

MEAN = "corruption_mean"


def corrupted_columns(asked: CorruptedTestParams | None, splits: Sequence[str]) -> dict[str, list[list[str]]]:
    """Each column with the sets and splits that it averages. Its name lists the severities, unless it has all five."""
    if asked is None:
        return {}
    suffix = "" if tuple(asked.severities) == SEVERITIES else "-" + "+".join(map(str, asked.severities))
    averaged = ({MEAN: asked.names} if len(asked.names) > 1 else {}) | {name: [name] for name in asked.names}
    return {
        in_split(column + suffix, split, splits): [
            [set_name(name, severity), split] for name in names for severity in asked.severities
        ]
        for split in splits
        for column, names in averaged.items()
    }


def with_corrupted_tests(table: Table, params: Params) -> Table:
    if (asked := params.tables.get(table.name, TableParams()).corrupted_tests) is None:
        return table
    if table.rank:
        raise params_error(
            f"tables.{table.name}.corrupted_tests",
            "a ranking averages all columns, and would mix clean and corrupted accuracies. Set `rank: false`.",
        )

    def widened(cell: Cell) -> Cell:
        columns = corrupted_columns(asked, cell.test_sets)
        return replace(cell, test_sets=[*cell.test_sets, *columns], corrupted_tests=columns)

    return replace(table, cells=[*map(widened, table.cells)], notes=[*table.notes, _note(asked)])


def _note(asked: CorruptedTestParams) -> str:
    *first, last = map(str, asked.severities)
    note = "Corrupted test sets " + (
        f"are averaged over severities {', '.join(first)} and {last}" if first else f"have severity {last}"
    )
    if set(asked.names) == set(BENCHMARK):
        note += ", and their mean is over the 15 corruptions of CIFAR-C"
    elif len(asked.names) > 1:
        note += f", and their mean is over the {len(asked.names)} corruptions shown"
    note += ". They are evaluated only at the last and the selected epoch."
    return note + " Frost is drawn, where the published sets use photos." * ("frost" in asked.names)
