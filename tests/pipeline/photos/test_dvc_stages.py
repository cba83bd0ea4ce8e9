"""The photo targets under the real DVC."""

import json
import shutil

import pytest
from photo_lab import CLEAN, ISSUES, MODEL, WRONG, embedded
from workspaces import Lab

pytestmark = pytest.mark.slow


def pushed(lab, remote):
    lab.run("dvc", "push")
    return [file.read_bytes() for file in remote.rglob("*") if file.is_file()]


def test_metrics_show_a_decision_and_only_a_shared_dataset_reaches_the_remote(lab, tmp_path):
    lab.use_dvc().run("dvc", "remote", "add", "--default", "store", remote := tmp_path / "remote")
    assert "Auditing" not in lab.run("dvc", "repro")
    lab.commit()
    assert not [content for content in pushed(lab, remote) if b"secret-" in content]

    (lab.root / "decisions.csv").write_text(f"path,decision,label\n{WRONG},relabel,secret-blue\n")
    lab.edit({"datasets": {"mine": {"share": True}}})
    lab.run("dvc", "repro")
    changes = json.loads(lab.run("dvc", "metrics", "diff", "--all", "--json"))
    assert changes["results/metrics/mine/audit.json"]["noise_rate"]["diff"] < 0
    assert changes["results/metrics/mine/classifier.json"]["accuracy.validation"]["new"] > 50
    assert embedded(lab) == 41
    lab.commit()
    assert (lab.root / MODEL).read_bytes() in pushed(lab, remote)
    assert "classifiers/" not in lab.run("git", "ls-files")

    lab.run("git", "clone", "--quiet", lab.root, tmp_path / "clone")
    clone = Lab(tmp_path / "clone", lab.params, fresh=False)
    clone.run("dvc", "pull")
    assert "Auditing" not in clone.snakemake("all")
    assert all((clone.root / name).read_bytes() == (lab.root / name).read_bytes() for name in (ISSUES, CLEAN, MODEL))
    assert not (clone.root / "audits/mine/edited").exists()

    shutil.rmtree(lab.root / "private")
    lab.edit({"datasets": {"mine": {"share": False}}})
    assert "Nothing to be done" in lab.snakemake("all")
    assert not (lab.root / "data/shards/mine").exists()
