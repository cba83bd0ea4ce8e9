"""Estimated transition matrices beside the true one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, PowerNorm

from noisylab.results.figures.plotting import Sheet, short, text_width

WIDTH = 11.1
"""Inches."""
MATRIX_ERROR = (
    "Matrix error is the summed absolute difference between the estimated and the true transition matrix, divided by"
    " the count of classes: 0 is exact, and 2 is the worst."
)
_MAX_CLASSES, _EXCERPT = 12, 10
_ACROSS = 3
_SIZE = 7.5
# Light enough for black figures throughout. The root keeps small probabilities visible.
_COLOURS = ListedColormap(colormaps["Blues"](np.linspace(0, 0.62, 48)))
_NORM = PowerNorm(0.5, 0, 1, clip=True)


@dataclass(frozen=True)
class Strip:
    heading: str
    matrices: list[tuple[str, np.ndarray]]
    """With their titles. The true one comes first, if it is known."""
    classes: Sequence[str]


def draw_strips(sheet: Sheet, strips: list[Strip]) -> None:
    sheet.write("Each row is a true class, and shows how often it is given each label, in %.")
    sheet.colour_bar(_COLOURS, _NORM, {share: f"{100 * share:g} %" for share in (0, 0.01, 0.05, 0.2, 0.5, 1)})
    for strip in strips:
        sheet.write(strip.heading, weight="bold", scale=1.15)
        shown = np.arange(len(strip.matrices[0][1]))
        if len(shown) > _MAX_CLASSES:
            for axes, matrix in _panels(sheet, strip, max(_ACROSS, len(strip.matrices)), WIDTH / 5):
                axes.imshow(matrix, cmap=_COLOURS, norm=_NORM, interpolation="nearest")
                axes.set(xticks=shown[[0, -1]], yticks=shown[[0, -1]])
            sheet.write(f"Of these {len(shown)} classes, the {_EXCERPT} in which the matrices differ most:")
            shown = _most_different([matrix for _, matrix in strip.matrices])
        names = [short(strip.classes[number], 13) if strip.classes else str(number) for number in shown.tolist()]
        for axes, matrix in _panels(sheet, strip, _ACROSS, 3.3, max(text_width(name, _SIZE) for name in names)):
            _draw_values(axes, matrix[np.ix_(shown, shown)], names)
    sheet.write(MATRIX_ERROR)


def _panels(sheet: Sheet, strip: Strip, across: int, height: float, names: float = 0) -> list[tuple[Axes, np.ndarray]]:
    """`names` is the width of the longest class name, in inches."""
    beyond = max(0, names - 0.3)  # Every panel has room for this much.
    panels = sheet.panels(len(strip.matrices), across, height, (0, math.ceil(beyond / 0.13)), beyond)
    for axes, (title, _) in zip(panels, strip.matrices, strict=True):
        axes.set_title(title, y=1, size=8.5 if across == _ACROSS else 7)
    return [(axes, matrix) for axes, (_, matrix) in zip(panels, strip.matrices, strict=True)]


def _most_different(matrices: list[np.ndarray]) -> np.ndarray:
    """The classes of the entries off the diagonal that differ most from the first matrix, or else are largest."""
    gaps = sum(np.abs(matrix - matrices[0]) for matrix in matrices[1:]) + 1e-6 * matrices[0]
    np.fill_diagonal(gaps, -1)
    rows = np.argsort(-gaps.max(1), kind="stable")
    pairs = np.stack([rows, gaps.argmax(1)[rows]], 1)
    return np.sort(list(dict.fromkeys(pairs.ravel().tolist()))[:_EXCERPT])


def _draw_values(axes: Axes, matrix: np.ndarray, names: list[str]) -> None:
    axes.imshow(matrix, cmap=_COLOURS, norm=_NORM, interpolation="none")
    axes.set_xticks(range(len(names)), names, rotation=90 if max(map(len, names)) > 2 else 0, size=_SIZE)
    axes.set_yticks(range(len(names)), names, size=_SIZE)
    axes.tick_params(length=0)
    axes.set_anchor("E")
    percent = np.rint(100 * np.nan_to_num(matrix)).astype(int)
    for row, column in np.argwhere(percent):
        axes.text(column, row, str(percent[row, column]), ha="center", va="center", size=_SIZE)
