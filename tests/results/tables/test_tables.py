import json
import shutil
import subprocess
import sys

import pytest
from results.synthetic import DIVERGED, PENDING, cell, markdown_rows, records, rewrite, table

from noisylab.errors import DamagedError
from noisylab.results.tables.table_files import render_table


def pick(record, *names):
    return [record[name] for name in names]


def renderings(root, layout):
    rendered = render_table(layout, root)
    return [rendered.text, rendered.files["mine.md"], rendered.files["mine.tex"]]


def test_the_csv_has_means_and_sample_deviations(tmp_path):
    run = {"summary": {"label_auroc": 0.95, "kept": 0.6, "image_auroc": float("nan")}}
    (record,) = records(tmp_path, table([cell(tmp_path, "ce", [60, 62, 67], run=run, members=3)]))
    named = ["preset", "epoch_scale", "dataset", "test_set", "noise", "method", "recipe", "members", "setting", "seeds"]
    assert pick(record, *named) == ["demo", "1.0", "cifar100", "test", "0.4y", "ce", "dual", "3", "", "3"]
    assert pick(record, "status", "privileged", "partial_data") == ["done", "false", "false"]
    assert pick(record, "last", "last_std", "selected", "best") == ["63.0", "3.6056", "64.0", "65.0"]
    assert pick(record, "label_auroc", "kept") == ["0.95", "0.6"]
    assert pick(record, "image_auroc", "matrix_error", "flipped_kept_std", "published_best") == [""] * 4
    assert "last_diff" not in record


def test_methods_run_down_and_noises_across(tmp_path):
    cells = [
        cell(tmp_path, "ce", [70], "clean"),
        cell(tmp_path, "ce", [50], "0.4y"),
        cell(tmp_path, "ccr", [71.125], "clean", members=5, form="soft targets", privileged=True),
    ]
    assert markdown_rows(tmp_path, table(cells)) == [
        ["Method", "Networks", "clean", "0.4y"],
        ["CE", "1", "72.00/70.00", "52.00/50.00"],
        ["CCR† (soft targets)", "5", "73.12/71.12", "-"],
    ]
    assert markdown_rows(tmp_path, table(cells[:2]))[0] == ["Method", "clean", "0.4y"]
    for text in renderings(tmp_path, table(cells, notes=["A note of mine."])):
        assert all(part in text for part in ("Preset: demo", "not comparable", "oracle", "Privileged", "note of mine"))


def test_each_test_set_has_its_row_and_columns(tmp_path):
    layout = table([cell(tmp_path, "ce", [70, 72], "clean", "web", test_sets=["own", "other"])], show=["last_top5"])
    assert [pick(record, "test_set", "last") for record in records(tmp_path, layout)] == [
        ["own", "71.0"],
        ["other", "61.0"],
    ]
    assert markdown_rows(tmp_path, layout) == [
        ["Method", "WEB, own: clean", "WEB, other: clean"],
        ["CE", "76.00 ± 1.41", "66.00 ± 1.41"],
    ]


def test_differences_are_in_a_figure_that_the_runs_have(tmp_path):
    cells = [cell(tmp_path, "ce", [50]), cell(tmp_path, "gce", [53])]
    text = render_table(table(cells, show=["matrix_error", "best", "last"], baseline="ce"), tmp_path).text
    assert "Difference to CE in last" in text and "+3.00" in text


def test_rows_that_no_row_of_a_varied_baseline_matches_are_named(tmp_path):
    cells = [cell(tmp_path, "gce", [53], varied="q", setting=q) for q in ("0.3", "0.7")] + [cell(tmp_path, "ce", [50])]
    assert "Differences are missing for CE," in render_table(table(cells, baseline="gce"), tmp_path).text
    assert "missing" not in render_table(table(cells, baseline="ce"), tmp_path).text


def test_a_gap_is_pending_while_its_runs_are(tmp_path):
    both = {"true": [53], "false": [PENDING]}
    cells = [cell(tmp_path, "ce", lasts, varied="penalty", setting=setting) for setting, lasts in both.items()]
    assert markdown_rows(tmp_path, table(cells))[-1] == ["CE", "gap: penalty true - false", "pending"]


def test_a_tall_table_is_spread_over_floats(tmp_path):
    tex = render_table(table([cell(tmp_path, f"m{i}", [50]) for i in range(80)]), tmp_path).files["mine.tex"]
    assert [part.count("52.00/50.00") for part in tex.split(r"\begin{table}")[1:]] == [36, 36, 8]


