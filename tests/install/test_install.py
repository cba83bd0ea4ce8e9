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

WITHOUT_TEST_TOOLS = """
import sys
sys.modules |= dict.fromkeys(["pytest", "_pytest", "hypothesis"])
from noisylab import api, testing
from noisylab.methods.registry import find_methods
testing.check_method(find_methods()["gce"])
photos, backbone, weights = sys.argv[1:]
found = api.audit(photos, "audit", backbone=backbone, weights=weights, image_size=32, cache="cache", quiet=True)
print(api.__file__, *sorted(row.path for row in found.issues if row.label_issue), sep="\\n")
"""


def installed(site):
    files = (file for folder in ("noisylab", "bin") for file in (site / folder).rglob("*") if file.is_file())
    return {file.relative_to(site): file.read_bytes() for file in files}


def test_a_wheel_and_git_install_the_same_files_which_audit_a_folder_and_build_a_table(easy, tiny, tmp_path):
    repository, site = tmp_path / "repository", tmp_path / "site packages"
    for folder in ("src", "workflow", "profiles"):
        shutil.copytree(SOURCE / folder, repository / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in (*COPIED, "pyproject.toml", "README.md", "LICENSE"):
        shutil.copyfile(SOURCE / file, repository / file)
    maker, pip = Lab(repository, fresh=False), (sys.executable, "-m", "pip")
    maker.forks = False
    maker.run("git", "init", "--quiet")
    maker.commit()
    maker.run(*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, ".")
    origins = {site: next(tmp_path.glob("noisylab-*.whl")), tmp_path / "from git": f"git+{repository.as_uri()}"}
    for target, requirement in origins.items():
        maker.run(*pip, "install", "--no-deps", "--no-compile", "--target", target, requirement)
    assert installed(site) == installed(tmp_path / "from git")
    shutil.rmtree(repository)

    lab = Lab(tmp_path / "mes expériences" / "bruit d'été", {"tables": {"t": {"methods": ["ce"]}}}, fresh=False)
    for name, first in (("PYTHONPATH", site), ("PATH", site / "bin")):
        lab.env[name] = f"{first}{os.pathsep}{lab.env[name]}"
    subprocess.run(["noisylab", "init", lab.root], env=lab.env, check=True)
    assert lab.run(sys.executable, "-c", "from noisylab.pipeline.commands.init import RULES; print(RULES)").startswith(
        str(site)
    )
    assert re.search(r"train +38\n", lab.run("snakemake", "--dry-run", "results/table1.csv"))
    assert "exists already" in lab.run("noisylab", "init", ".", ok=False)
    lab.edit()
    assert [lab.build(tool) for tool in ("dvc", "snakemake")] == [["ce/seed0"], []]
    assert lab.rows()[0]["status"] == "done"

    lab.forks, lab.env["PYTHONPATH"] = False, str(tmp_path / "from git")
    printed = lab.run(sys.executable, "-c", WITHOUT_TEST_TOOLS, easy.root, tiny["backbone"], tiny["weights"])
    assert printed.splitlines()[-6:] == [str(tmp_path / "from git" / "noisylab" / "api.py"), *sorted(easy.flips)]
    assert "<script" in (lab.root / "audit" / "report.html").read_text(encoding="utf-8")
