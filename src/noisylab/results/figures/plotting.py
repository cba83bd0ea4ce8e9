"""What all figures share: the look, a sheet of panels with its preset and legend, and reproducible files."""

import io
import math
import textwrap
import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Colormap, Normalize
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Bbox

from noisylab.results.captions import (
    PARTIAL_DATA,
    PRIVILEGED,
    dataset_heading,
    line_name,
    noise_heading,
)
from noisylab.results.measures.catalogue import Measure
from noisylab.results.rows import Curve, Row, group, telling_settings, variant_name
from noisylab.results.statistics.intervals import Estimate
from noisylab.utils.text import one_line

# Okabe and Ito's palette for colour-blind readers, less its yellow, which is too pale for a thin line.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#000000")
_DASHES = ("-", "--", ":", "-.")
_MARKERS = "os^DvPX*"
LINE_STYLES = len(COLOURS) * len(_DASHES)
_STYLE: dict[str, Any] = {
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "lines.linewidth": 1.3,
    "lines.markersize": 3.5,
    "legend.frameon": False,
    "text.parse_math": False,
    "pdf.fonttype": 42,
}
_MARKS: dict[str, dict[str, Any]] = {
    "chosen on validation data": {"marker": "o", "markersize": 9, "markerfacecolor": "none"},
    "some seeds are missing": {"marker": "s", "markersize": 7, "markerfacecolor": "none"},
    "diverged": {"marker": "x", "markersize": 5},
}
_CHOSEN, _SHORT, _DIVERGED = _MARKS
# Lengths in inches.
_TEXT_LINE = 0.17
_CHARACTER = 0.068
_LEFT, _RIGHT, _ABOVE, _BELOW = 0.65, 0.15, 0.42, 0.45
MARGINS = _LEFT + _RIGHT
"""What a panel is wider than its axes."""

GAP = 0.06
"""Inches between two labels."""
_DPI = 144


