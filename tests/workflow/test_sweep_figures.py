"""A sweep's figure is one of its table's files."""

import pytest
from workspaces import Lab

pytestmark = pytest.mark.slow
GRID = {"tables": {"t": {"noises": ["0.4y"], "grid": {"gce.q": [0.3, 0.7], "lr": [0.01]}}}}
RULE = """
rule mine:
    input: "results/{}"
    output: "results/{}"
    shell: "cp {{input}} {{output}}"
"""


def test_the_figure_follows_its_table(tmp_path):
    lab = Lab(tmp_path / "lab", GRID).use_dvc()
    png, pdf, snakefile = lab.root / "results/t.png", lab.root / "results/t.pdf", lab.root / "Snakefile"
    lab.snakemake("results/t.png")
    assert len(lab.newly_trained()) == len(lab.rows()) == 3 and pdf.read_bytes().startswith(b"%PDF")
    assert "Nothing to be done" in lab.snakemake("results/t.pdf", "results/t.csv")

    drawn = png.read_bytes()
    png.write_bytes(b"edited")
    assert "(stale)" in lab.run("noisylab", "status")
    assert lab.build() == [] and png.read_bytes() == drawn

    lab.edit({"tables": {"t": {"banner": False, "noise_headers": "words", "labels": {"gce.q=0.3": "Ours"}}}})
    assert lab.build("dvc") == [] and png.read_bytes() != drawn
    assert "Sym. 40 %" in (lab.root / "results/t.md").read_text()

    usual = snakefile.read_text()
    snakefile.write_text(usual + RULE.format("t.csv", "t.png"))
    assert "your rule mine writes results/t.png" in lab.snakemake(ok=False)
    lab.edit({"tables": {"t": {"figure": False}}})
    snakefile.write_text(usual + RULE.format("t.png", "copy.png"))
    assert "results/t.png is not a target" in lab.snakemake("results/copy.png", ok=False)
    snakefile.write_text(usual + RULE.format("t.csv", "t.png"))
    lab.snakemake("results/t.png")
    assert png.read_bytes() == lab.table() and not pdf.exists()
