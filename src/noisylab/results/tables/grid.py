"""The papers' layout, in no particular markup: methods down, noises across."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from noisylab.results.captions import (
    baseline_label,
    dataset_heading,
    entry_sentence,
    method_heading,
    noise_heading,
    preset_sentence,
    setting_label,
    settings_heading,
)
from noisylab.results.layout import LABEL_COLUMNS, Cell, Table
from noisylab.results.measures.catalogue import Measure
from noisylab.results.notes import table_notes
from noisylab.results.published import ASSUMED
from noisylab.results.ranking import Column, Variant, in_order_of_rank, ranking_sentence, standings
from noisylab.results.recipe_differences import Differences, recipe_differences
from noisylab.results.rows import Row, group, headline, telling_settings, variant_name, with_baselines
from noisylab.results.statistics.intervals import CONFIDENCE, Estimate
from noisylab.results.tables.bold import bold_entries, bold_note

_WIDTH = 110
"""Characters of numbers across a grid, beyond which the next dataset starts a grid of its own."""
_RANKING = ["Rank", "Mean", "Worst shortfall", "Rank by that", "Seconds"]


class Span(NamedTuple):
    text: str
    bold: bool = False


Entry = list[Span]


@dataclass(frozen=True)
class Line:
    labels: list[str]
    entries: dict[Column, Entry]
    minor: bool = False
    """Whether the line holds the published numbers for the line above."""
    cells: dict[Column, Cell] = field(default_factory=dict)
    """Those whose runs gave the entries."""
    recipe: str = ""
    """How its recipe differs from the usual one."""

    def entry(self, column: Column) -> Entry:
        return self.entries.get(column, [Span("-")])


@dataclass(frozen=True)
class Grid:
    caption: str
    headings: list[str]
    """Of the lines' labels."""
    groups: list[tuple[str, list[Column]]]
    """Each dataset and test set with its columns, whose last part is the noise."""
    noises: list[str]
    """The header of each column."""
    lines: list[Line]

    @property
    def columns(self) -> list[Column]:
        return [column for _, columns in self.groups for column in columns]


@dataclass(frozen=True)
class Page:
    name: str
    title: str
    caption: str
    """The user's own, if any."""
    preset: str
    banner: bool
    """Whether `preset` is shown."""
    grids: list[Grid]
    notes: list[str]
    recipes: Differences
    bare: Grid | None
    """The results of all datasets in one grid, if the LaTeX is to be only that."""


def lay_out(table: Table, rows: list[Row]) -> Page:
    rows = in_order_of_rank(table, rows)
    variants = group(rows, variant_name)
    headings, labels = _labels(table, variants)
    measure, bold = headline(table, rows), bold_entries(table, rows)
    recipes = recipe_differences(rows, in_table=True)

    lines = []
    for variant, members in variants.items():
        ours = {row.column: _our_entry(table, row, bold.get(id(row), set())) for row in members}
        published = {row.column: _their_entry(table, row) for row in members if row.published.keys() & set(table.show)}
        if members[0].quoted:
            lines.append(Line([f"{labels[variant][0]} (quoted)", *labels[variant][1:]], published))
        else:
            cells = {row.column: row.cell for row in members}
            lines.append(Line(labels[variant], ours, cells=cells, recipe=recipes.by_variant.get(variant, "")))
            lines += _published_line(headings, published)
    lines += _gap_lines(table, rows, headings)
    # Under the user's own caption, what the entries are is said in a note.
    wording, entries_are = table.wording, entry_sentence(table, rows)
    grids = _ranking(table, rows, headings, labels)
    grids += _split("" if wording.caption else entries_are, headings, rows, lines)

    pairs = group(with_baselines(table, rows), lambda pair: variant_name(pair[0]))
    differences = []
    for variant, paired in pairs.items():
        entries = {row.column: _difference(table, row, baseline, measure) for row, baseline in paired if baseline}
        if entries:
            differences.append(Line(labels[variant], entries))
    if differences:
        caption = f"Difference to {baseline_label(table, rows)} in {table.measure(measure).label}, paired by seed"
        several = any(len(row.cell.runs) > 1 for row in rows)
        caption += f" [{100 * CONFIDENCE:g} % confidence interval]." if several else "; one seed gives no interval."
        grids += _split(caption, headings, rows, differences)

    notes = [*dict.fromkeys(row.not_reproduced for row in rows if row.not_reproduced), *table_notes(table, rows)]
    notes = [entries_are] * bool(wording.caption) + [bold_note(table, rows)] * bool(bold) + notes
    bare = _split(entries_are, headings, rows, lines, math.inf)[0] if wording.latex == "tabular" else None
    preset = preset_sentence(table)
    return Page(table.name, table.title, wording.caption, preset, wording.banner, grids, notes, recipes, bare)


