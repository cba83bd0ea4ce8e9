"""The tutorial on a new method and the pages on extending, followed as they are written, on less data."""

import re
import shlex

import numpy as np
import pytest
from ruamel.yaml import YAML
from workspaces import Lab, rewrite

from noisylab.pipeline.commands.init import SOURCE

TUTORIAL, EXTENDING, CONTRACT = (
    (SOURCE / "docs" / name).read_text(encoding="utf-8")
    for name in ("tutorials/method.md", "extending.md", "contract.md")
)


def blocks(language, page):
    return re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)


def parsed(text):
    return YAML(typ="safe").load(text)


def test_the_simplest_method_is_ten_lines_and_keeps_the_contract():
    method, check = blocks("python", CONTRACT)
    assert len(method.splitlines()) <= 10
    exec(method + check, {"__name__": "smoothing"})


@pytest.mark.slow
def test_the_tutorial(tmp_path):
    (plugin, check_script), (params, for_the_paper) = blocks("python", TUTORIAL), blocks("yaml", TUTORIAL)
    commands = [shlex.split(line) for block in blocks("sh", TUTORIAL) for line in block.splitlines()]
    init, (_, folder), check, methods, status, run, build, table, build_tex, status_again = commands
    smaller = {"recipes": {"quick": {"epochs": 2}}, "tables": {"compared": {"seeds": [0]}}}
    lab = Lab(tmp_path, parsed(params), smaller, fresh=False)

    lab.run(*init)
    lab.root /= folder
    (lab.root / "mine.py").write_text(plugin)
    (lab.root / "check.py").write_text(check_script)
    lab.run(*check)
    lab.edit()
    assert f"```text\n{lab.run(*methods).strip()}\n```" in TUTORIAL
    assert lab.run(*status).count("never run") == 6
    assert "epoch 2 of 2" in lab.run(*run)
    assert lab.run(*status).count("never run") == 5  # The other learning rate is a new run, and no changed one.
    lab.run(*build)
    assert lab.newly_trained() == [f"{name}/seed0" for name in ("aligned", "ce", "gce") for _ in range(2)]
    assert [row["method"] for row in lab.rows("compared")] == ["ce", "gce", "aligned"]
    assert (lab.root / "results/compared.png").read_bytes().startswith(b"\x89PNG")
    assert "Aligned views" in (lab.root / "results/report.html").read_text()
    assert "Aligned views" in lab.run(*table)

    lab.edit(parsed(params + for_the_paper), smaller)
    lab.run(*build_tex)
    assert lab.newly_trained() == []
    (shown,), written = blocks("latex", TUTORIAL), (lab.root / "results/compared.tex").read_text()
    assert first_cells(written) == first_cells(shown)

    rewrite(lab.root / "mine.py", r"weight: Weight = 1\.0", "weight: Weight = 0.5")
    reasons = re.findall(r"0\.4y (\w+) lr=\S+ seed 0: (.*)", lab.run(*status_again))
    assert [method for method, _ in reasons] == ["aligned", "aligned"]
    assert all("weight changed from 1.0 to 0.5" in reason and reason in TUTORIAL for _, reason in reasons)


def first_cells(latex):
    """Each line of a tabular without its results, which depend on the amount of data."""
    return [line.partition("&")[0] for line in latex.splitlines() if not line.startswith("%")]


@pytest.mark.slow
def test_the_network_noise_dataset_and_metric_of_the_page_on_extending(tmp_path):
    (plugins,), dataset = blocks("yaml", EXTENDING), re.search(r"`(datasets: .*?)`", EXTENDING)[1]
    table = {"datasets": ["digits"], "noises": ["to_first-0.3"], "methods": ["ce"], "show": ["last", "nll"]}
    own = {"recipes": {"cycle": {"network": "tiny"}}, "tables": {"t": table}}
    lab = Lab(tmp_path, parsed(plugins), parsed(dataset), own)
    (lab.root / "mine.py").write_text("\n\n".join(blocks("python", EXTENDING)))
    images, labels = np.zeros((20, 8, 8), np.uint8), np.arange(20) % 2
    np.savez(lab.root / "digits.npz", x=images, y=labels, test_x=images, test_y=labels)
    lab.snakemake()
    assert lab.newly_trained() == ["ce/seed0"]
    assert float(lab.rows()[0]["nll"]) >= round(np.log(2), 4)  # No model does better on equal images.
