"""The figure of a table that varies settings: what the table shows, against their values."""

import math
import textwrap
from itertools import pairwise
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullLocator, StrMethodFormatter

from noisylab.results.captions import banners, line_name, setting_label, settings_heading
from noisylab.results.figures.plotting import (
    GAP,
    LINE_STYLES,
    MARGINS,
    Sheet,
    column_title,
    draw_marks,
    draw_series,
    label_axes,
    legend_entry,
    line_style,
    mark_entries,
    measure_label,
    panels_across,
    text_width,
)
from noisylab.results.figures.sweep_layout import MAX_TICKS, Part, Scale, Series, scale_of, split_into_parts
from noisylab.results.layout import Table
from noisylab.results.notes import ORACLE, figure_notes
from noisylab.results.rows import Row, before_tuning, group
from noisylab.utils.text import one_line

# Bounds that keep the figure of a large grid legible.
_MAX_PANELS = 48
_MAX_PARTS = 12
_MAX_CATEGORIES = 16
_PANEL_WIDTH, _WIDEST = 3.0, 12.0
"""Inches."""
_MARGIN = 0.08
"""On either side of the values, as a share of their range."""
_TICK_LINE, _TITLE_LINE = 12, 36
"""Characters."""


def draw_sweep(table: Table, rows: list[Row]) -> Sheet:
    """In a table that tunes, every value is drawn and the chosen ones are ringed."""
    trained = [row for row in before_tuning(rows) if not row.quoted]
    chosen = {id(row.cell) for row in rows if row.candidates and row.done}
    measures = [name for name in table.show if any(row.values.get(name) for row in trained)] or table.show[:1]
    parts = split_into_parts(trained)[:_MAX_PARTS]
    plots = [
        _Plot(table, part, measures, chosen, max(1, _MAX_PANELS // (len(parts) * len(measures)))) for part in parts
    ]
    title = table.title if table.wording.banner or table.title != table.name else ""
    sheet = Sheet(title, banners([table]), max(plot.across * plot.panel_width for plot in plots))
    # A method without varied values looks the same in every part.
    series = dict.fromkeys(one for plot in plots for one in plot.series)
    numbers = {one: number for number, one in enumerate(series)} if len(series) <= LINE_STYLES else {}
    for plot in plots:
        plot.draw(sheet, {one: line_style(numbers.get(one, number)) for number, one in enumerate(plot.series)})
    notes = [*figure_notes([table], [trained]), *dict.fromkeys(row.not_reproduced for row in trained)]
    if any(table.measure(name).oracle for name in measures):
        notes.append(ORACLE)
    if (drawn := len({id(row) for plot in plots for _, members in plot.panels for row in members})) < len(trained):
        file = f"{table.name}.runs.csv" if table.tune else f"{table.name}.csv"
        notes.append(f"Only {drawn} of {len(trained)} cells are drawn; {file} has them all.")
    for note in notes:
        sheet.write(note)
    return sheet


class _Plot:
    """A part, cut to what fits: a panel for each measure, column and facet, and one legend."""

    def __init__(self, table: Table, part: Part, measures: list[str], chosen: set[int], most_panels: int) -> None:
        self.table, self.part, self.measures, self.chosen = table, part, measures, chosen
        by_value = group((row for row in part.rows if self._value(row) is not None), lambda row: self._value(row) or "")
        self.scale = scale_of(list(by_value))
        if self.scale.kind == "categories":
            self.scale = Scale(dict(list(self.scale.positions.items())[:_MAX_CATEGORIES]), "categories")
        self.name = setting_label(next(iter(by_value.values()))[0], part.setting, part.setting)
        ticked = self.scale.kind == "categories" or len(self.scale.positions) <= MAX_TICKS
        texts = {
            value: _wrap(setting_label(by_value[value][0], f"{part.setting}={value}", value), _TICK_LINE)
            for value in self.scale.positions
            if ticked
        }
        room = max(map(text_width, texts.values()), default=0) + 2 * GAP
        self.panel_width = max(_PANEL_WIDTH, MARGINS + room * len(texts) * (1 + 2 * _MARGIN))
        if self.scale.kind in ("linear", "log") and texts and not self._have_room(texts):
            places = sorted(set(self.scale.positions.values()))
            self.scale = Scale({value: places.index(at) for value, at in self.scale.positions.items()}, "steps")
        self.ticks = {self.scale.positions[value]: text for value, text in texts.items()}
        panels = part.panels(most_panels)
        self.series = dict(list(group((row for _, rows in panels for row in rows), part.series).items())[:LINE_STYLES])
        self.panels = [(facet, fitting) for facet, rows in panels if (fitting := list(filter(self._fits, rows)))]
        count = len(self.panels) * (len(measures) if len(self.panels) == 1 else 1)
        self.across = min(panels_across(count), max(1, int(_WIDEST / self.panel_width)))
        self._marks: set[str] = set()

    def _have_room(self, texts: dict[str, str]) -> bool:
        """Whether these labels of the values keep apart, where the scale puts them."""
        place = math.log if self.scale.kind == "log" else float
        ticks = sorted({place(self.scale.positions[value]): text_width(text) for value, text in texts.items()}.items())
        inches = (self.panel_width - MARGINS) / (1 + 2 * _MARGIN) / (ticks[-1][0] - ticks[0][0] or 1)
        return all(
            (right - left) * inches >= (one + other) / 2 + 1.5 * GAP for (left, one), (right, other) in pairwise(ticks)
        )

    def _value(self, row: Row) -> str | None:
        return row.cell.varied_settings.get(self.part.setting)

    def _fits(self, row: Row) -> bool:
        value = self._value(row)
        return self.part.series(row) in self.series and (value is None or value in self.scale.positions)

    def draw(self, sheet: Sheet, styles: dict[Series, dict[str, Any]]) -> None:
        for series, rows in self.series.items():
            if self._value(rows[0]) is None:
                styles[series] = styles[series] | {"marker": "", "linestyle": (0, (1 + len(series[1]), 1.5))}
            elif self.scale.kind == "categories":
                styles[series] = styles[series] | {"linestyle": "", "markersize": 4.5}
        titles = []
        for facet, rows in self.panels:
            owner = max(rows, key=lambda row: len(self.part.facet(row)))
            values = _wrap(settings_heading(owner, dict(facet)), _TITLE_LINE)
            titles.append(f"{column_title(rows[0])}\n{values}".rstrip())
        name = _wrap(self.name, _TITLE_LINE)
        above = max(0, *(title.count("\n") - 1 for title in titles))
        below = max((tick.count("\n") for tick in self.ticks.values()), default=0) + name.count("\n")
        panels = iter(sheet.panels(len(self.measures) * len(self.panels), self.across, 2.6, (above, below)))
        for measure in self.measures:
            firsts: dict[tuple[str, ...], Axes] = {}
            for (_, rows), title in zip(self.panels, titles, strict=True):
                axes = next(panels)
                if (first := firsts.setdefault(rows[0].column, axes)) is not axes:
                    axes.sharey(first)
                self._draw_panel(axes, rows, measure, styles)
                label_axes(axes, title, name, measure_label(self.table.measure(measure)))
        entries = [legend_entry(line_name(rows, dict(one[1])), styles[one]) for one, rows in self.series.items()]
        sheet.legend(entries + mark_entries(self._marks))

    def _draw_panel(self, axes: Axes, rows: list[Row], measure: str, styles: dict[Series, dict[str, Any]]) -> None:
        lines = group(rows, self.part.series)
        swept = [series for series, members in lines.items() if self._value(members[0]) is not None]
        if self.scale.kind == "log":
            axes.set_xscale("log")
            # Matplotlib's own labels are formulas, which the house style would print as their source.
            axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
            values = self.scale.positions.values()
            axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if max(values) < 100 * min(values) else (1,)))
            axes.xaxis.set_minor_locator(NullLocator())
        for series, members in lines.items():
            if series not in swept:
                self._draw_level(axes, members[0], measure, styles[series])
                continue
            # Categories have no order to join, so their points stand side by side.
            shift = 0.5 * ((swept.index(series) + 0.5) / len(swept) - 0.5) if self.scale.kind == "categories" else 0
            places = {self.scale.positions[self._value(row) or ""] + shift: row for row in members}
            points = {place: figure for place, row in places.items() if (figure := row.estimate(measure))}
            draw_series(axes, points, styles[series], bars=self.scale.kind == "categories")
            for place, row in places.items():
                self._draw_marks(axes, place, row, measure, styles[series]["color"])
        if self.ticks:
            axes.set_xticks(list(self.ticks), list(self.ticks.values()))
        if self.scale.kind in ("categories", "steps"):
            axes.set_xlim(-0.5, len(self.ticks) - 0.5)
        axes.margins(x=_MARGIN, y=0.12)

    def _draw_level(self, axes: Axes, row: Row, measure: str, style: dict[str, Any]) -> None:
        if figure := row.estimate(measure):
            axes.axhline(figure.mean, **style)
            if figure.std:
                axes.axhspan(figure.mean - figure.std, figure.mean + figure.std, color=style["color"], alpha=0.1, lw=0)
        self._draw_marks(axes, min(self.scale.positions.values()), row, measure, style["color"])

    def _draw_marks(self, axes: Axes, place: float, row: Row, measure: str, colour: str) -> None:
        self._marks |= draw_marks(axes, place, row, measure, colour, chosen=id(row.cell) in self.chosen)


def _wrap(text: str, width: int) -> str:
    return textwrap.fill(one_line(text), width, max_lines=6, placeholder="…")
