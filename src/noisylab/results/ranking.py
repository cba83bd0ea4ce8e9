"""A table's methods, ranked over all of its columns."""

from dataclasses import dataclass
from statistics import fmean

from noisylab.results.layout import Table
from noisylab.results.measures.run_values import is_number
from noisylab.results.rows import Row, group, headline, variant_name

Column = tuple[str, str, str]
Variant = tuple[str, str]


@dataclass(frozen=True)
class Standing:
    rank: int
    """By `mean`. Equals share a rank."""
    mean: float
    worst_rank: int
    shortfalls: dict[Column, float]
    """How far it is behind the best row of each column."""
    seconds: float | None
    """Of one run, on average."""

    @property
    def worst_shortfall(self) -> float:
        return max(self.shortfalls.values())


def standings(table: Table, rows: list[Row]) -> dict[Variant, Standing]:
    """The best first. Only who has finished every run in every column is ranked, or a failure would flatter."""
    if not table.rank:
        return {}
    measure, rows = headline(table, rows), [row for row in rows if not row.quoted]
    sign = -1 if table.measure(measure).higher_is_better is False else 1
    merits: dict[Variant, dict[Column, float]] = {}
    for row in rows:
        if row.status == "done" and (figure := row.estimate(measure)):
            merits.setdefault(variant_name(row), {})[row.column] = sign * figure.mean
    columns, variants = group(rows, lambda row: row.column), group(rows, variant_name)
    whole = {variant: own for variant, own in merits.items() if len(own) == len(columns)}
    best = {one: max(own[one] for own in merits.values() if one in own) for one in columns if whole}
    means = {variant: round(fmean(own.values()), 9) for variant, own in whole.items()}
    behind = {variant: {one: round(best[one] - own[one], 9) for one in columns} for variant, own in whole.items()}
    worst = {variant: max(own.values()) for variant, own in behind.items()}
    return {
        variant: Standing(
            rank=1 + sum(other > means[variant] for other in means.values()),
            mean=sign * means[variant],
            worst_rank=1 + sum(other < worst[variant] for other in worst.values()),
            shortfalls=behind[variant],
            seconds=_seconds(variants[variant]),
        )
        for variant in sorted(whole, key=lambda variant: (-means[variant], worst[variant]))
    }


def in_order_of_rank(table: Table, rows: list[Row]) -> list[Row]:
    places = {variant: place for place, variant in enumerate(standings(table, rows))}
    return sorted(rows, key=lambda row: places.get(variant_name(row), len(places)))


def ranking_sentence(table: Table, rows: list[Row]) -> str:
    return (
        f"Ranked by the mean of {table.measure(headline(table, rows)).label} over all columns. The worst shortfall"
        " is the furthest that a method is behind the best of a column. Seconds are those of one run."
    )


def _seconds(rows: list[Row]) -> float | None:
    times = [run.provenance.get("seconds") for row in rows for run in row.done.values()]
    known = list(filter(is_number, times))
    return fmean(known) if len(known) == len(times) else None
