"""A table in the user's own words, without the banner."""

import shutil
import subprocess

import pytest
from matplotlib.text import Text
from results.synthetic import DIVERGED, PENDING, cell, markdown_rows, records, table

from noisylab.results.figures.plotting import Sheet, short
from noisylab.results.figures.targets import render_figure
from noisylab.results.layout import Wording
from noisylab.results.report.page import render_report
from noisylab.results.tables.table_files import render_table

HEADERS = {"0.4y": "Sym. 40 %", "cifar100": "C-100", "method": "Loss", "setting": "Variant"}
LABELS = {"ce": "Plain", "gce": "Ours", "q": "exponent", "gce.q=0.7": "usual"}
WORDED = Wording("What we found.", HEADERS, LABELS, banner=False)
AWKWARD = "] 5% & $a$ #1 {b} ~^_ | \\undefined \\\\ <i>Δ↑猫\n\\undefined\r\\undefined ^^M\\undefined\u2028"


def worded(root, wording=WORDED, **fields):
    cells = [cell(root, "ce", [50, PENDING], partial_data=True)]
    for q, lasts in (("0.3", [60, DIVERGED]), ("0.7", [70, 70])):
        cells.append(cell(root, "gce", lasts, varied="q", setting=q, privileged=True, partial_data=True))
    defaults = {"show": ["last"], "baseline": "ce", "modified": ["recipes.dual.lr"], "figure": True}
    return table(cells, wording=wording, **defaults | fields)


def test_own_words_stand_in_every_rendering_and_the_marks_stay(tmp_path):
    layout = worded(tmp_path)
    assert markdown_rows(tmp_path, layout)[:4] == [
        ["Loss", "Variant", "Sym. 40 %"],
        ["Plain", "", "50.00 (1 of 2 seeds; 1 pending)"],
        ["Ours†", "exponent = 0.3", "60.00 (1 of 2 seeds; 1 diverged)"],
        ["Ours†", "usual", "70.00 ± 0.00"],
    ]
    rendered = render_table(layout, tmp_path)
    comments, tex = rendered.files["mine.tex"].split(r"\begin{table}")
    assert "\n% Preset: demo (modified: recipes.dual.lr). Reduced scale" in comments
    assert r"\caption{What we found.}" in tex and r"Loss & Variant & Sym. 40 \% \\" in tex
    kept = ["What we found.", "C-100", "Difference to Plain", "Test accuracy", "Privileged", "A partial copy"]
    for text in (rendered.text, rendered.files["mine.md"], tex):
        assert all(part in text for part in [*kept, "runs are pending", "runs diverged"])
        assert not any(part in text for part in ("Preset", "modified", "demo", "0.4y", "GCE"))


def test_the_csv_keeps_the_names_and_gains_what_was_modified(tmp_path):
    for suffix in ("csv", "runs.csv"):
        plain, own = (records(tmp_path, worded(tmp_path, one, epoch_scale=2), suffix) for one in (Wording(), WORDED))
        assert own == [row | {"modified": "recipes.dual.lr, epoch_scale = 2"} for row in plain]
        assert "modified" not in plain[0]


def test_a_caption_alone_keeps_the_banner(tmp_path):
    tex = render_table(worded(tmp_path, Wording("Why?")), tmp_path).files["mine.tex"]
    assert r"\caption{Why? Preset: demo (modified" in tex


@pytest.mark.parametrize("banner", [False, True])
def test_figures_and_the_report_follow(tmp_path, monkeypatch, banner):
    figures = []
    monkeypatch.setattr(Sheet, "save", lambda sheet, kind, dpi=0: figures.append(sheet.figure) or b"")
    monkeypatch.setattr(
        "noisylab.results.report.page._embed_plot", lambda png: {"address": "", "width": 1, "height": 1}
    )
    layout = worded(tmp_path, Wording(WORDED.caption, HEADERS, LABELS, banner))
    files = render_report([layout], tmp_path, [])
    render_figure("figure3", [layout], tmp_path)
    assert {"report/mine-sweep.pdf", "report/mine-memorisation.pdf"} < files.keys() and len(figures) == 8
    for figure in figures[::2]:
        words = " ".join(text.get_text() for text in figure.findobj(Text))
        assert all(part in words for part in ("Sym. 40 %", "C-100‡", "Ours†", "usual", "Privileged", "diverged"))
        assert ("Preset" in words) == banner and "0.4y" not in words
    shown, _, details = files["report.html"].decode().partition("<details>")
    assert all(part in shown for part in ("What we found.", ">Sym. 40 %<", ">Ours†<", ">Loss<"))
    assert ("Preset: demo" in shown, "Preset: demo" in details) == (banner, not banner)


def test_a_long_heading_keeps_its_mark():
    assert short("a long name‡", 5) == "a lo…‡"


def awkward(root):
    texts = [dict.fromkeys(keys, AWKWARD) for keys in (HEADERS, LABELS)]
    return worded(root, Wording(AWKWARD, *texts, banner=False), modified=[AWKWARD])


def test_awkward_words_stay_text(tmp_path):
    layout = awkward(tmp_path)
    assert {len(row) for row in markdown_rows(tmp_path, layout)} == {3}
    lines = render_table(layout, tmp_path).files["mine.tex"].splitlines()
    assert [line[:9] for line in lines if r"\undefined" in line] == ["% Preset:"]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_awkward_words_compile(tmp_path):
    long = worded(tmp_path, Wording("A caption as long as a value may be. " * 81, {"method": ""}), name="long")
    body = "".join(render_table(one, tmp_path).files[f"{one.name}.tex"] for one in (awkward(tmp_path), long))
    preamble = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "paper.tex").write_text(f"{preamble}\n{body}\\end{{document}}\n")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "paper.tex"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace", check=False)
    assert result.returncode == 0, result.stdout
