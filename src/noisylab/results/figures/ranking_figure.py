"""The figure of a table that ranks: each method's results, shaded by how far they are behind the best."""

import textwrap

from matplotlib import colormaps
from matplotlib.patches import Rectangle

from noisylab.results.captions import banners, dataset_heading, line_name, noise_heading
from noisylab.results.figures.plotting import Sheet, short
from noisylab.results.layout import Table
from noisylab.results.notes import caveats
from noisylab.results.ranking import ranking_sentence, standings
from noisylab.results.recipe_differences import recipe_notes
from noisylab.results.rows import Row, group, headline, telling_settings, variant_name

_MAX_ROWS, _MAX_COLUMNS = 100, 16
_LINE, _CELL = 0.165, 0.8
"""Inches."""
_NAME = 3.1
"""Cells."""
_DARKEST = 10.0
"""The shortfall, in points, from which the shade gets no darker."""


def draw_ranking(table: Table, rows: list[Row]) -> Sheet:
    ranked, variants = list(standings(table, rows).items()), group(rows, variant_name)
    columns = [members[0] for members in group(rows, lambda row: row.column).values()]
    shown, drawn, name = ranked[:_MAX_ROWS], columns[:_MAX_COLUMNS], headline(table, rows)
    points, digits = (1, 1) if table.measure(name).is_accuracy else (100, table.measure(name).digits)
    several = len({row.column[:2] for row in columns}) > 1
    heads = [f"{dataset_heading(row)} " * several + noise_heading(row) for row in drawn]
    heads += ["Mean", "Worst shortfall", "Seconds", "Seeds"]

    sheet = Sheet(table.title, banners([table]), _CELL * (len(heads) + _NAME) + 0.3)
    axes = sheet.canvas(_LINE * (len(shown) + 2))
    axes.set(xlim=(-_NAME, len(heads) - 0.5), ylim=(len(shown) - 0.5, -2.5))
    for place, head in enumerate(heads):
        axes.text(place, -0.6, textwrap.fill(short(head, 24), 12), ha="center", va="bottom", weight="bold", size=7)
    for line, (variant, standing) in enumerate(shown):
        own = {row.column: row for row in variants[variant]}
        label = line_name(variants[variant], telling_settings(variants[variant][0]))
        axes.text(0.25 - _NAME, line, str(standing.rank), ha="right", va="center")
        axes.text(0.35 - _NAME, line, short(label, 32), va="center", size=7.5)
        cells: list[tuple[str, float | None]] = []
        for column in (row.column for row in drawn):
            figure = own[column].estimate(name)
            cells.append((f"{figure.mean:.{digits}f}" if figure else "", standing.shortfalls[column]))
        cells += [(f"{standing.mean:.{digits}f}", None), (f"{standing.worst_shortfall:.{digits}f}", None)]
        cells.append(("" if standing.seconds is None else f"{standing.seconds:,.0f}", None))
        cells.append((str(min(len(row.done) for row in own.values())), None))
        for place, (text, shortfall) in enumerate(cells):
            if shortfall is not None:
                shade = colormaps["Oranges"](0.6 * min(points * shortfall / _DARKEST, 1) ** 0.5)
                axes.add_patch(Rectangle((place - 0.49, line - 0.47), 0.98, 0.94, color=shade, linewidth=0))
            axes.text(place, line, text, ha="center", va="center", weight="bold" if shortfall == 0 else "normal")

    notes = [ranking_sentence(table, rows), "The darker, the further behind.", *table.notes, *caveats(rows)]
    if len(shown) < len(variants) or len(drawn) < len(columns):
        notes.append(f"Shown: {len(shown)} of {len(variants)} rows, and {len(drawn)} of {len(columns)} columns.")
    for note in (" ".join(notes), *recipe_notes(rows, in_table=False)):
        sheet.write(note)
    return sheet
