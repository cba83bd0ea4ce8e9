"""The report's figures for one table: curves, confidences and matrices."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.patches import Patch

from noisylab.results.captions import banners, method_heading, method_label, settings_heading
from noisylab.results.figures.matrix_figure import MATRIX_ERROR, WIDTH, Strip, draw_strips
from noisylab.results.figures.plotting import (
    COLOURS,
    LINE_STYLES,
    Sheet,
    column_title,
    draw_curves,
    label_axes,
    panels_across,
    short,
)
from noisylab.results.layout import Table
from noisylab.results.notes import caveats
from noisylab.results.recipe_differences import recipe_notes
from noisylab.results.rows import Row, group, telling_settings, variant_name

# Bounds that keep the report of a large grid small enough to open and to send.
_MAX_COLUMNS = 12
_MAX_ESTIMATES = 5
_PANEL_WIDTH = 2.8
_CURVES = {
    "accuracy": ("test", 1, "Test accuracy", "Test accuracy"),
    "memorisation": (
        "memorised",
        100,
        "Wrong labels memorised",
        "The share of flipped labels that the method predicts",
    ),
}
_CONFIDENCES = (
    ("label_confidence", "flipped", "L-Con: confidence in the given label"),
    ("max_confidence", "corrupted", "M-Con: highest confidence"),
)


@dataclass(frozen=True)
class Diagnostic:
    name: str
    caption: str
    sheet: Sheet


def draw_diagnostics(
    table: Table, rows: list[Row], drawn: set[tuple[str, ...]], classes: Mapping[str, Sequence[str]] = {}
) -> Iterator[Diagnostic]:
    """The figures for which there is data. `drawn` remembers the runs' scores that earlier tables have pictured."""
    ready = [row for row in rows if row.test_set not in row.cell.corrupted_tests and row.done]
    columns = set(list(group(ready, lambda row: row.column))[:_MAX_COLUMNS])
    variants = set(list(group(ready, variant_name))[:LINE_STYLES])
    shown = [row for row in ready if row.column in columns and variant_name(row) in variants]
    notes = [*recipe_notes(shown, in_table=False), *caveats(rows)]
    if len(shown) < len(ready):
        notes.append(f"Only {len(shown)} of {len(ready)} cells are drawn; the table has them all.")

    # All but the accuracy describe the training set, so one test set's rows are enough.
    trained = [row for row in shown if row.test_set in ("", *row.cell.test_sets[:1])]
    by_column = list(group(trained, lambda row: row.column).values())
    curves = _curves(table, "accuracy", shown), _curves(table, "memorisation", trained)
    for diagnostic in filter(
        None, (*curves, _confidences(table, by_column, drawn), _matrices(table, by_column, drawn, classes))
    ):
        for note in notes:
            diagnostic.sheet.write(note)
        yield diagnostic


def _curves(table: Table, name: str, rows: list[Row]) -> Diagnostic | None:
    figure, scale, title, what = _CURVES[name]
    curves = [(row, row.curve(figure)) for row in rows]
    columns = {row.column for row, curve in curves if curve}
    if not columns:
        return None
    across = panels_across(len(columns))
    sheet = _sheet(table, title, _PANEL_WIDTH * across)
    draw_curves(sheet, curves, f"{title.lower()} (%)", across, scale)
    spread = ": mean and standard deviation over seeds" if any(len(row.done) > 1 for row in rows) else ", at one seed"
    return Diagnostic(name, f"{what} after each epoch{spread}.", sheet)