@contextmanager
def house_style() -> Iterator[None]:
    """Draw and save inside this, so that a user's matplotlibrc changes no figure."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def line_style(index: int) -> dict[str, Any]:
    return {
        "color": COLOURS[index % len(COLOURS)],
        "linestyle": _DASHES[index // len(COLOURS) % len(_DASHES)],
        "marker": _MARKERS[index % len(_MARKERS)],
    }


def legend_entry(label: str, style: Mapping[str, Any]) -> Line2D:
    """Its label is wrapped and not cut, since the end may be all that tells two lines apart."""
    return Line2D([], [], label=textwrap.fill(one_line(label), 70), **style)


def column_title(row: Row) -> str:
    return f"{short(dataset_heading(row), 34)}\n{short(noise_heading(row), 34)}"


def short(text: str, length: int) -> str:
    """Cut to a length, but for the marks of a privileged method and of partial data."""
    text = one_line(text)
    marks = "".join(mark for mark in (PRIVILEGED, PARTIAL_DATA) if mark in text[length - 1 :])
    return text if len(text) <= length else f"{text[: length - 1]}…{marks}"


class Sheet:
    """A figure that grows downwards: text, panels and legends in the order they are added.

    Lengths are fixed, not fitted, which is several times faster than Matplotlib's layout engines.
    """

    def __init__(self, title: str, presets: Sequence[str], width: float) -> None:
        self.figure = Figure()
        self._width = max(width, 6.0)
        self._height = 0.1
        self._panels: list[tuple[Axes, float, float, float, float]] = []
        self._anchored: list[tuple[Any, float]] = []
        self.write(title, weight="bold", scale=1.2)
        for preset in dict.fromkeys(presets):
            self.write(preset)

    def write(self, text: str, weight: str = "normal", scale: float = 1) -> None:
        room = int((self._width - 0.3) / (_CHARACTER * scale * (1.12 if weight == "bold" else 1)))
        for line in textwrap.wrap(one_line(text), room):
            self._anchored.append((self.figure.text(0, 0, line, va="top", weight=weight, size=8 * scale), self._height))
            self._height += _TEXT_LINE * scale

    def panels(
        self, count: int, across: int, height: float = 2.3, extra: tuple[int, int] = (0, 0), indent: float = 0
    ) -> list[Axes]:
        """`count` panels, `across` to a row, with room for `extra` lines of text above and below each.

        `indent` is further room on the left of each, in inches.
        """
        width, (above, below) = self._width / across, (_TEXT_LINE * 0.8 * lines for lines in extra)
        high, height = height - _ABOVE - _BELOW, height + above + below
        added = []
        for index in range(count):
            axes = self.figure.add_axes((0, 0, 1, 1))
            left, bottom = index % across * width + _LEFT, self._height + (index // across + 1) * height - _BELOW
            self._panels.append((axes, left + indent, bottom - below, width - MARGINS - indent, high))
            added.append(axes)
        self._height += math.ceil(count / across) * height
        return added

    def canvas(self, height: float) -> Axes:
        """As wide as the text, with no axes drawn."""
        axes = self.figure.add_axes((0, 0, 1, 1))
        axes.set_axis_off()
        self._panels.append((axes, _RIGHT, self._height + height, self._width - 2 * _RIGHT, height))
        self._height += height + 0.1
        return axes

    def colour_bar(self, colours: Colormap, norm: Normalize, ticks: Mapping[float, str]) -> None:
        axes = self.figure.add_axes((0, 0, 1, 1))
        self._panels.append((axes, 2 * _RIGHT, self._height + 0.17, 4.0, 0.12))
        self._height += 0.5
        bar = self.figure.colorbar(ScalarMappable(norm, colours), axes, orientation="horizontal")
        bar.set_ticks(list(ticks), labels=list(ticks.values()))

    def legend(self, entries: Sequence[Any]) -> None:
        if not entries:
            return
        labels = [entry.get_label() for entry in entries]
        across = max(1, int((self._width - 0.2) / (0.65 + _CHARACTER * max(map(len, "\n".join(labels).split("\n"))))))
        wrapped = sum(label.count("\n") for label in labels)
        legend = self.figure.legend(entries, labels, ncols=across, loc="upper left", handlelength=3, borderaxespad=0)
        self._anchored.append((legend, self._height))
        self._height += (math.ceil(len(entries) / across) + wrapped) * _TEXT_LINE + 0.15

    def save(self, kind: str, dpi: int = 150) -> bytes:
        """A `png` or a `pdf`, with no date or version in it."""
        width, height = self._width, self._height + 0.08
        self.figure.set_size_inches(width, height)
        for axes, left, bottom, wide, high in self._panels:
            axes.set_position((left / width, 1 - bottom / height, wide / width, high / height))
        for axes in (panel[0] for panel in self._panels if panel[0].axison):
            thin_numbers(axes)
        for artist, top in self._anchored:
            place = getattr(artist, "set_bbox_to_anchor", None) or artist.set_position
            place((0.15 / width, 1 - top / height))
        metadata = {"Software": None} if kind == "png" else {"Creator": None, "Producer": None, "CreationDate": None}
        file = io.BytesIO()
        self.figure.savefig(file, format=kind, dpi=dpi, metadata=metadata)
        return file.getvalue()


def panels_across(count: int) -> int:
    """Up to four in a row, with the fewest left empty."""
    return min((4, 3), key=lambda across: -count % across) if count > 4 else max(count, 1)


def measure_label(measure: Measure) -> str:
    return f"{short(measure.label, 30)}{', accuracy (%)' if measure.is_accuracy else ''}"


def draw_marks(axes: Axes, place: float, row: Row, measure: str, colour: str, *, chosen: bool = False) -> set[str]:
    """Gives the marks that it drew. A cell whose every run diverged has no height, so its mark lies on the axis."""
    if figure := row.estimate(measure):
        marks = [mark for mark, applies in ((_CHOSEN, chosen), (_SHORT, row.status != "done")) if applies]
        for mark in marks:
            axes.plot(place, figure.mean, **_mark_style(mark, colour))
        return set(marks)
    if row.diverged and not row.done:
        axes.plot(place, 0, transform=axes.get_xaxis_transform(), clip_on=False, **_mark_style(_DIVERGED, colour))
        return {_DIVERGED}
    return set()


def mark_entries(marks: Collection[str]) -> list[Line2D]:
    return [legend_entry(mark, _mark_style(mark, "black")) for mark in _MARKS if mark in marks]


def _mark_style(mark: str, colour: str) -> dict[str, Any]:
    return {"color": colour, "linestyle": "", **_MARKS[mark]}


def draw_series(
    axes: Axes, points: Mapping[Any, Estimate], style: Mapping[str, Any], scale: float = 1, *, bars: bool = False
) -> None:
    """Means with one standard deviation: in a band if they are many, unless `bars` keeps each point apart."""
    xs = sorted(points)
    means = [scale * points[x].mean for x in xs]
    axes.plot(xs, means, markevery=1 if bars else max(1, len(xs) // 8), **style)
    if any(points[x].std for x in xs):
        spreads = [scale * (points[x].std or 0) for x in xs]
        low, high = ([mean + sign * spread for mean, spread in zip(means, spreads, strict=True)] for sign in (-1, 1))
        if len(xs) > 12 and not bars:
            axes.fill_between(xs, low, high, color=style["color"], alpha=0.15, linewidth=0)
        else:
            axes.vlines(xs, low, high, color=style["color"], linewidth=0.8)


def draw_curves(sheet: Sheet, curves: list[tuple[Row, Curve]], label: str, across: int, scale: float = 1) -> None:
    """A panel for each dataset and noise, with a line for each method and setting, and the legend."""
    variants = group((row for row, _ in curves), variant_name)
    # A method without a curve keeps its style unused, so that the others look the same in every figure of a table.
    styles = {variant: line_style(index) for index, variant in enumerate(variants)}
    columns = group(((row, curve) for row, curve in curves if curve), lambda pair: pair[0].column)
    for axes, members in zip(sheet.panels(len(columns), across), columns.values(), strict=True):
        for row, curve in members:
            draw_series(axes, {epoch + 1: value for epoch, value in curve.items()}, styles[variant_name(row)], scale)
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
        label_axes(axes, column_title(members[0][0]), "epoch", label)
    drawn = {variant_name(row) for row, curve in curves if curve}
    names = {variant: line_name(rows, telling_settings(rows[0])) for variant, rows in variants.items()}
    sheet.legend([legend_entry(name, styles[variant]) for variant, name in names.items() if variant in drawn])


def label_axes(axes: Axes, title: str, x: str, y: str) -> None:
    axes.set_title(title, y=1)
    axes.set(xlabel=x, ylabel=y)
    axes.locator_params(axis="y", nbins=5)
    axes.grid(axis="y", color="#e4e4e4", linewidth=0.6)
    axes.set_axisbelow(True)


def text_width(text: str, size: float = 8) -> float:
    """Of its longest line, in inches."""
    renderer, font = RendererAgg(1, 1, _DPI), FontProperties(size=size)
    return max(renderer.get_text_width_height_descent(line, font, False)[0] for line in text.split("\n")) / _DPI


def thin_numbers(axes: Axes) -> None:
    """Hide each number on the x axis that would touch the one before it. Its tick stays.

    Call it once the axes have their final size. Words are never hidden: a figure makes room for those.
    """
    dpi = axes.figure.dpi
    renderer, (low, high) = RendererAgg(1, 1, dpi), sorted(axes.get_xlim())
    before: Bbox | None = None
    for label in axes.get_xticklabels():
        if low <= label.get_position()[0] <= high and _is_number(label.get_text()) and not label.get_rotation():
            box = label.get_window_extent(renderer).padded(GAP * dpi / 2)
            if before is not None and box.overlaps(before):
                label.set_visible(False)
            else:
                before = box


def _is_number(text: str) -> bool:
    try:
        float(text.replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return False
    return True
