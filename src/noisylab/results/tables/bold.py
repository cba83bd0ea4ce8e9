"""Which of a table's entries are bold."""

from noisylab.results.layout import Table
from noisylab.results.measures.catalogue import Measure
from noisylab.results.rows import Row, group, headline
from noisylab.results.statistics.intervals import CONFIDENCE, beats_all


def bold_entries(table: Table, rows: list[Row]) -> dict[int, set[str]]:
    """The measures that are bold, by the `id` of each row that has any. A pending run could yet change a column's."""
    leaders = _best if table.wording.bold == "best" else _significant
    names, bold = _compared(table, rows), dict[int, set[str]]()
    for rivals in group(rows, lambda row: row.column).values():
        for name in [] if any(row.pending for row in rivals) else names:
            if table.measure(name).higher_is_better is not None:
                for row in leaders([row for row in rivals if row.values.get(name)], name, table.measure(name)):
                    bold.setdefault(id(row), set()).add(name)
    return bold


def bold_note(table: Table, rows: list[Row]) -> str:
    if table.wording.bold == "best":
        among = ", among the rows with no diverged run" * any(row.diverged for row in rows)
        return f"Bold: the best mean of its column{among}. That is no test of significance."
    names = _compared(table, rows)
    only = f" Only {' and '.join(table.measure(name).label for name in names)} can be bold." * (names != table.show)
    test = f"paired {100 * CONFIDENCE:g} % confidence intervals"
    return f"Bold: ahead of every other row run in its column, by {test}.{only}"


def _compared(table: Table, rows: list[Row]) -> list[str]:
    """One accuracy is tested, so that what is bold agrees with the differences and the verdict."""
    if table.wording.bold == "best":
        return table.show
    tested = headline(table, rows)
    return [name for name in table.show if name == tested or not table.measure(name).is_accuracy]


def _significant(scored: list[Row], name: str, measure: Measure) -> list[Row]:
    def leads(row: Row) -> bool:
        others = [other.values[name] for other in scored if other is not row]
        return beats_all(row.values[name], others, higher_is_better=bool(measure.higher_is_better))

    return [row for row in scored if not row.diverged and leads(row)]


def _best(scored: list[Row], name: str, measure: Measure) -> list[Row]:
    """Means that print the same are bold together."""
    means = [
        (row, round(mean.mean, measure.digits)) for row in scored if not row.diverged and (mean := row.estimate(name))
    ]
    best = (max if measure.higher_is_better else min)((mean for _, mean in means), default=None)
    return [row for row, mean in means if mean == best and len(scored) > 1]