def _confidences(table: Table, columns: list[list[Row]], drawn: set[tuple[str, ...]]) -> Diagnostic | None:
    histograms = []
    for rows in columns:
        # The last method that filters samples, as tables list baselines first.
        row = max(reversed(rows), key=lambda row: (bool(row.values["kept"]), row.cell.members))
        if not _first_time(drawn, "confidence", [row]):
            continue
        scores = _scores(row, [name for confidence in _CONFIDENCES for name in confidence[:2]])
        for confidence, flag, label in _CONFIDENCES:
            if confidence in scores and flag in scores and scores[flag].any():
                histograms.append((row, label, flag, scores[confidence], scores[flag].astype(bool)))
    if not histograms:
        return None

    across = panels_across(len(histograms))
    sheet = _sheet(table, "Confidence of clean and noisy training samples", _PANEL_WIDTH * across)
    edges = np.linspace(0, 1, 26)
    looks: dict[str, dict] = {
        "clean": {"facecolor": COLOURS[0], "alpha": 0.45},
        "flipped label": {"edgecolor": COLOURS[1], "facecolor": "none", "hatch": "////"},
        "corrupted image": {"edgecolor": COLOURS[6], "facecolor": "none", "hatch": "\\\\\\\\"},
    }
    for axes, (row, label, flag, values, noisy) in zip(sheet.panels(len(histograms), across), histograms, strict=True):
        kind = next(name for name in looks if name.startswith(flag))
        for part, look in ((values[~noisy], looks["clean"]), (values[noisy], looks[kind])):
            counts = np.histogram(np.clip(part[np.isfinite(part)], 0, 1), edges)[0]
            axes.stairs(100 * counts / max(1, counts.sum()), edges, fill=True, linewidth=0.8, **look)
        label_axes(axes, _histogram_title(row), label, "share of its group (%)")
    present = ("clean", *(flag for _, _, flag, _, _ in histograms))
    sheet.legend([Patch(label=name, **look) for name, look in looks.items() if name.startswith(present)])
    caption = (
        "L-Con of samples with right and flipped labels, and M-Con of clean and corrupted images, after training. "
        "One method and one seed for each noise."
    )
    return Diagnostic("confidence", caption, sheet)


def _histogram_title(row: Row) -> str:
    """The method follows the noise, or the dataset where a noise in words leaves it no room."""
    dataset, noise = column_title(row).split("\n")
    method = short(method_label(row), 26)
    return f"{dataset}\n{noise}, {method}" if len(noise) <= max(20, len(dataset)) else f"{dataset}, {method}\n{noise}"


def _matrices(
    table: Table, columns: list[list[Row]], drawn: set[tuple[str, ...]], classes: Mapping[str, Sequence[str]]
) -> Diagnostic | None:
    strips = []
    for rows in columns:
        scored = [(row, _scores(row, ["estimated_matrix", "true_matrix"])) for row in rows]
        scored = [(row, scores) for row, scores in scored if "estimated_matrix" in scores]
        scored = scored[:_MAX_ESTIMATES] if table.rank else scored[-_MAX_ESTIMATES:]
        if not scored or not _first_time(drawn, "matrices", [row for row, _ in scored]):
            continue
        seed = min(scored[0][0].done)
        matrices = [("True matrix", scored[0][1]["true_matrix"])] if "true_matrix" in scored[0][1] else []
        for row, scores in scored:
            # Another seed may have drawn another true matrix, so the title says when the seeds differ.
            detail = [settings_heading(row, telling_settings(row))]
            detail.append("" if min(row.done) == seed else f"seed {min(row.done)}")
            if (error := row.values["matrix_error"].get(min(row.done))) is not None:
                detail.append(f"error {error:.2f}")
            title = f"{short(method_heading([row]), 40)}\n{short(', '.join(filter(None, detail)), 40)}"
            matrices.append((title, scores["estimated_matrix"]))
        heading = column_title(rows[0]).replace("\n", ", ")
        strips.append(Strip(f"{heading}, seed {seed}", matrices, classes.get(rows[0].cell.dataset, ())))
    if not strips:
        return None
    sheet = _sheet(table, "True and estimated transition matrices", WIDTH)
    draw_strips(sheet, strips)
    caption = f"Each noise's true matrix and the estimates of up to {_MAX_ESTIMATES} methods. {MATRIX_ERROR}"
    return Diagnostic("matrices", caption, sheet)


def _sheet(table: Table, title: str, width: float) -> Sheet:
    return Sheet(f"{title}: {table.name}" if table.wording.banner else title, banners([table]), width)


def _scores(row: Row, names: list[str]) -> dict[str, np.ndarray]:
    run = row.done[min(row.done)]
    return run.scores(names) if (run.folder / "scores.npz").is_file() else {}


def _first_time(drawn: set[tuple[str, ...]], kind: str, rows: list[Row]) -> bool:
    picture = (kind, *(str(row.done[min(row.done)].folder) for row in rows))
    new = picture not in drawn
    drawn.add(picture)
    return new