def _ranking(table: Table, rows: list[Row], headings: list[str], labels: dict[Variant, list[str]]) -> list[Grid]:
    columns, measure, lines = [("", "", head) for head in _RANKING], table.measure(headline(table, rows)), []
    for variant, own in standings(table, rows).items():
        texts = [str(own.rank), _number(own.mean, measure), _number(own.worst_shortfall, measure), str(own.worst_rank)]
        texts.append("n/a" if own.seconds is None else f"{own.seconds:,.1f}")
        lines.append(Line(labels[variant], {column: [Span(text)] for column, text in zip(columns, texts, strict=True)}))
    caption = ranking_sentence(table, rows)
    if len(lines) < len(labels):
        caption += " A method with a run that is missing or diverged has no rank."
    return [Grid(caption, headings, [("Ranking", columns)], _RANKING, lines)] if lines else []


def _labels(table: Table, variants: dict[Variant, list[Row]]) -> tuple[list[str], dict[Variant, list[str]]]:
    """The headings of the label columns, and each variant's labels."""
    by_heading = {"method": [method_heading(rows) for rows in variants.values()]}
    firsts = [rows[0] for rows in variants.values()]
    # The column of networks says all that there is to say about `members`, unless the user has words for it.
    worded = any(key.partition("=")[0].rpartition(".")[2] == "members" for key in table.wording.labels)
    if {name for row in firsts for name in telling_settings(row)} - (set() if worded else {"members"}):
        by_heading["setting"] = [settings_heading(row, telling_settings(row)) for row in firsts]
    counts = [sorted({row.cell.members for row in rows if not row.quoted}) for rows in variants.values()]
    if len({count for line in counts for count in line}) > 1:
        by_heading["networks"] = [", ".join(map(str, line)) for line in counts]
    labels = {variant: [column[index] for column in by_heading.values()] for index, variant in enumerate(variants)}
    return [table.wording.headers.get(name, LABEL_COLUMNS[name]) for name in by_heading], labels


def _our_entry(table: Table, row: Row, bold: set[str]) -> Entry:
    faults = [f"{count} {word}" for count, word in ((row.pending, "pending"), (row.diverged, "diverged")) if count]
    if not row.done:
        return [Span(", ".join(faults) if len(faults) > 1 else "diverged" if row.diverged else "pending")]
    entry = _entry(table, [row.estimate(name) for name in table.show], bold)
    if row.candidates:
        entry.append(Span(f" ({settings_heading(row, row.cell.varied_settings)})"))
    if row.not_reproduced:
        entry.append(Span(" (not reproduced)"))
    if faults:
        entry.append(Span(f" ({len(row.done)} of {len(row.cell.runs)} seeds; {', '.join(faults)})"))
    return entry


def _their_entry(table: Table, row: Row) -> Entry:
    return _entry(table, [row.published.get(name) for name in table.show]) + [Span(f" {ASSUMED}")] * row.best_is_assumed


