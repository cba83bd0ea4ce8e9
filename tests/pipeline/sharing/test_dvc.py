"""The real DVC: remotes, experiments, and the commands that delete from its outputs."""

import json
import shutil
from pathlib import Path

import pytest
from miniatures import write_miniature
from workspaces import Lab

pytestmark = pytest.mark.slow
GRID = {"methods": {"gce": {"q": 0.7}}, "tables": {"t": {"noises": ["0.2y"], "methods": ["gce"]}}}


def test_a_clone_with_pulled_runs_trains_nothing_and_private_images_stay_home(tmp_path):
    datasets = {
        "mine": write_miniature("folder", tmp_path / "raw"),
        "cifar10": write_miniature("cifar10", tmp_path / "raw"),
    }
    table = {"datasets": ["mine", "cifar10"], "noises": ["0.3x"], "methods": ["ce"]}
    lab = Lab(tmp_path / "lab", {"datasets": datasets, "tables": {"t": table}, "targets": ["t", "report"]}).use_dvc()
    lab.run("dvc", "remote", "add", "--default", "store", tmp_path / "remote")
    assert len(lab.build("snakemake")) == 2
    table = lab.table()
    assert lab.build("dvc") == []
    assert "Nothing to be done" in lab.snakemake("all")
    assert lab.table() == table
    lab.run("dvc", "push")
    lab.commit()

    private = {file.read_bytes() for file in lab.root.glob("private/mine/**/*.tar")}
    public = {file.read_bytes() for file in lab.root.glob("data/shards/cifar10/**/*.tar")}
    pushed = {file.read_bytes() for file in (tmp_path / "remote").rglob("*") if file.is_file()}
    assert private and not private & pushed
    assert public and public <= pushed
    assert "private/" not in lab.run("git", "ls-files")

    shutil.rmtree(tmp_path / "raw")
    lab.run("git", "clone", "--quiet", lab.root, tmp_path / "clone")
    clone = Lab(tmp_path / "clone", lab.params, fresh=False)
    assert "cannot be made on this machine" in clone.snakemake(ok=False)
    clone.run("dvc", "pull", "runs")
    shutil.rmtree(clone.root / "results")
    assert clone.build("snakemake") == clone.build("dvc") == []
    assert clone.table() == table
    assert stored(clone) == stored(lab)

    clone.edit({"datasets": {"mine": {"path": "mistyped"}}})
    assert "mistyped" in clone.snakemake(ok=False)


def test_experiments_and_diffs_work_and_no_command_costs_a_run(tmp_path):
    lab = Lab(tmp_path / "lab", GRID).use_dvc()
    assert lab.build("dvc") == ["gce/seed0"]
    assert lab.build("snakemake") == []
    lab.commit()

    # A run that dvc.lock does not list, which an experiment deletes from runs/.
    lab.snakemake("results/t.csv", "--config", "methods={gce: {q: 0.2}}")
    assert lab.newly_trained() == ["gce/seed0"]
    unlisted = lab.table()
    lab.run("git", "checkout", "results")

    lab.run("dvc", "exp", "run", "--set-param", "methods.gce.q=0.1")
    assert lab.newly_trained() == ["gce/seed0"]
    assert json.loads(lab.run("dvc", "params", "diff", "--json"))["params.yaml"]["methods.gce.q"]["new"] == 0.1
    changes = json.loads(lab.run("dvc", "metrics", "diff", "--all", "--json"))["results/metrics/t.json"]
    (last,) = (change for name, change in changes.items() if name.endswith(".last"))
    assert last["new"] == pytest.approx(float(lab.rows()[0]["last"]), abs=0.01)
    lab.run("dvc", "plots", "show", "--out", tmp_path / "plots")
    assert '"accuracy"' in (tmp_path / "plots" / "index.html").read_text()
    lab.run("git", "checkout", "HEAD", "--", ".")

    lab.run("dvc", "exp", "run", "--queue", "--name", "queued", "--set-param", "methods.gce.q=0.4")
    lab.run("dvc", "exp", "run", "--run-all")
    assert lab.newly_trained() == ["gce/seed0"]
    lab.run("dvc", "exp", "apply", "queued")
    assert "Nothing to be done" in lab.snakemake()

    lab.run("git", "checkout", "HEAD", "--", ".")
    lab.run("dvc", "checkout", "--force")
    assert len(list(lab.root.glob("runs/*/*/*/*/done"))) == 1
    lab.edit({"tables": {"t": {"vary": {"q": [0.1, 0.2, 0.4, 0.7]}}}})
    assert lab.build("dvc") == []
    assert lab.rows()[1]["last"] in unlisted.decode()


