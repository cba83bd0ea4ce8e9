import csv
from collections import Counter
from importlib.resources import files

import pytest
from results.synthetic import cell, markdown_rows, paper_table, records

from noisylab.noise.names import parse_noise
from noisylab.results.tables.table_files import render_table


def test_every_table_of_both_papers_is_whole():
    entries = list(csv.DictReader(files("noisylab.results").joinpath("published.csv").read_text().splitlines()))
    cells = {tuple(entry.values())[:7] for entry in entries}
    assert len(cells) == len(entries)
    assert Counter(name for name, *_ in cells) == {
        **{
            "table1": 2 * 38,
            "table2": 2 * 5,
            "table3": 4 * 10,
            "table4": 2 * 8,
            "cycle_table4": 18,
            "cycle_table5": 12,
        },
        **{f"cycle_table{number}": 12 * 6 for number in (1, 2, 3)},
    }
    assert all(parse_noise(entry["noise"]).name == entry["noise"] for entry in entries)


@pytest.mark.parametrize(
    ("name", "dataset", "noise", "method", "fields", "best", "last"),
    [
        ("table1", "cifar100", "0.4y+0.3x", "confidence_lm", {}, "66.61", "66.05"),
        ("table1", "tiny_imagenet", "0.4x", "confidence_m", {}, "60.51", "59.34"),
        ("table2", "webvision50", "clean", "m_dyr", {"test_sets": ["ilsvrc12"]}, "68.52", "68.33"),
        (
            "table3",
            "cifar100",
            "0.6y",
            "confidence_lm",
            {"varied": "image_fraction", "setting": "0.02"},
            "58.2",
            "57.01",
        ),
        (
            "table3",
            "cifar100",
            "0.6y",
            "confidence_lm",
            {"varied": "label_threshold", "setting": "0.02"},
            "59.65",
            "55.53",
        ),
        ("table4", "tiny_imagenet", "0.6y", "confidence_lm", {"varied": "penalty", "setting": "true"}, "44.65", ""),
        ("cycle_table1", "cifar10", "0.6y", "gce", {}, "79.4", ""),
        ("cycle_table2", "cifar100", "randmat-0.4", "dual_t", {}, "56.9", ""),
        ("cycle_table3", "cifar10", "pair-0.45", "ccr", {}, "91.08", ""),
        ("cycle_table4", "clothing1m", "clean", "elr", {}, "72.87", ""),
        ("cycle_table5", "food101n", "clean", "dividemix_ccr", {}, "86.11", ""),
    ],
)
def test_figures_land_in_their_cells(tmp_path, name, dataset, noise, method, fields, best, last):
    record = records(tmp_path, paper_table([cell(tmp_path, method, [50], noise, dataset, **fields)], name))[0]
    assert (record["published_best"], record["published_last"]) == (best, last)


def test_they_stand_below_ours_with_their_caveat(tmp_path):
    layout = paper_table([cell(tmp_path, "ce", [50], "clean")], "table1")
    assert markdown_rows(tmp_path, layout)[1:] == [["CE", "52.00/50.00"], ["*published*", "77.23/76.44"]]
    assert "schedule and corruption severity are unpublished" in render_table(layout, tmp_path).files["table1.tex"]


@pytest.mark.parametrize(
    ("name", "dataset", "noise", "method", "shown"),
    [
        ("cycle_table3", "cifar100", "pair-0.45", "ccr", "69.18 ± 1.30"),
        ("cycle_table1", "cifar10", "0.2y", "gce", "89.31 ± 0.07 §"),
        ("cycle_table1", "cifar10", "0.6y", "t_back", "73.12 ± 0.79 §"),
        ("cycle_table4", "clothing1m", "clean", "ccr", "70.73 §"),
        ("table1", "cifar100", "clean", "ce", "77.23"),
    ],
)
def test_the_best_epoch_is_marked_where_it_is_assumed(tmp_path, name, dataset, noise, method, shown):
    layout = paper_table([cell(tmp_path, method, [50], noise, dataset)], name, show=["best"])
    assert markdown_rows(tmp_path, layout)[2] == ["*published*", shown]
    assert records(tmp_path, layout)[0]["published_best_assumed"] == ("true" if "§" in shown else "false")
    assert (r"\S{} That this result" in render_table(layout, tmp_path).files[f"{name}.tex"]) == ("cycle" in name)


