"""A table's runs, gathered into one row for each cell and test set."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from noisylab.errors import DamagedError
from noisylab.results.corrupted_tests import Values, mean_measures, part_values
from noisylab.results.layout import Cell, Table, Wording
from noisylab.results.measures.run_values import is_number, run_values
from noisylab.results.published import NOT_REPRODUCED, Published, published_for
from noisylab.results.run import Run
from noisylab.results.statistics.intervals import Estimate, estimate, paired_difference
from noisylab.results.statistics.tuning import choose

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)
Curve = dict[int, Estimate]


@dataclass(frozen=True)
class Row:
    cell: Cell
    test_set: str
    finished: dict[int, Run] = field(default_factory=dict)
    """By seed, diverged runs included."""
    values: dict[str, dict[int, float]] = field(default_factory=dict)
    """By measure and seed, of the runs that ended well."""
    published: dict[str, Estimate] = field(default_factory=dict)
    best_is_assumed: bool = False
    """Of the published result."""
    quoted: bool = False
    candidates: tuple["Row", ...] = ()
    """In a table that tunes, the rows from which this one was chosen."""
    wording: Wording = field(default_factory=Wording)

    @property
    def done(self) -> dict[int, Run]:
        return {seed: run for seed, run in self.finished.items() if run.summary["status"] == "done"}

    @property
    def pending(self) -> int:
        return len(self.cell.runs) - len(self.finished)

    @property
    def diverged(self) -> int:
        return len(self.finished) - len(self.done)

    @property
    def status(self) -> str:
        return "quoted" if self.quoted else "partial" if self.pending else "diverged" if self.diverged else "done"

    @property
    def column(self) -> tuple[str, str, str]:
        return self.cell.dataset, self.test_set, self.cell.noise

    @property
    def not_reproduced(self) -> str:
        """Why its results cannot stand for the published method, if they cannot."""
        return NOT_REPRODUCED.get((self.cell.method, self.cell.dataset), "")

    def estimate(self, measure: str) -> Estimate | None:
        return estimate(self.values.get(measure, {}).values())

    def minus(self, other: "Row", measure: str) -> Estimate | None:
        return paired_difference(self.values.get(measure, {}), other.values.get(measure, {}))

    def curve(self, name: str) -> Curve:
        """A result of the history, such as `test`, over the runs that ended well. An epoch without it is left out."""
        by_epoch: dict[int, list[float]] = {}
        # A fresh Run, so that the long histories of a large table are not all held at once.
        for epoch in (epoch for run in self.done.values() for epoch in Run(run.folder).history):
            if is_number(value := epoch[name].get(self.test_set) if name == "test" else epoch.get(name)):
                by_epoch.setdefault(epoch["epoch"], []).append(value)
        return {epoch: mean for epoch, values in sorted(by_epoch.items()) if (mean := estimate(values))}


def collect_rows(table: Table, root: Path, copies: Mapping[str, Path | None] = {}) -> list[Row]:
    """The rows in the order of the cells, then those that the paper quotes and the table does not train.

    `copies` gives the runs that are to be read from elsewhere than `root`, or with None, not at all.
    """
    rows = []
    quoted: dict[tuple[str, ...], Row] = {}
    trained = {(cell.dataset, cell.noise, cell.method, cell.varied, cell.setting) for cell in table.cells}
    metrics = {metric.name: table.definitions[metric.name] for metric in table.metrics}
    for cell in table.cells:
        finished = {ref.seed: run for ref in cell.runs if (run := _finished_run(copies.get(ref.path, root / ref.path)))}
        by_seed = {seed: run_values(run, metrics) for seed, run in Row(cell, "", finished).done.items()}
        parts = {tuple(part) for column in cell.corrupted_tests.values() for part in column}
        corrupted = {seed: part_values(finished[seed], metrics, parts) for seed in by_seed}
        for test_set in cell.test_sets or [""]:
            row = Row(cell, test_set, finished, wording=table.wording)
            if test_set in cell.corrupted_tests:
                rows.append(_corrupted_row(table, row, by_seed, corrupted))
                continue
            for entry in published_for(table, cell, test_set):
                if entry.quoted_as and (cell.dataset, cell.noise, *entry.row) not in trained:
                    quoted[(*row.column, entry.method)] = _quoted_row(row, entry)
                elif entry.row == (cell.method, cell.varied, cell.setting):
                    row = replace(row, published=entry.figures, best_is_assumed=entry.best_is_assumed)
            rows.append(replace(row, values=_values(table, row, by_seed)))
    if table.tune:
        rows = [_tuned(same, table.tune) for same in group(rows, lambda row: (row.column, row.cell.method)).values()]
    return rows + list(quoted.values())


def _corrupted_row(
    table: Table, row: Row, by_seed: dict[int, dict[str, dict[str, float]]], corrupted: dict[int, Values]
) -> Row:
    """A run that has yet to be evaluated on the row's test sets counts as pending. No paper has these results."""
    found = {seed: mean_measures(values, row.cell.corrupted_tests[row.test_set]) for seed, values in corrupted.items()}
    row = replace(row, finished={seed: run for seed, run in row.finished.items() if found.get(seed) != {}})
    own = {seed: {row.test_set: by_seed[seed][""] | found[seed]} for seed in row.done}
    return replace(row, values=_values(table, row, own))


