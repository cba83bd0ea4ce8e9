"""Tables and figures of crossed settings."""

import json
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st
from results.synthetic import DIVERGED, PENDING, cell, markdown_rows, records, rewrite, table

from noisylab.results.figures.plotting import Sheet
from noisylab.results.figures.sweep_figure import draw_sweep
from noisylab.results.figures.sweep_layout import scale_of, split_into_parts
from noisylab.results.figures.targets import render_figure
from noisylab.results.rows import Row, collect_rows
from noisylab.results.tables.table_files import render_table


def at(root, method, lasts, **values):
    return cell(root, method, lasts, varied_settings=values)


def crossed(root, **fields):
    cells = [at(root, "ce", [last], lr=lr) for lr, last in (("0.01", 50), ("0.1", 60))]
    grid = zip(product(("0.01", "0.1"), ("0.3", "0.7")), (51, 52, 63, 64), strict=True)
    cells += [at(root, "gce", [last], lr=lr, q=q) for (lr, q), last in grid]
    return table(cells, **{"grid": ["lr", "gce.q"], "show": ["last"]} | fields)


def figure_of(root, layout):
    return draw_sweep(layout, collect_rows(layout, root)).figure


def points(axes):
    return [line.get_xydata().tolist() for line in axes.lines]


def legend(figure):
    return [text.get_text() for one in figure.legends for text in one.texts]


def test_the_csv_has_each_value_and_differences_at_the_same_values(tmp_path):
    layout = crossed(tmp_path, baseline="ce")
    found = records(tmp_path, layout)
    assert [row["last_diff"] for row in found] == ["", "", "1.0", "2.0", "3.0", "4.0"]
    for rows in (found, records(tmp_path, layout, "runs.csv")):
        assert [[row[name] for name in ("varied", "setting", "setting.lr", "setting.q")] for row in rows[1:3]] == [
            ["lr", "0.1", "0.1", ""],
            ["lr, q", "0.01, 0.3", "0.01", "0.3"],
        ]
    assert list(records(tmp_path, crossed(tmp_path, baseline="ce", grid=[]))[0]) == list(found[0])[:-2]
    metrics = json.loads(render_table(layout, tmp_path).files["mine.metrics.json"])
    assert metrics["cells"]["cifar100"]["test"]["0.4y"]["gce lr = 0.1, q = 0.3"]["last"] == 63


def test_a_baseline_with_more_settings_matches_no_row(tmp_path):
    layout = crossed(tmp_path, baseline="gce")
    assert {row["last_diff"] for row in records(tmp_path, layout)} == {""}
    assert "Differences are missing for CE" in render_table(layout, tmp_path).text


def test_a_value_that_all_rows_of_the_baseline_share_does_not_hinder_pairing(tmp_path):
    cells = [at(tmp_path, "ce", [last], lr="1.0", epochs=epochs) for epochs, last in (("1", 50), ("2", 60))]
    cells += [at(tmp_path, "gce", [70], lr="2.0", epochs=epochs) for epochs in ("2", "3")]
    assert [row["last_diff"] for row in records(tmp_path, table(cells, baseline="ce"))] == ["", "", "10.0", ""]


def test_a_crossed_switch_has_a_gap_at_each_other_value(tmp_path):
    lasts = {("1", "true"): 55, ("1", "false"): 50, ("2", "true"): 60, ("2", "false"): 62}
    cells = [at(tmp_path, "lm", [last], members=count, penalty=on) for (count, on), last in lasts.items()]
    assert markdown_rows(tmp_path, table(cells, show=["last"]))[-3:] == [
        ["LM", "members = 2, penalty = false", "62.00"],
        ["LM", "gap: penalty true - false, members = 1", "+5.00"],
        ["LM", "gap: penalty true - false, members = 2", "-2.00"],
    ]


def test_tuning_chooses_a_point_of_the_grid_and_the_figure_rings_it(tmp_path):
    layout = crossed(tmp_path, tune="last")
    for one, validation in zip(layout.cells, (9, 1, 1, 9, 1, 1), strict=True):
        file = tmp_path / one.runs[0].path / "history.json"
        rewrite(file, [epoch | {"validation": validation} for epoch in json.loads(file.read_text())])
    assert markdown_rows(tmp_path, layout)[1:] == [["CE", "50.00 (lr = 0.01)"], ["GCE", "52.00 (lr = 0.01, q = 0.7)"]]
    assert "the grid of lr = 0.01, 0.1; q = 0.3, 0.7" in render_table(layout, tmp_path).text
    rings = [line for line in figure_of(tmp_path, layout).axes[0].lines if line.get_markerfacecolor() == "none"]
    assert [ring.get_xydata().tolist() for ring in rings] == [[[0.01, 50]], [[0.01, 52]]]