def test_a_workspace_inside_a_repository_shares_its_runs_with_queued_experiments(tmp_path):
    outer = Lab(tmp_path / "thesis", fresh=False)
    outer.root.mkdir()
    outer.run("git", "init", "--quiet")
    outer.commit()
    outer.run("noisylab", "init", "chapter 2/lab")
    lab = Lab(outer.root / "chapter 2/lab", GRID, {"cores": 1}, fresh=False)
    assert (lab.root / ".dvc").is_dir() and not (lab.root / ".git").exists()
    lab.edit()
    assert 'Resource("slots", 1)' in lab.run("dvc", "repro")
    assert lab.newly_trained() == ["gce/seed0"]
    lab.commit()
    assert not [file for file in outer.run("git", "ls-files").splitlines() if "/state/" in file or "/runs/" in file]

    lab.run("dvc", "exp", "run", "--queue", "--set-param", "methods.gce.q=0.4")
    lab.run("dvc", "exp", "run", "--run-all")
    assert lab.newly_trained() == ["gce/seed0"]  # Its log is here, and not in the experiment's passing copy.
    lab.edit({"methods": {"gce": {"q": 0.4}}})
    assert "1 done" in lab.run("noisylab", "status")
    assert sorted(path.name for path in outer.root.iterdir()) == [".git", "chapter 2"]


def test_private_data_alone_leaks_no_name_or_image_and_a_failure_leaves_no_stale_table(tmp_path):
    section = write_miniature("folder", tmp_path / "lab" / "raw") | {"share": True}
    shutil.copyfile(next(Path(section["path"]).rglob("*.jpg")), Path(section["path"]) / "jane_doe.jpg")
    table = {"datasets": ["mine"], "noises": ["0.3x"], "methods": ["ce"]}
    lab = Lab(tmp_path / "lab", {"datasets": {"mine": section}, "tables": {"t": table}, "targets": ["t", "report"]})
    lab.use_dvc()
    assert "jane_doe.jpg" in lab.snakemake("all")
    with_images = (lab.root / "results" / "report.html").read_text().count("data:image")
    written = [file for folder in ("runs", "results") for file in (lab.root / folder).rglob("*") if file.is_file()]
    assert not any(b"jane_doe" in file.read_bytes() for file in written)
    assert "gave 1 warnings" in (lab.root / "results" / "t.md").read_text()

    lab.edit({"datasets": {"mine": {"share": False}}})
    output = lab.run("dvc", "repro")
    assert "it was moved to private/" in output and "raw/" not in lab.run("git", "add", "--all", "--dry-run")
    assert not list((lab.root / "data" / "shards").iterdir())
    assert (lab.root / "results" / "report.html").read_text().count("data:image") < with_images

    lab.edit({"device": "cuda", "tables": {"t": {"seeds": [1]}}})
    assert "finds no GPU" in lab.run("dvc", "repro", ok=False)
    assert not [file for file in (lab.root / "results").rglob("*") if file.is_file()]


def stored(lab):
    files = (file for top in ("data/shards", "runs") for file in (lab.root / top).rglob("*") if file.is_file())
    return {file.relative_to(lab.root) for file in files}


def test_a_clone_that_pulled_only_a_part_takes_nothing_from_the_author(tmp_path):
    author = Lab(tmp_path / "author", GRID, {"tables": {"t": {"noises": ["0.25y"]}}}).use_dvc()
    author.run("dvc", "remote", "add", "--default", "store", tmp_path / "remote")
    author.build("dvc")
    author.run("dvc", "push")
    author.commit()
    before = stored(author)
    author.run("git", "clone", "--quiet", author.root, tmp_path / "clone")
    clone = Lab(tmp_path / "clone", author.params, fresh=False)

    (tmp_path / "remote").rename(tmp_path / "away")
    assert "cannot be fetched" in clone.run("dvc", "repro", ok=False)
    assert (clone.root / "dvc.lock").read_bytes() == (author.root / "dvc.lock").read_bytes()
    (tmp_path / "away").rename(tmp_path / "remote")

    # The clone has built a table of its own, and pulled neither the author's runs nor the shards that only they need.
    clone.edit({"targets": ["new"], "tables": {"new": author.params["tables"]["t"] | {"noises": ["0.4y"]}}})
    clone.snakemake("all")
    assert before - stored(clone) and clone.build("dvc") == ["gce/seed0"]
    clone.run("dvc", "push")
    clone.commit()
    author.run("git", "pull", "--quiet", "--ff-only", clone.root)
    author.run("dvc", "pull")
    assert before < stored(author) == stored(clone)

    del clone.params["tables"]["t"]
    clone.edit()
    clone.run("noisylab", "unused", "--delete")
    left = stored(clone)
    assert clone.build("dvc") == [] and stored(clone) == left and before - left

    # Without a remote there is nothing to fetch, and the clone reproduces its table from the start.
    author.run("dvc", "remote", "remove", "store")
    author.commit()
    author.run("git", "clone", "--quiet", author.root, tmp_path / "alone")
    assert Lab(tmp_path / "alone", fresh=False).build("dvc") == ["gce/seed0"]
