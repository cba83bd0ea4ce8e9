"""The pages on extending, followed as they are written."""

import re
import sys

import numpy as np
import pytest
from ruamel.yaml import YAML
from workspaces import Lab, rewrite

from noisylab.pipeline.commands.init import SOURCE

PAGE = (SOURCE / "docs" / "extending.md").read_text()


def blocks(language, page=PAGE):
    return re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)


def test_the_simplest_method_is_ten_lines_and_keeps_the_contract():
    method, check = blocks("python", (SOURCE / "docs" / "contract.md").read_text())
    assert len(method.splitlines()) <= 10
    exec(method + check, {"__name__": "smoothing"})


@pytest.mark.slow
def test_the_tutorial(tmp_path):
    (plugin, check, dataset, metric), (params,), (commands,) = blocks("python"), blocks("yaml"), blocks("sh")
    assert len(plugin.splitlines()) < 100
    smaller = {"tables": {"compared": {"seeds": [0]}}, "targets": ["compared"]}
    lab = Lab(tmp_path / "lab", YAML(typ="safe").load(params), smaller)
    (lab.root / "mine.py").write_text(plugin)
    shown = re.search(r"`(noisylab methods .*?)`", PAGE)[1]
    assert "weight: 1.0  # Of the term" in lab.run("sh", "-ec", shown)
    lab.run(sys.executable, "-c", check)
    assert "epoch 2 of 2" in lab.run("sh", "-ec", commands)
    assert lab.newly_trained() == [f"{name}/seed0" for name in ("aligned", "ccr", "ce", "gce") for _ in range(2)]
    assert [row["method"] for row in lab.rows("compared")] == ["ce", "gce", "ccr", "aligned"]
    assert all("Aligned views" in (lab.root / "results" / name).read_text() for name in ("compared.tex", "report.html"))

    rewrite(lab.root / "mine.py", r"self\.settings\.weight", "self.settings.weight / 2")
    (lab.root / "mine.py").write_text((lab.root / "mine.py").read_text() + dataset + metric)
    images, labels = np.zeros((20, 8, 8), np.uint8), np.arange(20) % 2
    np.savez(lab.root / "digits.npz", x=images, y=labels, test_x=images, test_y=labels)
    own = {"datasets": ["digits"], "noises": ["clean"], "methods": ["ce"], "show": ["last", "nll"]}
    lab.edit(YAML(typ="safe").load(re.search(r"`(datasets: .*?)`", PAGE)[1]), {"tables": {"own": own}})
    lab.snakemake("results/compared.csv", "results/own.csv")
    assert lab.newly_trained() == ["aligned/seed0", "aligned/seed0", "ce/seed0"]
    assert float(lab.rows("own")[0]["nll"]) >= round(np.log(2), 4)  # No model does better on equal images.
