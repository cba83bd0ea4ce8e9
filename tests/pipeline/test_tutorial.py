"""The page on adding a method, followed as it is written."""

import re
import sys

import pytest
from ruamel.yaml import YAML
from workspaces import Lab, rewrite

from noisylab.workflow.files import SOURCE

PAGE = (SOURCE / "docs" / "extending.md").read_text()


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


@pytest.mark.slow
def test_the_tutorial(tmp_path):
    (method, check), (params,), (debug, build) = blocks("python"), blocks("yaml"), blocks("sh")
    assert len(method.splitlines()) < 30
    lab = Lab(
        tmp_path / "lab",
        YAML(typ="safe").load(params),
        {"tables": {"compared": {"seeds": [0]}}, "targets": ["compared"]},
    )
    (lab.root / "smoothing.py").write_text(method)
    shown = re.search(r"`(noisylab methods .*?)`", PAGE)[1]
    assert "amount: 0.2  # The share of each label" in lab.run("sh", "-ec", shown)
    lab.run(sys.executable, "-c", check)
    assert "epoch 2 of 2" in lab.run("sh", "-ec", debug)
    lab.run("sh", "-ec", build)
    assert lab.newly_trained() == ["ccr/seed0", "ce/seed0", "gce/seed0", "smoothing/seed0"]
    assert all(
        "Label smoothing" in (lab.root / "results" / name).read_text() for name in ("compared.tex", "report.html")
    )
    rewrite(lab.root / "smoothing.py", r"self\.settings\.amount", "self.settings.amount / 2")
    lab.snakemake("all")
    assert lab.newly_trained() == ["smoothing/seed0"]
