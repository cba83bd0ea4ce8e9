"""Nothing of a private dataset gets to Git, to DVC or to the machine's other users."""

import json
import os
import shutil
import stat
import zipfile

import numpy as np
import pytest
from miniatures import write_lines, write_photo
from safetensors.numpy import load_file
from workspaces import Lab, build_here

from noisylab.analysis.export import model_of_run
from noisylab.api import load_run
from noisylab.datasets.source import AbsentError, Content
from noisylab.errors import NoisylabError
from noisylab.pipeline.jobs.runner import run_job
from noisylab.pipeline.plan.pending import WorkspaceState
from noisylab.pipeline.sharing import git_ignore
from noisylab.pipeline.sharing.privacy import protect_private_data
from noisylab.pipeline.store import artefacts
from noisylab.pipeline.store.locks import DataLock
from noisylab.pipeline.store.workspace import RESTRICTED, Workspace
from noisylab.results.run import Run
from noisylab.utils.progress import Reporter

pytestmark = pytest.mark.usefixtures("own_tables_only")
CLASSES = ["carcinoma", "melanoma", "psoriasis"]
PATIENT = "jane_doe"


def private_lab(root, backbone, share=False):
    """Photos and lists inside the workspace, and every kind of path given as an absolute one."""
    rng, rows = np.random.default_rng(0), []
    for number in range(30):
        path = f"{CLASSES[number % 3]}/{PATIENT}_{number}.jpg"
        write_photo(root / "our photos [1]" / path, number % 3, rng)
        rows.append(f"{path},{CLASSES[number % 3]}")
    (root / "our photos [1]" / f"{PATIENT}_broken.jpg").write_text("no image")
    rows.insert(0, f"{PATIENT}_broken.jpg,{CLASSES[0]}")
    section = {
        "kind": "folder",
        "path": str(root / "our photos [1]"),
        "labels": str(write_lines(root / "train.csv", ["path,label", *rows[:25]])),
        "test_labels": write_lines(root / "test.csv", ["path,label", *rows[25:]]).name,
        "decisions": write_lines(root / "decided.csv", ["path,decision", f"{rows[1].split(',')[0]},drop"]).name,
        "image_size": 16,
        "share": share,
    }
    table = {"datasets": ["mine"], "noises": ["0.2y+0.3x"], "methods": ["ce"]}
    head = {"base": "cycle", "features": str(backbone), "network": "mlp", "hidden": 8}
    params = {"datasets": {"mine": section}, "keep_weights": True, "targets": ["t", "head", "report"], "cores": 1}
    tables = {"t": table, "head": table | {"recipe": "head", "seeds": [0]}}
    return Lab(root, params, {"tables": tables, "recipes": {"head": head}})


def passed_on(lab):
    """All that `git add --all` and DVC would take, but for params.yaml, which the user wrote."""
    listed = lab.run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")
    files = [*(lab.root / name for name in listed), *lab.root.glob("runs/**/*"), *lab.root.glob("data/shards/**/*")]
    return [file for file in files if file.is_file() and file.name != "params.yaml"]


def leaks(files, *folders):
    """The files that hold a class name, a photo's name or the path of one of these folders."""
    secrets, found = [*CLASSES, PATIENT, *map(str, folders)], []
    for file in files:
        content = os.fsencode(file.name) + file.read_bytes()
        if zipfile.is_zipfile(file):
            with zipfile.ZipFile(file) as archive:
                content += b"".join(map(archive.read, archive.namelist()))
        if any(secret.encode(code) in content for secret in secrets for code in ("utf-8", "utf-32-le")):
            found.append(file)
    return found


def exported_classes(run):
    return model_of_run(run, Reporter(quiet=True)).card.classes


@pytest.fixture(scope="module")
def private(tmp_path_factory, backbone_folder):
    lab = private_lab(tmp_path_factory.mktemp("private") / "lab", backbone_folder)
    lab.run("git", "init", "--quiet")
    build_here(lab)
    return lab


def test_git_and_dvc_would_take_no_name_and_no_path(private, tmp_path_factory):
    files = passed_on(private)
    assert {"data.lock", "report.html", "head.csv", "weights.safetensors", "scores.npz"} <= {one.name for one in files}
    assert leaks(files, tmp_path_factory.getbasetemp()) == []


