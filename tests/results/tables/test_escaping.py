import html
import shutil
import subprocess

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from results.synthetic import DIVERGED, PENDING, cell, paper_table, records, table

from noisylab.results.tables.escaping import latex, markdown_block
from noisylab.results.tables.table_files import render_table
from noisylab.utils.text import one_line

AWKWARD = '[x] *a* _b_ `c` <i>d</i> 5% & $e$ #1 {f} ~g^ | \\input{h} "i" -- CORES² λ é ñ ø 猫 \x1b[31m\nend'
MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def awkward_table(root):
    fields = {"dataset_label": AWKWARD, "form": AWKWARD, "varied": AWKWARD, "setting": AWKWARD, "partial_data": True}
    run = {"summary": {"warnings": [AWKWARD]}}
    cells = [
        cell(root, "a", [50, 52, 51], method_label=AWKWARD, run=run, **fields),
        cell(root, "b", [70, 71, 72], method_label="*b", privileged=True, **fields),
        cell(root, "c", [40, DIVERGED, PENDING], "clean", method_label="[c", members=2),
    ]
    return table(cells, title=AWKWARD, notes=[AWKWARD], modified=[AWKWARD], baseline="a")


@pytest.mark.parametrize("text", ["=1+1", "+SUM(A1)", "-2+3", "@cmd", "\t=1", " =1"])
def test_a_formula_stays_text_in_a_spreadsheet(tmp_path, text):
    layout = table([cell(tmp_path, text, [50], form=text, varied="q", setting=text)])
    for suffix in ("csv", "runs.csv"):
        (record,) = records(tmp_path, layout, suffix)
        assert record["method"] == record["form"] == record["setting"] == f"'{text}"


@pytest.mark.parametrize(("text", "kept"), [("-0.5", "-0.5"), ('a,"b"\nc', 'a,"b"\nc'), ("a\r=1", "a\r=1")])
def test_other_text_keeps_to_its_field(tmp_path, text, kept):
    (record,) = records(tmp_path, table([cell(tmp_path, "ce", [50], varied="q", setting=text)]))
    assert record["setting"] == kept


@pytest.mark.parametrize("text", ["x;=1+1", "x\t=1+1"])
def test_another_list_separator_is_quoted(tmp_path, text):
    layout = table([cell(tmp_path, "ce", [50], varied="q", setting=text)])
    files = render_table(layout, tmp_path).files
    for suffix in ("csv", "runs.csv"):
        assert f',"{text}",' in files[f"{layout.name}.{suffix}"]
        (record,) = records(tmp_path, layout, suffix)
        assert (record["setting"], float(record["last"])) == (text, 50)


@given(st.text("ab1 _*`[]()<>|&;~#\\!-+=.$\né", min_size=1))
@example(AWKWARD)
@example("1. a")
@example("- a")
@example("__a__ a_b_c &amp;")
def test_markdown_reads_back_as_the_text(text):
    expected = html.escape(one_line(text).strip()).replace("&#x27;", "'")
    assert MARKDOWN.render(markdown_block(text)) == (f"<p>{expected}</p>\n" if expected else "")


def test_text_breaks_neither_a_markdown_table_nor_a_terminal(tmp_path):
    rendered = render_table(awkward_table(tmp_path), tmp_path)
    page = MARKDOWN.render(rendered.files["mine.md"])
    assert "<i>" not in page
    assert f"<td>{html.escape(one_line(AWKWARD))} ({html.escape(one_line(AWKWARD))})</td>" in page
    assert "\x1b" not in rendered.text


@given(st.text())
def test_latex_is_one_line_of_ascii(text):
    assert latex(text).isascii()
    assert latex(text).isprintable()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles_and_fits_the_page(tmp_path):
    noises, methods = (
        ("pair-0.2", "pair-0.4", "pair-0.45"),
        ["ce", "gce", "peer_loss", "co_teaching", "volminnet", "dual_t", "t_for", "ccr"],
    )
    cells = [
        cell(tmp_path, method, [50 + 5 * index, 51 + 5.1 * index], noise, dataset)
        for dataset in ("cifar10", "cifar100")
        for noise in noises
        for index, method in enumerate(methods)
    ]
    wide = paper_table(cells, "cycle_table3", show=["selected", "best", "last"], baseline="ce")
    body = "".join(render_table(one, tmp_path).files[f"{one.name}.tex"] for one in (awkward_table(tmp_path), wide))
    preamble = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}\listoftables"
    (tmp_path / "paper.tex").write_text(f"{preamble}\n{body}\\end{{document}}\n")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "paper.tex"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace", check=False)
    assert result.returncode == 0, result.stdout
    assert "Float too large" not in result.stdout
    assert "Overfull" not in result.stdout
