"""The figures that are files of their own: a table's sweep, ranking and noise rates, and the papers' figures."""

from pathlib import Path

from noisylab.errors import NoisylabError, suggest
from noisylab.noise.names import parse_noise
from noisylab.results.captions import (
    banners,
    dataset_heading,
    method_heading,
    noise_heading,
    setting_label,
    settings_heading,
)
from noisylab.results.figures.noise_figure import draw_noise_rates
from noisylab.results.figures.noise_rates import SUFFIX
from noisylab.results.figures.plotting import (
    Sheet,
    draw_curves,
    draw_series,
    house_style,
    label_axes,
    legend_entry,
    line_style,
    measure_label,
    panels_across,
    short,
)
from noisylab.results.figures.ranking_figure import draw_ranking
from noisylab.results.figures.sweep_figure import draw_sweep
from noisylab.results.layout import Table
from noisylab.results.measures.catalogue import MEASURES
from noisylab.results.notes import figure_notes
from noisylab.results.rows import Row, before_tuning, collect_rows, group

_PANEL_WIDTH = 3.0


def render_figure(name: str, tables: list[Table], root: Path) -> dict[str, bytes]:
    """NAME.png and NAME.pdf, from the runs that are finished under the workspace `root`.

    A table's own name stands for the figure of its ranking or of its varied settings.
    """
    with house_style():
        if tables and name in (tables[0].name, tables[0].name + SUFFIX):
            draw = draw_noise_rates if name.endswith(SUFFIX) else draw_ranking if tables[0].rank else draw_sweep
            sheet = draw(tables[0], collect_rows(tables[0], root))
        else:
            sheet = _paper(name, tables, root)
        return {f"{name}.{kind}": sheet.save(kind) for kind in ("png", "pdf")}


def _paper(name: str, tables: list[Table], root: Path) -> Sheet:
    if name not in _FIGURES:
        raise NoisylabError(f"unknown figure '{name}'. {suggest(name, _FIGURES)}")
    draw, table_count = _FIGURES[name]
    if len(tables) != table_count:
        raise NoisylabError(f"{name} is drawn from {table_count} of the tables, not from {len(tables)}")
    rows = [[row for row in before_tuning(collect_rows(table, root)) if not row.quoted] for table in tables]
    sheet = draw(tables, rows)
    for note in figure_notes(tables, rows):
        sheet.write(note)
    return sheet


def _ensemble_size(tables: list[Table], rows: list[list[Row]]) -> Sheet:
    (table,), (sizes,) = tables, rows
    measures = _accuracies(table)
    by_kind = group(sizes, _noise_kind)
    parts = {f"({letter}) {kind}": by_kind[kind] for letter, kind in zip("abcd", by_kind, strict=False)}
    across = panels_across(len(measures) * len({row.column[:2] for row in sizes}))
    sheet = Sheet("Accuracy against the number of networks", banners(tables), _PANEL_WIDTH * across)
    for heading, part in parts.items():
        if len(parts) > 1:
            sheet.write(heading, weight="bold")
        _draw_sweep(sheet, part, measures, "members", "networks", across)
    return sheet


def _noise_kind(row: Row) -> str:
    noise = parse_noise(row.cell.noise, None)
    if noise.image_rate:
        return "Dual noise" if noise.label_kind else "Image noise"
    return "Label noise" if noise.label_kind else "No added noise"


def _matrix_estimation(tables: list[Table], rows: list[list[Row]]) -> Sheet:
    estimators, weights = rows
    curves = [(row, curve) for row in estimators if (curve := row.curve("matrix_error"))]
    across = max(2, panels_across(len({row.column for row, _ in curves})))
    title = "Error of the estimated transition matrix, and the effect of the cycle weight λ"
    sheet = Sheet(title, banners(tables), _PANEL_WIDTH * across)
    draw_curves(sheet, curves, "matrix error", across)
    if not curves:
        sheet.write("No finished run has estimated a matrix.")
    measures = [_accuracies(tables[1])[0], "matrix_error"]
    sweep_across = 4 if across > 2 and len({row.column[:2] for row in weights}) > 1 else 2
    names = [name for row in weights for name in row.cell.varied_settings]
    varied, label = ("cycle_weight", "λ") if "cycle_weight" in names or not names else (names[0], names[0])
    swept = [row for row in weights if varied in row.cell.varied_settings]
    _draw_sweep(sheet, swept or weights, measures, varied, label, sweep_across)
    return sheet


def _draw_sweep(sheet: Sheet, rows: list[Row], measures: list[str], varied: str, label: str, across: int) -> None:
    """A panel for each dataset and measure, with a line for each noise."""
    label = setting_label(rows[0], varied, label)
    position = (lambda row: row.cell.members) if varied == "members" else (lambda row: _numeric_setting(row, varied))
    several_methods = len({row.cell.method for row in rows}) > 1

    def series(row: Row) -> tuple[str, ...]:
        """Ends with its name in the legend. A setting that is crossed with `varied` has a line for each value."""
        others = {name: value for name, value in row.cell.varied_settings.items() if name != varied}
        name = noise_heading(row), method_heading([row]) * several_methods, settings_heading(row, others)
        return row.cell.noise, row.cell.method, str(others), ", ".join(filter(None, name))

    styles = {name: line_style(index) for index, name in enumerate(group(rows, series))}
    datasets = group(rows, lambda row: row.column[:2]).values()
    panels = iter(sheet.panels(len(datasets) * len(measures), across, height=2.6))
    for members in datasets:
        for measure in measures:
            axes = next(panels)
            for name, line in group(members, series).items():
                points = {position(row): figure for row in line if (figure := row.estimate(measure))}
                draw_series(axes, points, styles[name])
            title = short(dataset_heading(members[0]), 34)
            title += "" if several_methods else f"\n{short(method_heading(members), 34)}"
            label_axes(axes, title, label, measure_label(MEASURES[measure]))
            ticks = sorted({position(row) for row in members})
            if isinstance(ticks[0], int):
                axes.set_xticks(ticks)
    sheet.legend([legend_entry(name[-1], style) for name, style in styles.items()])


def _accuracies(table: Table) -> list[str]:
    return [name for name in table.show if table.measure(name).is_accuracy] or ["last"]


def _numeric_setting(row: Row, name: str) -> float:
    try:
        return float(row.cell.varied_settings.get(name, ""))
    except ValueError:
        raise NoisylabError(
            f"the figure needs a table that varies a number, but {row.cell.method} has the setting '{row.cell.setting}'"
        ) from None


_FIGURES = {"figure3": (_ensemble_size, 1), "cycle_figure2": (_matrix_estimation, 2)}
"""How each is drawn, and from how many tables."""
