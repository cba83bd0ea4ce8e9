"""Where a sweep's rows go in its figure: one setting runs across, a second makes lines, and the rest make panels."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from noisylab.results.rows import Row, group

Values = tuple[tuple[str, str], ...]
"""Settings with their values."""
Series = tuple[str, Values]
"""A line's method and values."""

MAX_TICKS = 8
_CROWDED = 0.1
"""The share of an axis below which the labels of two ticks would touch."""


@dataclass(frozen=True)
class Part:
    """The panels that have one setting across."""

    setting: str
    rows: list[Row]
    """Those that lack the setting are level lines."""
    faceted: list[str]
    """The settings that have a panel for each of their values."""

    def facet(self, row: Row) -> Values:
        values = row.cell.varied_settings
        return tuple((name, values[name]) for name in self.faceted if name in values)

    def series(self, row: Row) -> Series:
        values = row.cell.varied_settings.items()
        return row.cell.method, tuple(item for item in values if item[0] not in (self.setting, *self.faceted))

    def panels(self, limit: int) -> list[tuple[Values, list[Row]]]:
        """Up to `limit`, by column and facet. A row that lacks a faceted setting stands in each of its panels."""
        panels: list[tuple[Values, list[Row]]] = []
        for rows in group(self.rows, lambda row: row.column).values():
            by_facet = group(rows, self.facet)
            widest: list[Values] = []
            for facet in sorted(by_facet, key=len, reverse=True):
                if len(panels) + len(widest) < limit and not any(set(facet) < set(other) for other in widest):
                    widest.append(facet)
            panels += [(facet, [row for row in rows if set(self.facet(row)) <= set(facet)]) for facet in widest]
        return panels


@dataclass(frozen=True)
class Scale:
    positions: dict[str, float]
    """Of each value."""
    kind: Literal["linear", "log", "steps", "categories"]
    """`steps` are numbers in their order, at even distances."""


def split_into_parts(rows: list[Row]) -> list[Part]:
    """As few as show every row. The setting with the most values goes across, and a number before a text."""
    values: dict[str, set[str]] = {}
    for row in rows:
        for name, value in row.cell.varied_settings.items():
            values.setdefault(name, set()).add(value)
    families = group(rows, lambda row: frozenset(row.cell.varied_settings))
    reach = Counter(name for row in rows for name in row.cell.varied_settings)
    across: list[str] = []
    # A method whose settings are some of another's is drawn beside that one, if need be as level lines.
    for names in (names for names in families if names and not any(names < other for other in families)):
        if names.isdisjoint(across):
            own = (name for name in values if name in names)
            across.append(
                max(
                    own,
                    key=lambda name: (
                        len(values[name]) > 1,
                        _are_numbers(values[name]),
                        len(values[name]),
                        reach[name],
                    ),
                )
            )
    parts = []
    for setting in across:
        drawn = [names for names in families if setting in names]
        level = [names for names in families if names.isdisjoint(across) and any(names < other for other in drawn)]
        members = [row for row in rows if frozenset(row.cell.varied_settings) in (*drawn, *level)]
        faceted: list[str] = []
        while len(left := max((names - {setting, *faceted} for names in drawn), key=len)) > 1:
            own = (name for name in values if name in left)
            faceted.append(max(own, key=lambda name: (reach[name], -len(values[name]))))
        parts.append(Part(setting, members, faceted))
    return parts


def scale_of(values: Sequence[str]) -> Scale:
    if not _are_numbers(values):
        return Scale({value: place for place, value in enumerate(values)}, "categories")
    positions = {value: float(value) for value in sorted(values, key=float)}
    numbers = sorted(set(positions.values()))
    linear = _least_gap(numbers)
    log = _least_gap([math.log(number) for number in numbers]) if 0 < 4 * numbers[0] <= numbers[-1] else 0
    if len(numbers) <= MAX_TICKS and max(linear, log) < _CROWDED:
        return Scale({value: numbers.index(number) for value, number in positions.items()}, "steps")
    return Scale(positions, "log" if log > 1.5 * linear else "linear")


def _least_gap(numbers: list[float]) -> float:
    """As a share of their range."""
    return min(((high - low) / (numbers[-1] - numbers[0]) for low, high in pairwise(numbers) if high > low), default=1)


def _are_numbers(values: Collection[str]) -> bool:
    try:
        return all(math.isfinite(float(value)) for value in values)
    except ValueError:
        return False
