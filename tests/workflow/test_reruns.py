"""What is trained again, and what is not. DVC's stages call Snakemake, so a step through DVC checks both tools."""

import os
import shutil

import pytest
from miniatures import write_miniature
from workspaces import Lab, rewrite

pytestmark = pytest.mark.slow


def test_settings_seeds_and_code(tmp_path):
    lab = Lab(
        tmp_path / "lab", {"tables": {"t": {"noises": ["0.2y"], "methods": ["gce", "dividemix", "dividemix_ccr"]}}}
    )
    package = lab.use_own_copy_of_the_package()
    lab.use_dvc()
    assert lab.build() == ["dividemix/seed0", "dividemix_ccr/seed0", "gce/seed0"]
    first = lab.table()

    lab.edit({"methods": {"gce": {"q": 0.1}}})
    assert lab.build("dvc") == ["gce/seed0"]
    assert lab.table() != first

    # Reverted, with everything else that must not count.
    lab.edit({"methods": {"gce": {"q": "7e-1"}}, "workers": 1, "jobs_per_gpu": 3, "threads": 2})
    for module in ("methods/gce.py", "training/loop.py", "noise/labels.py"):
        rewrite(package / module, '^"""', '# A remark.\n\n\n"""More words. ')
    with (lab.root / "params.yaml").open("a") as params:
        params.write("# a remark\n")
    for path in [*lab.root.rglob("*"), *package.rglob("*")]:
        os.utime(path)
    shutil.rmtree(lab.root / ".snakemake")
    assert lab.build("dvc") == []
    assert lab.table() == first

    lab.edit({"threads": 1})
    with (package / "methods" / "dividemix.py").open("a") as module:
        module.write("EDITED = True\n")
    assert "the code of methods.dividemix changed" in lab.run("noisylab", "status")
    assert lab.build("dvc") == ["dividemix/seed0", "dividemix_ccr/seed0"]

    with (package / "training" / "loop.py").open("a") as module:
        module.write("EDITED = True\n")
    assert "3 to do" in lab.run("noisylab", "status")
    assert "jobs.train has runs that were made with" in lab.run("noisylab", "neutral")
    lab.run("noisylab", "neutral", "jobs.train")
    lab.edit({"tables": {"t": {"methods": ["gce"], "seeds": [0, 1]}}})
    assert lab.build() == ["gce/seed1"]
    assert lab.rows()[0]["seeds"] == "2"


def test_a_datasets_content(tmp_path):
    section = write_miniature("folder", tmp_path / "first")
    table = {"datasets": ["mine", "fashion_sample"], "noises": ["clean"], "methods": ["ce"]}
    lab = Lab(tmp_path / "lab", {"datasets": {"mine": section}, "tables": {"t": table}}).use_dvc()
    assert len(lab.build()) == 2

    shutil.move(tmp_path / "first", tmp_path / "moved")
    lab.edit({"datasets": {"mine": {key: value.replace("/first", "/moved") for key, value in section.items()}}})
    assert lab.build("dvc") == []

    photos = sorted((tmp_path / "moved").rglob("*.jpg"))
    shutil.copyfile(photos[-1], photos[0])
    assert "the data changed" in lab.run("noisylab", "status")
    assert lab.build("dvc") == ["ce/seed0"]
    rewrite(tmp_path / "moved" / next((tmp_path / "moved").rglob("train.csv")), ",bag", ",boot")
    assert lab.build() == ["ce/seed0"]
    assert len(list(lab.root.glob("runs/mine/*/*/*"))) == 3