@pytest.mark.parametrize(
    ("fields", "label"),
    [
        ({}, "paper"),
        ({"modified": ["methods.ce", "recipes.dual"]}, "paper (modified: methods.ce, recipes.dual)"),
        ({"epoch_scale": 0.1}, "paper (modified: epoch_scale = 0.1)"),
    ],
)
def test_a_changed_paper_preset_says_so_everywhere(tmp_path, fields, label):
    layout = table([cell(tmp_path, "ce", [50])], preset="paper", **fields)
    assert records(tmp_path, layout)[0]["preset"] == records(tmp_path, layout, "runs.csv")[0]["preset"] == label
    assert all(f"Preset: {label}." in text.replace(r"\_", "_") for text in renderings(tmp_path, layout))


@pytest.mark.parametrize(
    ("lasts", "status", "seeds", "entry"),
    [
        ([50, PENDING], "partial", "1", "50.00 (1 of 2 seeds; 1 pending)"),
        ([50, 52, DIVERGED], "diverged", "2", "51.00 ± 1.41 (2 of 3 seeds; 1 diverged)"),
        ([PENDING], "partial", "0", "pending"),
        ([DIVERGED], "diverged", "0", "diverged"),
        ([DIVERGED, PENDING], "partial", "0", "1 pending, 1 diverged"),
    ],
)
def test_missing_seeds_are_marked(tmp_path, lasts, status, seeds, entry):
    layout = table([cell(tmp_path, "ce", lasts)], show=["last"])
    assert pick(records(tmp_path, layout)[0], "status", "seeds") == [status, seeds]
    assert markdown_rows(tmp_path, layout)[1] == ["CE", entry]


def test_a_partial_copy_is_marked(tmp_path):
    layout = table([cell(tmp_path, "ce", [50], partial_data=True)])
    assert records(tmp_path, layout)[0]["partial_data"] == "true"
    assert all("A partial copy" in text for text in renderings(tmp_path, layout))
    assert "CIFAR100‡" in render_table(layout, tmp_path).text


def test_paired_differences(tmp_path):
    layout = table([cell(tmp_path, "ce", [60, 70, 80]), cell(tmp_path, "gce", [61, 72, 83])], baseline="ce")
    base, other = records(tmp_path, layout)
    assert base["last_diff"] == ""
    # 2 ± 4.3027 / sqrt(3)
    assert pick(other, "paired_seeds", "last_diff", "last_diff_low", "last_diff_high") == [
        "3",
        "2.0",
        "-0.4841",
        "4.4841",
    ]
    assert "+2.00 [-0.48, +4.48]" in render_table(layout, tmp_path).text


def test_a_varied_baseline_pairs_like_with_like(tmp_path):
    grid = [("ce", 1, 50), ("ce", 3, 60), ("gce", 1, 51), ("gce", 3, 63)]
    cells = [cell(tmp_path, name, [last], varied="members", setting=str(n), members=n) for name, n, last in grid]
    assert [record["last_diff"] for record in records(tmp_path, table(cells, baseline="ce"))] == ["", "", "1.0", "3.0"]
    assert "baseline sl has no cell" in render_table(table(cells, baseline="sl"), tmp_path).text


@pytest.mark.parametrize(
    ("first", "second", "bold"),
    [
        ([60, 61, 62], [70, 71.5, 72], True),
        ([60], [90], False),
        ([60, 61, 62], [70, 58, 72], False),
        ([60, 61, 62, PENDING], [70, 71.5, 72, 70], False),
        ([60, 61, 62, 60], [70, 71.5, 72, DIVERGED], False),
    ],
)
def test_bold_needs_evidence(tmp_path, first, second, bold):
    layout = table([cell(tmp_path, "ce", first), cell(tmp_path, "gce", second)], show=["last"])
    assert [row[1].startswith("**") for row in markdown_rows(tmp_path, layout)[1:]] == [False, bold]
    assert (r"\textbf" in render_table(layout, tmp_path).files["mine.tex"]) == bold


def test_the_lowest_matrix_error_is_the_best(tmp_path):
    run = {"estimates": True}
    cells = [
        cell(tmp_path, "a", [20, 21, 22], run=run),
        cell(tmp_path, "b", [70, 72, 71], run=run),
        cell(tmp_path, "ce", [9]),
    ]
    entries = [row[1] for row in markdown_rows(tmp_path, table(cells, show=["matrix_error"]))[1:]]
    assert [entries[0][:2], entries[1][:2], entries[2]] == ["0.", "**", "n/a"]


def test_a_varied_switch_gets_a_row_of_gaps(tmp_path):
    cells = [cell(tmp_path, "lm", [last], varied="penalty", setting=on) for on, last in (("false", 60), ("true", 62.5))]
    assert markdown_rows(tmp_path, table(cells, show=["best"]))[1:] == [
        ["LM", "penalty = false", "62.00"],
        ["LM", "penalty = true", "64.50"],
        ["LM", "gap: penalty true - false", "+2.50"],
    ]


