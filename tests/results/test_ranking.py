"""Tables that rank their methods."""

import pytest
from results.synthetic import DIVERGED, PENDING, cell, markdown_rows, records, table

from noisylab.results.figures.ranking_figure import draw_ranking
from noisylab.results.figures.targets import render_figure
from noisylab.results.rows import collect_rows

LASTS = {"steady": ([78], [77]), "bold": ([89, 91], [70, 70]), "poor": ([60], [80])}


def board(root, lasts=LASTS, **fields):
    cells = [
        cell(root, method, values, noise, run={"provenance": {"seconds": len(method)}})
        for method, both in lasts.items()
        for noise, values in zip(("clean", "0.4y"), both, strict=True)
    ]
    return table(cells, **{"rank": True, "show": ["last"]} | fields)


def test_methods_stand_in_the_order_of_their_means(tmp_path):
    names = "method", "shortfall", "mean", "rank", "worst_shortfall", "worst_shortfall_rank", "seconds"
    assert [[record[name] for name in names] for record in records(tmp_path, board(tmp_path))][1::2] == [
        ["bold", "10.0", "80.0", "1", "10.0", "1", "4.0"],
        ["steady", "3.0", "77.5", "2", "12.0", "2", "6.0"],
        ["poor", "0.0", "70.0", "3", "30.0", "3", "4.0"],
    ]
    assert markdown_rows(tmp_path, board(tmp_path))[1] == ["BOLD", "1", "80.00", "10.00", "1", "4.0"]


def test_equals_share_a_rank_and_the_two_ranks_may_differ(tmp_path):
    layout = board(tmp_path, {"a": ([90], [70]), "b": ([80], [80]), "c": ([84], [74])})
    ranks = {row["method"]: (row["rank"], row["worst_shortfall_rank"]) for row in records(tmp_path, layout)}
    assert ranks == {"a": ("1", "2"), "b": ("1", "2"), "c": ("3", "1")}


@pytest.mark.parametrize("fault", [DIVERGED, PENDING])
def test_a_method_that_lacks_a_run_has_no_rank(tmp_path, fault):
    layout = board(tmp_path, {"lucky": ([99], [99, fault]), **LASTS})
    assert [(row["method"], row["rank"]) for row in records(tmp_path, layout)][-1] == ("lucky", "")
    assert len(render_figure(layout.name, [layout], tmp_path)) == 2


def test_where_lower_is_better_the_lowest_leads(tmp_path):
    cells = [cell(tmp_path, name, [last], run={"estimates": True}) for name, last in (("far", 20), ("near", 60))]
    rows = records(tmp_path, table(cells, rank=True, show=["matrix_error"]))
    assert [(row["method"], row["mean"], row["shortfall"]) for row in rows] == [
        ("near", "0.1", "0.0"),
        ("far", "0.2", "0.1"),
    ]


def test_the_figure_holds_each_figure_in_the_order_of_rank(tmp_path):
    layout = board(tmp_path)
    texts = [text.get_text() for text in draw_ranking(layout, collect_rows(layout, tmp_path)).figure.axes[0].texts]
    assert texts[6:14] == ["1", "BOLD", "90.0", "70.0", "80.0", "10.0", "4", "2"]


def test_another_table_has_no_such_columns(tmp_path):
    assert "rank" not in records(tmp_path, board(tmp_path, rank=False))[0]
