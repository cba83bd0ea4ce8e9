"""No two tick labels of a figure overlap, and none is cut off, however many or long they are."""

from itertools import combinations

import numpy as np
import pytest
from matplotlib.backends.backend_agg import RendererAgg
from results.synthetic import cell, table

from noisylab.results.figures import targets as figures
from noisylab.results.figures.matrix_figure import WIDTH, Strip, draw_strips
from noisylab.results.figures.noise_figure import draw_noise_rates
from noisylab.results.figures.plotting import Sheet, house_style
from noisylab.results.figures.sweep_figure import draw_sweep
from noisylab.results.layout import Wording
from noisylab.results.rows import collect_rows


def checked_labels(sheet):
    """The labels on the first x axis."""
    sheet.save("png", 40)
    figure, boxes, texts = sheet.figure, [], []
    renderer = RendererAgg(1, 1, figure.dpi)
    for axis in (axis for axes in figure.axes if axes.axison for axis in (axes.xaxis, axes.yaxis)):
        low, high = sorted(axis.get_view_interval())
        labels = [
            label
            for label in axis.get_ticklabels(which="both")
            if label.get_text() and low <= label.get_position()[axis.axis_name == "y"] <= high
        ]
        texts.append([label.get_text() for label in labels])
        boxes += [(label.get_text(), label.get_window_extent(renderer)) for label in labels]
    assert [(a, b) for (a, one), (b, other) in combinations(boxes, 2) if one.overlaps(other)] == []
    assert [text for text, box in boxes if not all(figure.bbox.contains(*corner) for corner in box.corners())] == []
    assert not [text for text, _ in boxes if "$" in text]
    return texts


def sweep(root, values, labels=(), name="lr"):
    cells = [cell(root, "ce", [50 + n], varied=name, setting=str(value)) for n, value in enumerate(values)]
    return table(cells, show=["last"], wording=Wording(labels=dict(labels)))


@pytest.mark.parametrize(
    ("values", "worded", "all_shown"),
    [
        ([0.015, 0.02, 0.025, 0.03, 0.035], False, True),
        ([0.000125, 0.00025, 0.000375, 0.001], False, True),
        ([1, 2, 9], True, True),
        ([f"{letter}WWWWWWWWWWW" for letter in "ABCDEFGHIJKLMNOP"], False, True),
        ([round(0.01 * 1.3**n, 5) for n in range(12)], False, False),
        ([round(0.1234561 + n * 1e-7, 7) for n in range(12)], False, False),
        ([10.0**n for n in range(-12, 12)], False, False),
    ],
)
def test_a_sweep(values, worded, all_shown, tmp_path):
    layout = sweep(tmp_path, values, {f"lr={value}": f"MOMENTUM_W_{value} and more" for value in values if worded})
    with house_style():
        shown = checked_labels(draw_sweep(layout, collect_rows(layout, tmp_path)))[0]
    assert len(shown) == len(values) if all_shown else len(shown) >= 3


def test_many_and_close_noise_rates(tmp_path):
    rates = [0.18, 0.198, 0.2, *(round(0.3 + n / 80, 4) for n in range(30))]
    layout = table([cell(tmp_path, "ce", [90 - 50 * rate], f"{rate}y") for rate in rates])
    with house_style():
        assert len(checked_labels(draw_noise_rates(layout, collect_rows(layout, tmp_path)))[0]) >= 4


def test_many_sizes_of_an_ensemble(tmp_path):
    layout = table([cell(tmp_path, "ce", [50], members=n, varied="members", setting=str(n)) for n in range(1, 41)])
    with house_style():
        assert len(checked_labels(figures._ensemble_size([layout], [collect_rows(layout, tmp_path)]))[0]) >= 5


@pytest.mark.parametrize("names", [[], [f"{n}WWWWWWWWWWWWWWWWWWWW" for n in range(12)]])
def test_every_class_of_a_matrix_is_named(names):
    with house_style():
        sheet = Sheet("Matrices", [], WIDTH)
        draw_strips(sheet, [Strip("noise", [("matrix", np.eye(12))] * 2, names)])
        assert [len(labels) for labels in checked_labels(sheet)[2:]] == [12] * 4
