import re

import numpy as np
import pytest
from browsing import PHONE, download, each, launched, watched
from results.synthetic import DIVERGED, PENDING, cell, table

from noisylab.errors import NoisylabError
from noisylab.results.report.diagnostics import draw_diagnostics
from noisylab.results.report.examples import Example, choose_examples
from noisylab.results.report.page import render_report
from noisylab.results.rows import collect_rows
from noisylab.results.tables.table_files import render_table

MARKUP = '<script>console.error("ran")</script><img src="x.png">'
RUN = {"classes": 4, "estimates": True}


def example(given="dog", corruption="fog", shape=(28, 28, 1)):
    return Example("cifar100", "0.4y+0.3x", np.full(shape, 128, np.uint8), "cat", given, corruption)


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    root = tmp_path_factory.mktemp("workspace")
    cells = [
        cell(root, "ce", [50, DIVERGED], run={"classes": 4}),
        cell(root, "ccr", [60, PENDING], method_label=MARKUP, settings={"cycle_weight": 0.3, "note": MARKUP}, run=RUN),
    ]
    tables = [table(cells, title=MARKUP, notes=[MARKUP]), table([cell(root, "sl", [PENDING])], "later")]
    return tables, root, [example(), example(MARKUP, None, (300, 200, 3))]


@pytest.fixture(scope="module")
def report(inputs):
    return render_report(*inputs)


def test_the_page_has_tables_settings_provenance_and_cost(report):
    page = report["report.html"].decode()
    expected = ["Preset: demo", "62.00/60.00", "1 pending", "cycle_weight = 0.3", "network = small_cnn", "torch 2.9.1"]
    expected += ["abc1234", "3 finished runs, which took 4.5 min", "left out: later", "given: dog"]
    expected += ["No winner yet", "40 % of the training labels are moved", "each epoch, at one seed"]
    assert [part for part in expected if part not in page] == []


def test_every_figure_is_in_the_page_and_a_pdf(report):
    page = report["report.html"].decode()
    names = ["mine-accuracy", "mine-memorisation", "mine-confidence", "mine-matrices", "examples"]
    assert re.findall(r'download="([^"]*)\.pdf"', page) == names
    assert set(report) == {"report.html", *(f"report/{name}.pdf" for name in names)}
    assert all(report[f"report/{name}.pdf"].startswith(b"%PDF") for name in names)
    assert re.findall(r'src="(.{5})', page) == ["data:"] * 6


def test_users_text_stays_text(report):
    assert b"<script" not in report["report.html"]
    assert b"&lt;script&gt;" in report["report.html"]


def test_the_figures_show_the_runs_data_once(inputs):
    (layout, _), root, _ = inputs
    rows, drawn = collect_rows(layout, root), set()
    panels = {figure.name: figure.sheet.figure.axes for figure in draw_diagnostics(layout, rows, drawn)}
    assert [line.get_ydata()[-1] for line in panels["accuracy"][0].lines] == [50, 60]
    assert [line.get_ydata()[-1] for line in panels["memorisation"][0].lines] == pytest.approx([37.5, 30])
    clean, flipped = (patch.get_data().values for patch in panels["confidence"][0].patches)
    assert (clean.sum(), flipped.sum()) == pytest.approx((100, 100))
    assert flipped.argmax() < 5 < clean.argmax()
    true, estimated = (axes.images[0].get_array() for axes in panels["matrices"] if axes.images)
    assert (true[0, 1], true[1, 0], estimated[0, 1]) == pytest.approx((0.4, 0, 0.37))
    assert [figure.name for figure in draw_diagnostics(layout, rows, drawn)] == ["accuracy", "memorisation"]


def test_a_matrix_has_values_and_names_and_a_large_one_an_excerpt(tmp_path):
    def panels(classes):
        layout = table([cell(tmp_path, "ccr", [60], run={"classes": classes, "estimates": True})])
        names = {"cifar100": [f"c{number}" for number in range(classes)]}
        *_, figure = draw_diagnostics(layout, collect_rows(layout, tmp_path), set(), names)
        return [axes for axes in figure.sheet.figure.axes if axes.images]

    true, estimated = panels(4)
    assert [text.get_text() for text in true.texts[:2] + estimated.texts[:4]] == ["60", "40", "53", "37", "5", "5"]
    assert [label.get_text() for label in true.get_yticklabels()] == ["c0", "c1", "c2", "c3"]
    assert [len(axes.images[0].get_array()) for axes in panels(100)] == [100, 100, 10, 10]


def test_a_report_before_any_run_has_ended_well(tmp_path):
    files = render_report([table([cell(tmp_path, "ce", [PENDING])])], tmp_path, [])
    assert b"No run has finished yet" in files["report.html"]
    files = render_report([table([cell(tmp_path, "ce", [DIVERGED], run=RUN)])], tmp_path, [])
    assert list(files) == ["report.html"]
    assert b">diverged</a></td>" in files["report.html"]


def test_a_rare_kind_of_example_is_not_crowded_out():
    (chosen,) = choose_examples([example("dog", None)] * 50 + [example("cat", "fog")]).values()
    assert [item.corruption for item in chosen] == [None, "fog", *[None] * 6]


def test_an_example_must_be_an_image(tmp_path):
    with pytest.raises(NoisylabError, match="not a uint8 image"):
        render_report([], tmp_path, [example(shape=(3, 28, 28))])


@pytest.mark.slow
def test_the_same_runs_give_the_same_bytes(inputs, report):
    assert render_report(*inputs) == report


@pytest.mark.slow
def test_fifteen_hundred_runs_make_a_page_that_can_be_mailed(tmp_path):
    rng, run = np.random.default_rng(0), {"classes": 10, "estimates": True, "epochs": 60}
    tables = [
        table(
            [
                cell(tmp_path, f"m{method}", rng.normal(40 + 3 * method, 2, 5).tolist(), f"{kind}-0.{rate}", run=run)
                for rate in range(1, 7)
                for method in range(10)
            ],
            kind,
        )
        for kind in ("sym", "pair", "randmat", "classmap", "instance")
    ]
    page = render_report(tables, tmp_path, [])["report.html"]
    assert b"1500 finished runs" in page
    assert len(page) < 5_000_000


@pytest.mark.slow
def test_the_page_alone_gives_a_cells_seeds_and_every_file(inputs, report, tmp_path):
    path = tmp_path / "report.html"
    path.write_bytes(report["report.html"])
    table_files = render_table(inputs[0][0], inputs[1]).files
    with launched("chromium") as browser, watched(browser, **PHONE) as context:
        page = context.new_page()
        page.goto(path.as_uri())
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 6
        table, name = page.locator(".scroll").first, page.locator("tbody th").first
        assert table.evaluate("node => { node.scrollLeft = 20; return node.scrollLeft; }") == 20
        assert name.bounding_box()["x"] == table.bounding_box()["x"]
        page.click("td >> text=62.00/60.00")
        assert page.get_by_text("cycle_weight = 0.3").is_visible()
        assert each(page, ":target tbody tr", "[...node.cells].slice(0, 3).map(one => one.textContent)") == [
            ["0", "62.00", "60.00"],
            ["1", "pending", "pending"],
        ]
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        for name in ("mine.csv", "mine.tex"):
            assert download(page, f'[download="{name}"]', tmp_path / name).read_text() == table_files[name]
        pdf = download(page, '[download="mine-matrices.pdf"]', tmp_path / "matrices.pdf")
        assert pdf.read_bytes() == report["report/mine-matrices.pdf"]