def test_mixed_machines_are_named(tmp_path):
    other = {"provenance": {"devices": ["H100"], "threads": 4, "versions": {"torch": "2.14.1"}}}
    cells = [cell(tmp_path, "ce", [50, 51]), cell(tmp_path, "gce", [50], run=other)]
    expected = "mix devices (H100, cpu); thread counts (1, 4); versions of torch (2.14.1, 2.9.1)."
    assert expected in render_table(table(cells), tmp_path).text
    assert "mix" not in render_table(table(cells[:1]), tmp_path).text
    cells = [cell(tmp_path, f"m{on}", [50], run={"provenance": {"compile": on}}) for on in (True, False)]
    assert "mix settings of compile (false, true)." in render_table(table(cells), tmp_path).text


def test_failed_compilations_are_counted(tmp_path):
    failed = {"provenance": {"compile": False, "compile_error": "InductorError"}}
    cells = [cell(tmp_path, "ce", [50]), cell(tmp_path, "gce", [50, 51], run=failed)]
    assert "Compilation failed in 2 of 3 runs (InductorError)" in render_table(table(cells), tmp_path).text
    assert "Compilation" not in render_table(table(cells[:1]), tmp_path).text


def test_commoner_warnings_do_not_crowd_out_an_unused_gpu(tmp_path):
    common = cell(tmp_path, "ce", [50, 51], run={"summary": {"warnings": list("abcdefg")}})
    rare = cell(tmp_path, "gce", [50], run={"summary": {"warnings": ["set `device: cpu`"]}})
    assert "Warning in 1 run (GCE, 0.4y): set `device: cpu`" in render_table(table([common, rare]), tmp_path).text


def test_like_warnings_are_counted_together(tmp_path):
    cells = [cell(tmp_path, f"m{i}", [50, 51], run={"summary": {"warnings": [f"kept {i}.5 %"]}}) for i in range(3)]
    text = render_table(table(cells), tmp_path).text
    assert text.count("Warning") == 1
    assert "Warning in 6 runs (first: M0, 0.4y): kept 0.5 %" in text


def test_runs_metrics_and_curves(tmp_path):
    layout = table([cell(tmp_path, "gce", [40, 80, PENDING, DIVERGED], varied="q", setting="0.5")])
    runs = records(tmp_path, layout, "runs.csv")
    assert [run["key"] for run in runs] == [ref.key for ref in layout.cells[0].runs]
    assert [pick(run, "status", "last") for run in runs] == [
        ["done", "40.0"],
        ["done", "80.0"],
        ["pending", ""],
        ["diverged", ""],
    ]
    metrics = json.loads(render_table(layout, tmp_path).files["mine.metrics.json"])
    assert metrics["cells"] == {"cifar100": {"test": {"0.4y": {"gce q = 0.5": {"best": 62, "last": 60, "seeds": 2}}}}}
    assert records(tmp_path, layout, "curves.csv") == [
        {"epoch": str(epoch), "cell": "demo: cifar100 test 0.4y gce q = 0.5", "accuracy": str(15.0 * (epoch + 1))}
        for epoch in range(4)
    ]


def test_bytes_depend_on_neither_place_nor_time(tmp_path):
    layout = table([cell(tmp_path / "a", "ce", [50, 51]), cell(tmp_path / "a", "gce", [52, 54])], baseline="ce")
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    for path in (tmp_path / "b").rglob("provenance.json"):
        rewrite(path, json.loads(path.read_text()) | {"finished": "2040", "seconds": 1, "commit": "f"})
    assert render_table(layout, tmp_path / "a") == render_table(layout, tmp_path / "b")


@pytest.mark.parametrize("name", ["summary.json", "history.json", "provenance.json"])
@pytest.mark.parametrize("damage", [lambda text: text[:20], lambda text: text.replace("1", "7")])
def test_a_damaged_run_is_named(tmp_path, name, damage):
    layout = table([cell(tmp_path, "ce", [50])])
    file = tmp_path / layout.cells[0].runs[0].path / name
    file.write_text(damage(file.read_text()))
    with pytest.raises(DamagedError, match=name):
        render_table(layout, tmp_path)


@pytest.mark.parametrize(
    ("summary", "message"), [({}, "neither done nor diverged"), ({"status": "done", "test": {}}, "no results for test")]
)
def test_a_summary_that_lacks_a_part_is_named(tmp_path, summary, message):
    layout = table([cell(tmp_path, "ce", [50])])
    rewrite(tmp_path / layout.cells[0].runs[0].path / "summary.json", {"format": 1, **summary})
    with pytest.raises(DamagedError, match=f"summary.json.*{message}"):
        render_table(layout, tmp_path)


def test_tables_import_nothing_heavy():
    code = "import sys, noisylab.results.tables.table_files\n"
    code += "print({'torch', 'matplotlib', 'pandas', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