def test_an_undecided_grid_names_no_value_and_says_what_each_method_is_offered(tmp_path):
    cells = [at(tmp_path, name, [PENDING], lr=lr, q="0.3") for name, lr in (("a", "1"), ("a", "2"), ("b", "3"))]
    layout = table(cells, tune="last", grid=["lr"])
    assert [(row["setting"], row["setting.lr"]) for row in records(tmp_path, layout)] == [("", "")] * 2
    assert "lr = 1, 2 for A; lr = 3 for B; q = 0.3," in render_table(layout, tmp_path).text


def test_two_settings_make_lines(tmp_path):
    figure = figure_of(tmp_path, crossed(tmp_path))
    (axes,) = figure.axes
    assert points(axes) == [[[0.01, 50], [0.1, 60]], [[0.01, 51], [0.1, 63]], [[0.01, 52], [0.1, 64]]]
    assert (axes.get_xlabel(), legend(figure)) == ("lr", ["CE", "GCE, q = 0.3", "GCE, q = 0.7"])


def test_a_third_makes_panels_and_a_method_without_any_is_level(tmp_path):
    grid = enumerate(product(("sgd", "adam"), "123", "45"))
    cells = [at(tmp_path, "gce", [last], optimizer=name, lr=lr, q=q) for last, (name, lr, q) in grid]
    figure = figure_of(tmp_path, table([*cells, at(tmp_path, "ce", [40])], show=["last"]))
    assert [axes.get_title().split("\n")[-1] for axes in figure.axes] == ["optimizer = sgd", "optimizer = adam"]
    assert points(figure.axes[1]) == [[[1, 6], [2, 8], [3, 10]], [[1, 7], [2, 9], [3, 11]], [[0, 40], [1, 40]]]


def test_missing_runs_and_cells_left_out_are_owned_up_to(tmp_path):
    lasts = {"a": [50, DIVERGED], "b": [DIVERGED] * 2} | {f"c{number}": [PENDING] * 2 for number in range(16)}
    figure = figure_of(tmp_path, table([at(tmp_path, "ce", seeds, x=x) for x, seeds in lasts.items()], show=["last"]))
    assert legend(figure) == ["CE", "some seeds are missing", "diverged"]
    words = " ".join(text.get_text() for text in figure.texts)
    assert all(part in words for part in ("3 of 36 runs diverged", "32 of 36 runs are pending", "Only 16 of 18 cells"))


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ("0.3 0.5 0.7", "linear"),
        ("1 2 3 4 5 6", "linear"),
        ("0.1 0.001 0.01", "log"),
        ("0.0 1e-05 0.001", "steps"),
        ("auto 0.1", "categories"),
        ("0.5", "linear"),
    ],
)
def test_the_scale_keeps_values_apart(values, kind):
    assert scale_of(values.split()).kind == kind


@given(st.lists(st.sets(st.sampled_from("abcd")), min_size=1, max_size=4).filter(any))
def test_every_row_is_drawn_and_none_hides_another(families):
    rows = [
        Row(at(None, f"m{number}", [], **dict(zip(sorted(names), values, strict=True))), "test")
        for number, names in enumerate(families)
        for values in product(("1", f"{2 + number % 2}"), repeat=len(names))
    ]
    drawn = set()
    for part in split_into_parts(rows):
        for _, members in part.panels(1000):
            places = {(part.series(row), row.cell.varied_settings.get(part.setting)) for row in members}
            assert len(places) == len(members)
            drawn.update(map(id, members))
    assert len(drawn) == len(rows)


def test_a_papers_figure_keeps_the_rows_of_a_grid_apart(tmp_path, monkeypatch):
    figures = []
    monkeypatch.setattr(Sheet, "save", lambda sheet, kind: figures.append(sheet.figure))
    cells = [at(tmp_path, "lm", [last], lr=lr, members="1") for lr, last in (("0.1", 50), ("0.2", 60))]
    render_figure("figure3", [table(cells, show=["last"])], tmp_path)
    assert points(figures[0].axes[0]) == [[[1, 50]], [[1, 60]]]
    assert legend(figures[0]) == ["0.4y, lr = 0.1", "0.4y, lr = 0.2"]