def test_other_users_cannot_open_what_holds_private_data(private):
    inputs = [private.root / name for name in ("our photos [1]", "train.csv", "test.csv", "decided.csv")]
    written = [file for file in private.root.rglob("*") if file.is_file() and not {file, *file.parents} & {*inputs}]
    holders = {file.relative_to(private.root).parts[0] for file in leaks(written)}
    assert "private" in holders
    assert all((private.root / name).stat().st_mode & 0o077 == 0 for name in holders | {"state", "logs"})


@pytest.mark.parametrize(("before", "after"), [(0o755, 0o700), (0o775, 0o700), (0o2775, 0o2770), (0o750, 0o750)])
def test_an_older_workspace_is_closed_unless_a_group_was_given_its_rights(tmp_path, monkeypatch, before, after):
    monkeypatch.chdir(Lab(tmp_path).root)
    for name in RESTRICTED:
        (tmp_path / name).mkdir()
        (tmp_path / name).chmod(before)
    Workspace.open()
    assert {stat.S_IMODE((tmp_path / name).stat().st_mode) for name in RESTRICTED} == {after}


def test_the_names_come_back_wherever_the_private_data_is(private, tmp_path):
    shutil.copytree(private.root, root := tmp_path / "lab")
    (run,) = (run for run in root.glob("runs/*/*/*/*") if "feature_precisions" not in Run(run).provenance)
    assert load_run(run).classes == exported_classes(run) == CLASSES
    assert load_run(run).predict("test").accuracy == load_run(run).summary["test"]["test"]["last"]
    shutil.rmtree(root / "private")  # as in a clone that has the photos
    assert exported_classes(run) == CLASSES
    (root / "test.csv").unlink()
    with pytest.raises(NoisylabError, match=r"mine is private.*snakemake --cores 2 private/mine/clean-\w+/done"):
        exported_classes(run)


def test_taking_share_back_withdraws_everything_and_costs_nothing(tmp_path, backbone_folder):
    lab = private_lab(tmp_path / "lab", backbone_folder, share=True)
    lab.edit({"targets": ["t", "report"]})
    lab.run("git", "init", "--quiet")
    build_here(lab)
    run, report = lab.one("runs/*/*/*/*"), lab.root / "results" / "report.html"
    tensors, pictures = load_file(run / artefacts.WEIGHTS), report.read_text().count("data:image")
    assert {"report.html", "train.csv", "train-00000.tar", artefacts.WEIGHTS} <= {
        file.name for file in leaks(passed_on(lab))
    }
    stamp = json.loads((lab.root / "results" / "report.key").read_text())
    del stamp["shared"]  # as 0.2.0 wrote it
    (lab.root / "results" / "report.key").write_text(json.dumps(stamp))
    shutil.move(lab.root / "data" / "shards" / "mine", tmp_path / "shards")  # 0.2.0 removed these, and left the report

    lab.edit({"datasets": {"mine": {"share": False}}})
    protect_private_data(lab.plan())
    assert not report.exists()
    shutil.move(tmp_path / "shards", lab.root / "data" / "shards" / "mine")
    assert [job.kind for job in build_here(lab)] == ["render", "render"]
    assert leaks(passed_on(lab)) == [] and report.read_text().count("data:image") < pictures
    assert load_run(run).classes == CLASSES
    assert all(tensors[name].tobytes() == now.tobytes() for name, now in load_file(run / artefacts.WEIGHTS).items())

    shutil.rmtree(run)  # Its second copy must not bring the names back.
    assert build_here(lab) == [] and run.exists() and leaks(passed_on(lab)) == []
    for folder in (lab.one("private/mine/clean-*/"), lab.root / "our photos [1]"):
        shutil.rmtree(folder)
    assert exported_classes(run) == CLASSES