def _entry(table: Table, figures: list[Estimate | None], bold: set[str] | None = None, sign: str = "") -> Entry:
    if not any(figures):
        return [Span("n/a")]
    separator = " / " if any(not figure or figure.std is not None for figure in figures) else "/"
    entry = []
    for name, figure in zip(table.show, figures, strict=True):
        text = _number(figure.mean, table.measure(name), sign) if figure else "n/a"
        if figure and figure.std is not None:
            text += f" ± {_number(figure.std, table.measure(name))}"
        entry += [Span(separator), Span(text, name in (bold or ()))]
    return entry[1:]


def _difference(table: Table, row: Row, baseline: Row, name: str) -> Entry:
    difference, measure = row.minus(baseline, name), table.measure(name)
    if difference is None:
        return [Span("pending" if row.pending or baseline.pending else "n/a")]
    text = _number(difference.mean, measure, "+")
    if difference.interval:
        text += f" [{', '.join(_number(end, measure, '+') for end in difference.interval)}]"
    return [Span(text), *_shortfall(row, difference)]


def _shortfall(row: Row, difference: Estimate | None) -> Entry:
    if difference is None or difference.count == len(row.cell.runs):
        return []
    return [Span(f" ({difference.count} of {len(row.cell.runs)} seeds)")]


def _gap_lines(table: Table, rows: list[Row], headings: list[str]) -> list[Line]:
    """For each switch that the table varies, what turning it on gains, at each point of the rest of the grid."""
    switched: dict[tuple[str, str, tuple[tuple[str, str], ...]], list[Row]] = {}
    for row in rows:
        for name, value in row.cell.varied_settings.items():
            if value.lower() in ("true", "false"):
                others = tuple(item for item in row.cell.varied_settings.items() if item[0] != name)
                switched.setdefault((row.cell.method, name, others), []).append(row)
    lines = []
    for (_, varied, others), members in switched.items():
        ours, published = {}, {}
        for column, pair in group(members, lambda row: row.column).items():
            by_setting = {row.cell.varied_settings[varied].lower(): row for row in pair}
            if len(pair) != 2 or len(by_setting) != 2:
                continue
            on, off = by_setting["true"], by_setting["false"]
            gaps = [on.minus(off, name) for name in table.show]
            ours[column] = _entry(table, gaps, sign="+") + _shortfall(on, next(filter(None, gaps), None))
            if not any(gaps) and (on.pending or off.pending):
                ours[column] = [Span("pending")]
            both = on.published.keys() & off.published.keys() & set(table.show)
            if both:
                theirs = {name: Estimate(on.published[name].mean - off.published[name].mean) for name in both}
                published[column] = _entry(table, [theirs.get(name) for name in table.show], sign="+")
        if ours:
            gap = f"gap: {setting_label(members[0], varied, varied)} true - false"
            gap = ", ".join(filter(None, (gap, settings_heading(members[0], dict(others)))))
            labels = [method_heading(members), gap, ""][: len(headings)]
            lines += [Line(labels, ours), *_published_line(headings, published)]
    return lines


def _published_line(headings: list[str], entries: dict[Column, Entry]) -> list[Line]:
    return [Line(["published", *[""] * (len(headings) - 1)], entries, minor=True)] if entries else []


def _split(caption: str, headings: list[str], rows: list[Row], lines: list[Line], widest: float = _WIDTH) -> list[Grid]:
    """Datasets stand side by side while they fit, and one below the other after that."""
    grids: list[list[tuple[str, list[Column]]]] = []
    room = 0.0
    for members in group(rows, lambda row: row.column[:2]).values():
        columns = list(dict.fromkeys(row.column for row in members))
        width = sum(2 + max(sum(len(span.text) for span in line.entry(column)) for line in lines) for column in columns)
        if width > room:
            grids.append([])
            room = widest
        grids[-1].append((dataset_heading(members[0]), columns))
        room -= width
    noises = {row.column: noise_heading(row) for row in rows}
    return [
        Grid("" if index else caption, headings, groups, [noises[one] for _, part in groups for one in part], lines)
        for index, groups in enumerate(grids)
    ]


def _number(value: float, measure: Measure, sign: str = "") -> str:
    return f"{value:{sign}z.{measure.digits}f}"