def _tuned(candidates: list[Row], epoch: str) -> Row:
    first = candidates[0]
    if not first.cell.varied:
        return first
    if any(row.pending for row in candidates):
        undecided = replace(first.cell, varied_settings=dict.fromkeys(first.cell.varied_settings, ""))
        values: dict[str, dict[int, float]] = {name: {} for name in first.values}
        return Row(undecided, first.test_set, values=values, candidates=tuple(candidates), wording=first.wording)
    chosen = candidates[choose([row.finished.values() for row in candidates], epoch)]
    return replace(chosen, candidates=tuple(candidates))


def before_tuning(rows: list[Row]) -> list[Row]:
    """With the rows that tuning did not choose."""
    return [candidate for row in rows for candidate in row.candidates or [row]]


def with_baselines(table: Table, rows: list[Row]) -> list[tuple[Row, Row | None]]:
    """Each row with the one row of the baseline in its column that has the same values, if there is one.

    Only the settings count in which the baseline's rows differ, so its only row stands against all.
    """
    baselines: dict[Hashable, dict[frozenset[str], dict[Hashable, Row]]] = {}
    for column, own in group(
        (row for row in rows if row.cell.method == table.baseline), lambda row: row.column
    ).items():
        common = frozenset.intersection(*(frozenset(row.cell.varied_settings.items()) for row in own))
        for row in own:
            telling = frozenset(row.cell.varied_settings.items()) - common
            baselines.setdefault(column, {}).setdefault(frozenset(dict(telling)), {})[telling] = row
    pairs: list[tuple[Row, Row | None]] = []
    for row in rows:
        offered = {} if row.quoted or row.cell.method == table.baseline else baselines.get(row.column, {})
        values = row.cell.varied_settings
        found = [
            match
            for names, by_values in offered.items()
            if (match := by_values.get(frozenset((name, values.get(name)) for name in names)))
        ]
        pairs.append((row, found[0] if len(found) == 1 else None))
    return pairs


def variant_name(row: Row) -> tuple[str, str]:
    """A row's method and what else tells it from the other rows of its column, such as `q = 0.5`."""
    return row.cell.method, ", ".join(f"{name} = {value}" for name, value in telling_settings(row).items())


def telling_settings(row: Row) -> dict[str, str]:
    """None for a tuned row, whose values differ from column to column."""
    return {} if row.candidates else row.cell.varied_settings


def headline(table: Table, rows: list[Row]) -> str:
    """The measure on which methods are compared: the first shown that has results and is no oracle, if there is one."""
    return min(table.show, key=lambda name: (not any(row.values.get(name) for row in rows), table.measure(name).oracle))


def group(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """In the order of first appearance."""
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def _finished_run(folder: Path | None) -> Run | None:
    if folder is None or not (folder / "summary.json").is_file():
        return None
    run = Run(folder)
    if run.summary.get("status") not in ("done", "diverged"):
        raise DamagedError(folder / "summary.json", "its status is neither done nor diverged")
    return run


def _values(table: Table, row: Row, by_seed: dict[int, dict[str, dict[str, float]]]) -> dict[str, dict[int, float]]:
    """A measure that some seeds have no predictions for is left out, since a mean of the others would mislead."""
    for seed in (seed for seed in by_seed if row.test_set not in by_seed[seed]):
        raise DamagedError(row.done[seed].folder / "summary.json", f"it has no results for test set '{row.test_set}'")
    values = {}
    for name in table.measure_names:
        found = {seed: own[row.test_set][name] for seed, own in by_seed.items() if name in own[row.test_set]}
        values[name] = {} if table.measure(name).from_predictions and len(found) < len(by_seed) else found
    return values


def _quoted_row(beside: Row, entry: Published) -> Row:
    cell = beside.cell
    quoted = Cell(
        cell.dataset, cell.dataset_label, cell.test_sets, cell.noise, entry.method, entry.quoted_as, "", 0, []
    )
    row = Row(quoted, beside.test_set, quoted=True, wording=beside.wording)
    return replace(row, published=entry.figures, best_is_assumed=entry.best_is_assumed)
