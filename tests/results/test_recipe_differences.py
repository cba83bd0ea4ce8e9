"""Every output says how the rows' recipes differ, and LaTeX can be one tabular."""

import re
import shutil
import subprocess

import pytest
from results.synthetic import DIVERGED, PENDING, cell, markdown_rows, records, table

from noisylab.results.figures.noise_figure import draw_noise_rates
from noisylab.results.figures.plotting import house_style
from noisylab.results.figures.ranking_figure import draw_ranking
from noisylab.results.figures.sweep_figure import draw_sweep
from noisylab.results.layout import Wording
from noisylab.results.report.diagnostics import draw_diagnostics
from noisylab.results.report.page import render_report
from noisylab.results.rows import collect_rows
from noisylab.results.tables.table_files import render_table

USUAL = {"network": "resnet34", "epochs": 4, "lr": 0.1, "milestones": [0.5]}


def row(root, method, last, noise="0.4y", trained=None, members=1, fields=(), **changes):
    run = {"epochs": trained or changes.get("epochs", 4)}
    return cell(root, method, [last], noise, run=run, recipe_values=USUAL | changes, members=members, **dict(fields))


def differing(root, **fields):
    cells = []
    for noise in ("0.4y", "0.8y"):
        cells += [row(root, "ce", 50, noise), row(root, "gce", 55, noise), row(root, "dual_t", 52, noise, trained=8)]
        cells.append(row(root, "promix", 70, noise, members=2, epochs=6, lr=0.02 if noise == "0.8y" else 0.1))
    return table(cells, **fields)


def words(sheet):
    return " ".join(text.get_text() for text in sheet.figure.texts)


def test_the_tables_files_say_how_each_row_differs(tmp_path):
    rendered = render_table(layout := differing(tmp_path), tmp_path)
    report = render_report([table(layout.cells[:4])], tmp_path, [])["report.html"].decode()
    assert "Recipe of PROMIX: epochs = 6." in report and "The two were not trained alike" in report
    for text in (rendered.text, rendered.files["mine.md"], rendered.files["mine.tex"]):
        assert "recipes differ. Unless stated: epochs = 4; at 0.8y: lr = 0.1." in text
        assert "Recipe of PROMIX: epochs = 6; at 0.8y: lr = 0.02." in text
        assert "T: 8 epochs over all its stages instead of 4." in text
        assert "Recipe of GCE" not in text
    for suffix in ("csv", "runs.csv"):
        found = {(one["method"], one["noise"]): one["recipe_differences"] for one in records(tmp_path, layout, suffix)}
        assert found["ce", "0.4y"] == "epochs = 4, members = 1"
        assert found["promix", "0.8y"] == "epochs = 6, lr = 0.02, members = 2"
        assert found["dual_t", "0.4y"] == "epochs = 4, members = 1, 8 epochs over all its stages instead of 4"
    assert "epochs = 6, lr = 0.02, members = 2" in rendered.files["mine.metrics.json"]


def test_every_figure_says_it_too_with_the_count_of_networks(tmp_path):
    layout = differing(tmp_path, rank=True)
    rows = collect_rows(layout, tmp_path)
    with house_style():
        sheets = [draw_ranking(layout, rows), draw_noise_rates(layout, rows)]
        sheets += [diagnostic.sheet for diagnostic in draw_diagnostics(layout, rows, set())]
    assert len(sheets) == 4
    for sheet in sheets:
        assert "Recipe of PROMIX: epochs = 6, members = 2; at 0.8y: lr = 0.02." in words(sheet)


def test_nothing_is_said_where_only_columns_differ(tmp_path):
    cells = [
        row(tmp_path, name, 50, noise, lr=lr) for name in ("ce", "gce") for noise, lr in (("0.2y", 1), ("0.4y", 2))
    ]
    files = render_table(table(cells), tmp_path).files
    assert not [name for name, text in files.items() if re.search("Recipe|recipes|recipe_differences", text)]


def test_a_varied_setting_is_said_only_for_the_rows_whose_labels_lack_it(tmp_path):
    swept = [row(tmp_path, "gce", 50, lr=lr, fields={"varied": "lr", "setting": str(lr)}) for lr in (0.01, 0.02)]
    assert "recipes differ" not in render_table(table(swept), tmp_path).text
    layout = table([*swept, row(tmp_path, "ce", 40)])
    with house_style():
        figure = words(draw_sweep(layout, collect_rows(layout, tmp_path)))
    for text in (render_table(layout, tmp_path).text, figure):
        assert "Unless stated: lr = 0.1." in text and "Recipe of" not in text


def bare(root):
    cells = differing(root).cells
    cells += [row(root, "ce", 40, f"0.{rate}x", fields={"dataset": "other_100%"}) for rate in range(1, 10)]
    return render_table(table(cells, baseline="ce", wording=Wording(latex="tabular", bold="best")), root).files[
        "mine.tex"
    ]


def test_a_bare_tabular_is_one_with_no_notes_and_still_shows_the_recipes(tmp_path):
    lines = [line for line in bare(tmp_path).splitlines() if not line.startswith("%")]
    assert lines[0].startswith(r"\begin{tabular}") and lines[-1] == r"\end{tabular}"
    assert re.findall(r"\\begin\{(\w+)", "".join(lines)) == ["tabular"]
    by_label = {line.partition(" & ")[0]: line for line in lines}
    assert "epochs = 6; at 0.8y: lr = 0.02" in by_label["PROMIX"] and r"\textbf{70.00}" in by_label["PROMIX"]
    assert "epochs = 4" in by_label[r"\quad\textit{unless stated}"]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_a_bare_tabular_compiles_with_booktabs_alone(tmp_path):
    text = r"\documentclass{article}\usepackage{booktabs}\begin{document}" + f"\n{bare(tmp_path)}" + r"\end{document}"
    (tmp_path / "paper.tex").write_text(text)
    done = subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], cwd=tmp_path, capture_output=True, input=b"")
    assert done.returncode == 0, done.stdout.decode()


def test_the_best_mean_is_bold_on_request_with_its_equals_and_in_its_direction(tmp_path):
    def entries(lasts, show=("last",)):
        cells = [cell(tmp_path, f"m{n}", own, run={"provenance": {"seconds": 5 + n}}) for n, own in enumerate(lasts)]
        return [one[1] for one in markdown_rows(tmp_path, table(cells, show=[*show], wording=Wording(bold="best")))[1:]]

    assert entries([[60], [70.001], [70.004]]) == ["60.00", "**70.00**", "**70.00**"]
    assert entries([[60], [70]], ["last", "seconds"]) == ["60.00/**5.0**", "**70.00**/6.0"]
    assert ["**" in text for text in entries([[60, 61], [90, DIVERGED]])] == [True, False]
    assert not any("**" in text for text in entries([[60], [70], [PENDING]]))
