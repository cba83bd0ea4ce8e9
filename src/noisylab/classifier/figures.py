"""The pictures that `noisylab evaluate` writes: the confusion matrix, and the images of the worst mistakes."""

import io
import math
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from noisylab.results.figures.plotting import house_style, short

MOST_CLASSES = 40
"""A larger matrix could not be read, so the picture then shows the classes with the most mistakes."""
_ACROSS = 6


def confusion_picture(counts: np.ndarray, classes: Sequence[str]) -> bytes:
    """A PNG file. `counts` has a row for each label and a column for each prediction."""
    mistakes = counts.sum(0) + counts.sum(1) - 2 * counts.diagonal()
    shown = np.sort(np.argsort(-mistakes, kind="stable")[:MOST_CLASSES])
    shares = (counts / counts.sum(1, keepdims=True).clip(1))[np.ix_(shown, shown)]
    names, side = [short(classes[number], 24) for number in shown], 3 + 0.3 * len(shown)
    with house_style():
        figure = Figure((side + 1, side), layout="constrained")
        axes = figure.add_subplot(xlabel="Predicted class", ylabel="Label")
        figure.colorbar(axes.imshow(shares, "Blues", vmin=0, vmax=1), label="Share of the label's images", shrink=0.7)
        axes.set_xticks(range(len(shown)), names, rotation=45, ha="right", rotation_mode="anchor")
        axes.set_yticks(range(len(shown)), names)
        for row, column in np.argwhere(shares):
            colour = "white" if shares[row, column] > 0.55 else "black"
            count = str(counts[shown[row], shown[column]])
            axes.text(column, row, count, ha="center", va="center", color=colour, size=7, in_layout=False)
        part = f"The {len(shown)} of {len(classes):,} classes with the most mistakes"
        axes.set_title(part if len(shown) < len(classes) else "Confusion matrix")
        return _png(figure)


def mistakes_picture(images: Sequence[tuple[np.ndarray, Sequence[str]]]) -> bytes:
    """A PNG file of these pixels, each under its lines of text."""
    rows = max(1, math.ceil(len(images) / _ACROSS))
    with house_style():
        figure = Figure((2 * _ACROSS, 2.4 * rows))
        grid = figure.add_gridspec(rows, _ACROSS, left=0.01, right=0.99, bottom=0.01, top=1 - 0.22 / rows, hspace=0.35)
        for place, (pixels, lines) in enumerate(images):
            axes = figure.add_subplot(grid[place])
            axes.imshow(pixels)
            axes.set_title("\n".join(short(line, 30) for line in lines), size=7.5)
            axes.set_axis_off()
        if not images:
            figure.suptitle("There are no mistakes to show.")
        return _png(figure)


def _png(figure: Figure) -> bytes:
    figure.savefig(file := io.BytesIO(), format="png", dpi=120, metadata={"Software": None})
    return file.getvalue()
