import json

import pytest
from results.synthetic import DIVERGED, PENDING, cell, markdown_rows, records, rewrite, table

from noisylab.results.report.page import render_report
from noisylab.results.tables.table_files import render_table


def candidate(root, value, lasts, validation, noise="0.4y"):
    """`validation` has a pair for each seed: the accuracy at the selected epoch, and at the last."""
    made = cell(root, "gce", lasts, noise, varied="q", setting=value)
    for ref, (selected, last) in zip(made.runs, validation, strict=True):
        if (file := root / ref.path / "history.json").exists():
            accuracies = [1, selected, 1, last]
            history = json.loads(file.read_text())
            rewrite(file, [one | {"validation": accuracies[one["epoch"]]} for one in history])
    return made


@pytest.mark.parametrize(("tune", "value", "last"), [("selected", "0.3", "61.0"), ("last", "0.5", "71.0")])
def test_validation_chooses_although_the_test_set_prefers_another_value(tmp_path, tune, value, last):
    cells = [
        candidate(tmp_path, "0.7", [90, 92], [(60, 40), (30, 30)]),
        candidate(tmp_path, "0.3", [60, 62], [(50, 35), (52, 35)]),
        candidate(tmp_path, "0.5", [70, 72], [(45, 44), (45, 44)]),
    ]
    layout = table(cells, tune=tune)
    (row,) = records(tmp_path, layout)
    assert (row["setting"], row["last"], row["seeds"], row["tuned_on"]) == (value, last, "2", tune)
    runs = records(tmp_path, layout, "runs.csv")
    assert len(runs) == 6 and [run["setting"] for run in runs if run["chosen"] == "true"] == [value] * 2
    assert runs[0]["validation"] == {"selected": "60.0", "last": "40.0"}[tune]


def test_each_cell_has_its_own_value_on_one_line_and_is_compared_with_the_baseline(tmp_path):
    cells = [cell(tmp_path, "ce", [50], noise) for noise in ("0.4y", "0.6y")]
    for noise, accuracies in (("0.4y", (50, 40)), ("0.6y", (30, 35))):
        for value, last, accuracy in zip(("0.3", "0.7"), (60, 70), accuracies, strict=True):
            cells.append(candidate(tmp_path, value, [last], [(accuracy, 0)], noise))
    layout = table(cells, tune="selected", show=["last"], baseline="ce")
    lines = markdown_rows(tmp_path, layout)
    assert [line for line in lines if line[0] == "GCE"] == [
        ["GCE", "60.00 (q = 0.3)", "70.00 (q = 0.7)"],
        ["GCE", "+10.00", "+20.00"],
    ]
    assert "chosen from q = 0.3, 0.7" in render_table(layout, tmp_path).text
    page = render_report([layout], tmp_path, [])["report.html"].decode()
    assert all(one.runs[0].key in page for one in cells)


def test_nothing_is_chosen_while_a_candidate_is_pending(tmp_path):
    cells = [
        candidate(tmp_path, "0.3", [60, 60], [(50, 50)] * 2),
        candidate(tmp_path, "0.7", [70, PENDING], [(40, 40)] * 2),
    ]
    layout = table(cells, tune="last")
    (row,) = records(tmp_path, layout)
    assert (row["status"], row["setting"], row["last"]) == ("partial", "", "")
    assert markdown_rows(tmp_path, layout)[-1] == ["GCE", "pending"]
    assert "1 of 4 runs are pending" in render_table(layout, tmp_path).text
    assert {run["chosen"] for run in records(tmp_path, layout, "runs.csv")} == {""}


def test_a_value_that_diverged_loses_and_of_equals_the_first_wins(tmp_path):
    cells = [
        candidate(tmp_path, "0.1", [90, DIVERGED], [(90, 90)] * 2),
        candidate(tmp_path, "0.7", [60, 60], [(40, 40)] * 2),
        candidate(tmp_path, "0.3", [70, 70], [(40, 40)] * 2),
    ]
    layout = table(cells, tune="last")
    assert [(row["setting"], row["status"]) for row in records(tmp_path, layout)] == [("0.7", "done")]
    assert "1 of 6 runs diverged" in render_table(layout, tmp_path).text
