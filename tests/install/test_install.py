"""Outside the checkout: installed from a wheel and from a Git URL. Building either needs a package index."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from workspaces import Lab

from noisylab.pipeline.commands.init import COPIED, SOURCE

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_init_gives_a_workspace_in_which_both_tools_work(origin, tmp_path):
    repository, site = tmp_path / "repository", tmp_path / "site packages"
    for folder in ("src", "workflow", "profiles"):
        shutil.copytree(SOURCE / folder, repository / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in (*COPIED, "pyproject.toml", "README.md", "LICENSE"):
        shutil.copyfile(SOURCE / file, repository / file)
    maker, pip = Lab(repository, fresh=False), (sys.executable, "-m", "pip")
    if origin == "wheel":
        maker.run(*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, ".")
        requirement = next(tmp_path.glob("noisylab-*.whl"))
    else:
        maker.run("git", "init", "--quiet")
        maker.commit()
        requirement = f"git+{repository.as_uri()}"
    maker.run(*pip, "install", "--no-deps", "--target", site, requirement)
    shutil.rmtree(repository)

    lab = Lab(tmp_path / "mes expériences" / "bruit d'été", {"tables": {"t": {"methods": ["ce"]}}}, fresh=False)
    lab.env |= {"PYTHONPATH": str(site), "PATH": f"{site / 'bin'}{os.pathsep}{lab.env['PATH']}"}
    subprocess.run(["noisylab", "init", lab.root], env=lab.env, check=True)
    assert lab.run(sys.executable, "-c", "from noisylab.pipeline.commands.init import RULES; print(RULES)").startswith(
        str(site)
    )
    assert re.search(r"train +38\n", lab.run("snakemake", "--dry-run", "results/table1.csv"))
    assert "exists already" in lab.run("noisylab", "init", ".", ok=False)
    lab.edit()
    tools = ["snakemake", "dvc"] if origin == "wheel" else ["dvc", "snakemake"]
    assert [lab.build(tool) for tool in tools] == [["ce/seed0"], []]
    assert lab.rows()[0]["status"] == "done"