def test_outliers_from_a_dataset_that_is_private_again_are_withdrawn_too(tmp_path, backbone_folder):
    lab = private_lab(tmp_path / "lab", backbone_folder, share=True)
    table = {"datasets": ["fashion_sample"], "noises": ["open-0.1", "0.3x"]}
    lab.edit({"datasets": {"fashion_sample": {"outliers": "mine"}}, "tables": {"t": table}})
    plan = lab.plan()
    state = WorkspaceState(plan)
    state.schedule(plan.runs(["t"]))
    state.freeze([])
    for job in (job for job in state.pending.values() if job.kind == "corrupt"):
        run_job(job, plan.workspace)
    lab.edit({"datasets": {"mine": {"share": False}}, "tables": {"t": {"noises": ["0.3x"]}}})
    protect_private_data(lab.plan())
    assert lab.one("private/fashion_sample/open-0.1/*/done") and lab.one("data/shards/fashion_sample/0.3x/*/done")
    assert not list(lab.root.glob("data/shards/*/open-0.1/*"))


def test_an_older_lock_loses_its_absolute_paths_and_still_stands_in(tmp_path):
    def absent():
        raise AbsentError("it is not here.")

    lock, path = DataLock(Workspace(tmp_path, tmp_path)), str(tmp_path / "resnet.pth")
    lock.content(name := f"weights in {path}", {"weights": path}, lambda: Content("abc"))
    lock.path.write_text(json.dumps({"format": 1, "entries": {name: lock.pending[name]}}))
    for _ in range(2):
        assert lock.content(name, {"weights": path}, absent)[0].digest == "abc"
        lock.update({})
        assert str(tmp_path) not in lock.path.read_text()


def would_add(repository):
    return set(repository.run("git", "ls-files", "-z", "--others", "--exclude-standard").split("\0")) - {""}


def test_git_ignores_exactly_the_private_paths_however_they_are_named(tmp_path):
    repository = Lab(tmp_path, fresh=False)
    repository.run("git", "init", "--quiet")
    secret = ["lab/#a*.csv", "lab/!b?[c] ", "lab/d\\e\nf", "lab/linked/1.jpg", "beside/2.jpg", "lab/été.csv"]
    others = {"lab/#ab.csv", "lab/sub/été.csv", "thesis.tex"}
    for name in (*secret, *others):
        write_lines(tmp_path / name, ["x"])
    (tmp_path / "lab" / "link").symlink_to("linked")
    (tmp_path / "lab" / ".gitignore").write_text("mine")
    paths = [tmp_path / name for name in (*secret[:3], "lab/link", "lab/../beside", secret[-1])]
    assert git_ignore.ignore(tmp_path / "lab", paths) == []
    assert would_add(repository) == others | {"lab/.gitignore"}
    written = (tmp_path / "lab" / ".gitignore").read_bytes()
    repository.run("git", "add", "--force", secret[-1])
    assert git_ignore.ignore(tmp_path / "lab", paths) == [tmp_path / secret[-1]]
    assert written.startswith(b"mine\n") and (tmp_path / "lab" / ".gitignore").read_bytes() == written


def test_photos_in_the_workspaces_own_folder_are_ignored_by_their_suffix(tmp_path):
    repository = Lab(tmp_path, fresh=False)
    repository.run("git", "init", "--quiet")
    for name in ("melanoma/1.JPG", "2.png", "metadata.csv", "params.yaml", "results/t.png", "results/curves/t.csv"):
        write_lines(tmp_path / name, ["x"])
    git_ignore.ignore(tmp_path, [tmp_path])
    assert would_add(repository) == {".gitignore", "params.yaml", "results/t.png", "results/curves/t.csv"}


@pytest.mark.slow
def test_the_real_commands_commit_and_push_no_name_and_no_path(tmp_path, backbone_folder):
    lab = private_lab(tmp_path / "lab", backbone_folder).use_dvc()
    lab.run("git", "rm", "-r", "--cached", "--quiet", ".")  # `use_dvc` has committed the photos.
    lab.run("dvc", "remote", "add", "--default", "store", "../remote")
    lab.run("dvc", "repro")
    lab.run("dvc", "push")
    pushed = [file for file in (tmp_path / "remote").rglob("*") if file.is_file()]
    assert len(pushed) > 10 and lab.root / "dvc.lock" in passed_on(lab)
    assert leaks([*pushed, *passed_on(lab)], tmp_path, backbone_folder) == []
    assert all((lab.root / name).stat().st_mode & 0o077 == 0 for name in RESTRICTED)