@pytest.mark.parametrize("preset", ["paper", "small"])
def test_t_back_is_marked_as_not_reproduced_at_100_classes(tmp_path, preset):
    cells = [cell(tmp_path, one, [50], "0.2y", name) for one in ("t_for", "t_back") for name in ("cifar10", "cifar100")]
    layout = paper_table(cells, "cycle_table1", show=["last"], preset=preset)
    assert markdown_rows(tmp_path, layout)[1:] == [
        ["T_FOR", "50.00", "50.00"],
        ["T_BACK", "50.00", "50.00 (not reproduced)"],
    ]
    assert [record["not_reproduced"] for record in records(tmp_path, layout)] == ["false"] * 3 + ["true"]
    assert "T-Back on CIFAR-100 is not reproduced" in render_table(layout, tmp_path).files["cycle_table1.tex"]
    others = render_table(paper_table(cells[:3], "cycle_table1", preset=preset), tmp_path)
    assert "reproduced" not in "".join(others.files.values())


def test_table4_gives_the_papers_gap(tmp_path):
    cells = [cell(tmp_path, "confidence_lm", [50], varied="penalty", setting=on) for on in ("true", "false")]
    assert markdown_rows(tmp_path, paper_table(cells, "table4", show=["best"]))[-1] == ["*published*", "", "+2.85"]


def test_quoted_rows_are_marked(tmp_path):
    cells = [cell(tmp_path, method, [50], "clean", "clothing1m") for method in ("ce", "ccr")]
    layout = paper_table(cells, "cycle_table4", show=["best"], baseline="ce")
    quoted = [
        (r["method"], r["published_best"], r["best"]) for r in records(tmp_path, layout) if r["status"] == "quoted"
    ]
    assert quoted == [("ptd_r_v", "71.67", ""), ("cal", "74.17", ""), ("meidtm", "73.05", "")]
    assert ["CAL (quoted)", "74.17 §"] in markdown_rows(tmp_path, layout)


@pytest.mark.parametrize(
    ("fields", "partial"),
    [
        ({"preset": "demo"}, False),
        ({"preset": "small"}, False),
        ({"from_paper": False}, False),
        ({"modified": ["methods.ce"]}, False),
        ({"epoch_scale": 0.5}, False),
        ({}, True),
    ],
)
def test_any_departure_hides_them(tmp_path, fields, partial):
    cells = [cell(tmp_path, "ce", [50], "clean", "clothing1m", partial_data=partial)]
    everything = "".join(render_table(paper_table(cells, "cycle_table4", **fields), tmp_path).files.values())
    assert not any(part in everything for part in ("68.94", "74.17", "quoted", "Cheng"))


def test_a_quoted_figure_stands_beside_the_method_once_that_is_trained(tmp_path):
    cells = [cell(tmp_path, "cleannet", [50], "clean", "food101n", varied="weighting", setting="hard")]
    cells += [cell(tmp_path, "prism", [50], "clean", "food101n")]
    rows = records(tmp_path, paper_table(cells, "cycle_table5", show=["best"]))
    assert [(row["method"], row["status"], row["published_best"]) for row in rows] == [
        ("cleannet", "done", "83.47"),
        ("prism", "done", "84.7"),
        ("cleannet_soft", "quoted", "83.95"),
        ("deepself", "quoted", "85.11"),
    ]


def test_a_cell_under_another_recipe_than_the_papers_has_no_published_result(tmp_path):
    cells = [
        cell(tmp_path, name, [50], "clean", "clothing1m", as_published=name == "ce") for name in ("ce", "dividemix")
    ]
    found = {one["method"]: one["published_best"] for one in records(tmp_path, paper_table(cells, "cycle_table4"))}
    assert (found["ce"], found["dividemix"]) == ("68.94", "")
