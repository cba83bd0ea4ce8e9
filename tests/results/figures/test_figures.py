import io

import matplotlib
import pytest
from PIL import Image
from results.synthetic import DIVERGED, PENDING, cell, table

from noisylab.errors import NoisylabError
from noisylab.results.figures.plotting import LINE_STYLES, Sheet, draw_curves, line_style
from noisylab.results.figures.targets import render_figure
from noisylab.results.rows import collect_rows


@pytest.fixture
def drawn(monkeypatch):
    """The figures that were asked for, in place of their files."""
    figures = []
    monkeypatch.setattr(Sheet, "save", lambda sheet, kind: figures.append(sheet.figure))
    return figures


def sizes(root, lasts):
    return table(
        [cell(root, "lm", seeds, members=n, varied="members", setting=str(n)) for n, seeds in lasts.items()],
        show=["best"],
    )


def points(axes):
    return [line.get_xydata().tolist() for line in axes.lines]


def words(figure):
    return " ".join(text.get_text() for text in figure.texts)


def test_figure3_plots_accuracy_against_size_and_owns_up_to_gaps(tmp_path, drawn):
    render_figure("figure3", [sizes(tmp_path, {10: [70, 72], 2: [60, DIVERGED], 3: [PENDING, PENDING]})], tmp_path)
    (axes,) = drawn[0].axes
    assert points(axes) == [[[2, 62], [10, 73]]]
    assert "oracle" in axes.get_ylabel()
    assert all(part in words(drawn[0]) for part in ("Preset: demo", "2 of 6 runs are pending", "1 of 6 runs diverged"))


def test_figure3_has_a_part_for_dual_noise_and_one_for_label_noise(tmp_path, drawn):
    lasts = {"0.2y+0.3x": 70, "0.4y+0.3x": 60, "0.4y": 65, "0.6y": 55}
    cells = [cell(tmp_path, "lm", [last], noise, varied="members", setting="1") for noise, last in lasts.items()]
    render_figure("figure3", [table(cells, show=["last"])], tmp_path)
    assert [points(axes) for axes in drawn[0].axes] == [[[[1, 70]], [[1, 60]]], [[[1, 65]], [[1, 55]]]]
    legends = [[text.get_text() for text in legend.texts] for legend in drawn[0].legends]
    assert legends == [["0.2y+0.3x", "0.4y+0.3x"], ["0.4y", "0.6y"]]
    assert "(a) Dual noise (b) Label noise" in words(drawn[0])


def test_cycle_figure2_plots_errors_and_the_weight(tmp_path, drawn):
    run = {"estimates": True, "epochs": 2}
    estimators = table([cell(tmp_path, "ccr", [50], run=run), cell(tmp_path, "ce", [50])])
    weights = [
        cell(tmp_path, "ccr", [last], varied="cycle_weight", setting=w, run=run)
        for w, last in (("0.3", 75), ("0.0", 50))
    ]
    render_figure("cycle_figure2", [estimators, table(weights, show=["last"])], tmp_path)
    assert [points(axes) for axes in drawn[0].axes] == [
        [[[1, 0.5], [2, 0.25]]],
        [[[0, 50], [0.3, 75]]],
        [[[0, 0.25], [0.3, 0.125]]],
    ]


def test_files_are_reproducible_whatever_the_users_style(tmp_path):
    layout = table([cell(tmp_path, "lm", [60], dataset_label=r"$\broken{ 猫$", varied="members", setting="1")])
    files = render_figure("figure3", [layout], tmp_path)
    with matplotlib.rc_context({"font.size": 20, "axes.facecolor": "black"}):
        assert render_figure("figure3", [layout], tmp_path) == files
    assert Image.open(io.BytesIO(files["figure3.png"])).format == "PNG"
    assert files["figure3.pdf"].startswith(b"%PDF")
    assert b"CreationDate" not in files["figure3.pdf"]


def test_no_two_lines_look_alike():
    assert len({(style["color"], style["linestyle"]) for style in map(line_style, range(LINE_STYLES))}) == LINE_STYLES


def test_a_method_keeps_its_colour_where_another_has_no_curve(tmp_path):
    rows = collect_rows(table([cell(tmp_path, method, [50]) for method in ("ce", "gce")]), tmp_path)
    sheet = Sheet("", [], 6)
    draw_curves(sheet, [(rows[0], {}), (rows[1], rows[1].curve("test"))], "", 1)
    assert [line.get_color() for line in sheet.figure.axes[0].lines] == [line_style(1)["color"]]
    assert [text.get_text() for text in sheet.figure.legends[0].texts] == ["GCE"]


def test_bad_requests_name_their_cause(tmp_path):
    layout = table([cell(tmp_path, "ccr", [50], varied="targets", setting="soft")])
    with pytest.raises(NoisylabError, match="Did you mean 'figure3'"):
        render_figure("figure_3", [layout], tmp_path)
    with pytest.raises(NoisylabError, match="from 2 of the tables"):
        render_figure("cycle_figure2", [layout], tmp_path)
    with pytest.raises(NoisylabError, match="varies a number"):
        render_figure("cycle_figure2", [layout, layout], tmp_path)
