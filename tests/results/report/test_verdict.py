import pytest
from results.synthetic import DIVERGED, PENDING, cell, markdown_rows, table

from noisylab.results.report.page import noise_meaning
from noisylab.results.report.verdict import verdict
from noisylab.results.rows import collect_rows


def said(root, cells, **fields):
    layout = table(cells, **fields)
    return verdict(layout, collect_rows(layout, root))


@pytest.mark.parametrize(
    ("figures", "expected"),
    [
        (
            {"a": [50, 51, 52], "b": [55, 57, 59]},
            "B wins, 6.00 points ahead of A in last test accuracy."
            " That lead is significant (paired 95 % interval +3.52 to +8.48, 3 seeds).",
        ),
        (
            {"a": [50, 51, 52], "b": [50, 52, 54]},
            "B leads, 1.00 points ahead of A in last test accuracy."
            " That lead is not significant (paired 95 % interval -1.48 to +3.48, 3 seeds).",
        ),
        (
            {"a": [50, 51, 52], "b": [55, 57, 59], "c": [30, 50, 60]},
            "B leads, 6.00 points ahead of A in last test accuracy."
            " That lead is significant (paired 95 % interval +3.52 to +8.48, 3 seeds), but the one over C is not.",
        ),
        (
            {"a": [70], "b": [50], "c": [DIVERGED]},
            "A leads, 20.00 points ahead of B in last test accuracy. One seed cannot tell whether that lead is"
            " significant. Not compared, for lack of some results: C.",
        ),
        ({"a": [50, 52], "b": [52, 50]}, "A and B are level at the top in last test accuracy."),
        ({"a": [50, 52], "b": [90, PENDING]}, "No winner yet: runs are pending."),
        (
            {"a": [50, 52], "b": [90, DIVERGED]},
            "No winner: fewer than two rows have a result for last in every column.",
        ),
        ({"a": [50, 52]}, ""),
    ],
)
def test_one_column(tmp_path, figures, expected):
    assert said(tmp_path, [cell(tmp_path, name, lasts) for name, lasts in figures.items()]) == expected


def test_columns_are_averaged_and_a_row_that_skips_the_hard_one_cannot_win(tmp_path):
    figures = [("a", 80, "clean"), ("a", 40, "0.6y"), ("b", 78, "clean"), ("b", 60, "0.6y"), ("c", 79, "clean")]
    assert said(tmp_path, [cell(tmp_path, name, [last], noise) for name, last, noise in figures]) == (
        "B leads, 9.00 points ahead of A in last test accuracy, as a mean over the 2 columns. One seed cannot tell"
        " whether that lead is significant. It is best in 1 of them. Not compared, for lack of some results: C."
    )


def test_the_lower_error_wins(tmp_path):
    cells = [cell(tmp_path, name, [last], run={"estimates": True}) for name, last in [("a", 20), ("b", 60)]]
    assert said(tmp_path, cells, show=["matrix_error"]).startswith("B leads, 0.100 ahead of A in matrix error.")


def test_only_the_accuracy_that_is_compared_is_bold(tmp_path):
    cells = [cell(tmp_path, "a", [50, 51, 52]), cell(tmp_path, "b", [55, 57, 59])]
    rows = markdown_rows(tmp_path, table(cells, show=["selected", "best", "last"], baseline="a"))
    assert rows[2][1].strip() == "**58.00 ± 2.00** / 59.00 ± 2.00 / 57.00 ± 2.00"


def test_noises_in_words():
    assert noise_meaning("0.4y+0.3x") == (
        "40 % of the training labels are moved to another class, chosen uniformly,"
        " and 30 % of the training images are corrupted"
    )
    assert noise_meaning("clean") == "no noise is added"
    assert noise_meaning("mine-0.07+open-0.2").startswith(
        "the plug-in noise mine changes the training labels, at a rate of 7 %"
    )
