"""The figure of test accuracy against the noise rate."""

from itertools import islice, product

from matplotlib.axes import Axes

from noisylab.results.captions import banners, dataset_heading, line_name
from noisylab.results.figures.noise_rates import RateAxis, rate_axes
from noisylab.results.figures.plotting import (
    LINE_STYLES,
    Sheet,
    draw_marks,
    draw_series,
    label_axes,
    legend_entry,
    line_style,
    mark_entries,
    measure_label,
    panels_across,
    short,
)
from noisylab.results.layout import Table
from noisylab.results.notes import ORACLE, figure_notes
from noisylab.results.ranking import in_order_of_rank
from noisylab.results.rows import Row, group, telling_settings, variant_name

_MAX_PANELS = 48
_PANEL_WIDTH = 3.0


def draw_noise_rates(table: Table, rows: list[Row]) -> Sheet:
    """A panel for each test set, kind of noise and accuracy, with a line for each of the table's rows."""
    rows = [row for row in in_order_of_rank(table, rows) if not row.quoted]
    variants = group(rows, variant_name)
    styles = {variant: line_style(index) for index, variant in enumerate(islice(variants, LINE_STYLES))}
    drawn = [row for row in rows if variant_name(row) in styles]
    shown = [name for name in table.show if table.measure(name).is_accuracy]
    measures = [name for name in shown if any(row.values[name] for row in drawn)] or ["last"]
    # The first test set of every dataset comes first, since corrupted ones could fill the figure.
    test_sets = sorted(
        group(drawn, lambda row: row.column[:2]).values(),
        key=lambda own: own[0].cell.test_sets[:1] != [own[0].test_set],
    )
    panels = list(product(test_sets, measures, rate_axes(row.cell.noise for row in rows)))
    across = panels_across(min(len(panels), _MAX_PANELS))
    title = "Accuracy against the noise rate" + f": {table.name}" * table.wording.banner
    sheet, marks = Sheet(title, banners([table]), _PANEL_WIDTH * across), set[str]()
    for axes, (own, measure, axis) in zip(sheet.panels(min(len(panels), _MAX_PANELS), across, 2.6), panels):  # noqa: B905
        for variant, line in group((row for row in own if row.cell.noise in axis.rates), variant_name).items():
            places = {100 * axis.rates[row.cell.noise]: row for row in line}
            points = {place: mean for place, row in places.items() if (mean := row.estimate(measure))}
            draw_series(axes, points, styles[variant], bars=True)
            for place, row in places.items():
                marks |= draw_marks(axes, place, row, measure, styles[variant]["color"])
        _label(axes, table, own[0], axis, measure)
    names = {variant: line_name(variants[variant], telling_settings(variants[variant][0])) for variant in styles}
    sheet.legend([*(legend_entry(names[variant], style) for variant, style in styles.items()), *mark_entries(marks)])

    notes = [*figure_notes([table], [drawn]), *dict.fromkeys(row.not_reproduced for row in drawn)]
    notes += [ORACLE] * any(table.measure(name).oracle for name in measures)
    if len(styles) < len(variants) or len(panels) > _MAX_PANELS:
        counts = f"{len(styles)} of {len(variants)} rows and {min(len(panels), _MAX_PANELS)} of {len(panels)} panels"
        notes.append(f"Only {counts} are drawn; {table.name}.csv has them all.")
    for note in notes:
        sheet.write(note)
    return sheet


def _label(axes: Axes, table: Table, row: Row, axis: RateAxis, measure: str) -> None:
    title = short(dataset_heading(row), 34)
    if axis.fixed != "clean":
        title += "\n" + short(f"with {table.wording.headers.get(axis.fixed, axis.fixed)}", 34)
    label_axes(axes, title, f"{short(axis.label, 34)} (%)", measure_label(table.measure(measure)))
    ticks = sorted(100 * rate for rate in axis.rates.values())
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.margins(x=0.08, y=0.12)
