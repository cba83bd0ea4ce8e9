import pytest
from results.synthetic import DIVERGED, cell, table

from noisylab.results.figures.noise_figure import draw_noise_rates
from noisylab.results.figures.noise_rates import rate_axes
from noisylab.results.figures.plotting import house_style
from noisylab.results.figures.targets import render_figure
from noisylab.results.rows import collect_rows


@pytest.mark.parametrize(
    ("noises", "expected"),
    [
        (["0.4y", "pair-0.2", "human-fine", "0.3x"], []),
        (["clean", "human-fine"], []),
        (["0.4y", "clean", "0.2y"], [("symmetric label noise", "clean", {"clean": 0, "0.2y": 0.2, "0.4y": 0.4})]),
        (["0.3x", "0.2y+0.3x", "0.4x"], [
            ("corrupted images", "clean", {"0.3x": 0.3, "0.4x": 0.4}),
            ("symmetric label noise", "0.3x", {"0.3x": 0, "0.2y+0.3x": 0.2}),
        ]),
        (["open-0.1", "open-0.2", "0.3x"], [("open-set images", "clean", {"open-0.1": 0.1, "open-0.2": 0.2})]),
    ],
)  # fmt: skip
def test_only_noises_that_differ_in_one_rate_share_an_axis(noises, expected):
    assert [(axis.label, axis.fixed, axis.rates) for axis in rate_axes(noises)] == expected


def test_each_method_is_a_line_of_its_means_in_the_order_of_the_rates(tmp_path):
    lasts = {"0.6y": [40, 42], "clean": [80, 82], "0.2y": [70, 72], "pair-0.4": [50, 52]}
    cells = [cell(tmp_path, "ce", own, noise) for noise, own in lasts.items()]
    cells += [cell(tmp_path, "gce", [75, DIVERGED], "0.2y"), cell(tmp_path, "gce", [DIVERGED] * 2, "0.6y")]
    layout = table(cells, show=["last", "seconds"])
    with house_style():
        figure = draw_noise_rates(layout, collect_rows(layout, tmp_path)).figure
    symmetric, pair = figure.axes
    assert (symmetric.get_xlabel(), pair.get_xlabel()) == ("symmetric label noise (%)", "pair label noise (%)")
    assert symmetric.lines[0].get_xydata().tolist() == [[0, 81], [20, 71], [60, 41]]
    assert symmetric.lines[1].get_xydata().tolist() == [[20, 75]]
    assert pair.lines[0].get_xydata().tolist() == [[0, 81], [40, 51]]
    assert [text.get_text() for text in figure.legends[0].texts] == ["CE", "GCE", "some seeds are missing", "diverged"]
    assert render_figure("mine.noise", [layout], tmp_path).keys() == {"mine.noise.png", "mine.noise.pdf"}
