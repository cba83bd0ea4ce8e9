"""What a user made with any release stays finished when the working tree's code takes its place."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from miniatures import write_miniature
from release_comparison.photos import BACKBONE, write_photos, write_weights
from release_comparison.release import RELEASES, REPOSITORY, NoHistoryError, environment, export
from workspaces import ENVIRONMENT, Lab, rewrite

pytestmark = pytest.mark.slow
PAUSED = 75
PARAMS = {
    "plugins": ["steady.py"],
    "keep_weights": True,
    "targets": ["t", "own"],
    "tables": {
        "t": {"methods": ["dividemix", "steady"]},
        "own": {"datasets": ["mine"], "noises": ["clean"], "methods": ["ce"]},
        "later": {"datasets": ["fashion_sample"], "noises": ["0.2y+0.3x"], "methods": ["steady"], "recipe": "longer"},
    },
    "recipes": {"longer": {"base": "cycle", "epochs": 4}},
}
OPEN_RUNS = """
from noisylab.api import load_run, load_runs
for row in load_runs(".").query("dataset == 'fashion_sample'").itertuples():
    run = load_run(row.path)
    print(row.method, row.current, run.predict("test").accuracy == row.last, len(run.predict("train").samples))
"""


@pytest.fixture(params=RELEASES)
def release(request, tmp_path):
    """Its checkout, in a folder that is named by its version."""
    try:
        return export(tmp_path / request.param, request.param)
    except NoHistoryError as error:
        pytest.skip(str(error))


def install(lab, checkout):
    lab.env = environment(checkout, lab.root.parent / "cache") | ENVIRONMENT
    lab.env["PYTHONPATH"] += os.pathsep + os.environ["PYTHONPATH"]
    assert lab.run("python", "-c", "import noisylab; print(noisylab.__file__)").startswith(str(checkout / "src"))


def finished_runs(lab):
    """A run that is trained again has another provenance."""
    return {file.parent: file.read_bytes() for file in lab.root.glob("runs/*/*/*/*/provenance.json")}


def results(run):
    return [(run / name).read_bytes() for name in ("history.json", "summary.json", "scores.npz", "weights.safetensors")]


def figures(lab, columns):
    return [[row[column] for column in columns] for name in lab.params["targets"] for row in lab.rows(name)]


def declare_an_edit_neutral(lab):
    with (lab.root / "steady.py").open("a") as plugin:
        plugin.write("\n\nEDITED = True\n")
    lab.run("noisylab", "neutral", "steady")
    assert "steady" in (lab.root / "code.lock").read_text()


def pause_a_run(lab):
    """Gives the run's folder, and its results in a copy of the workspace where nothing interrupted it."""
    (spec,) = (spec for spec in lab.specs("later") if "/runs/" in spec)
    run, copy = Path(spec.removeprefix("state/specs/").removesuffix(".json")), lab.root.parent / "unbroken"
    shutil.copytree(lab.root, copy)
    env = lab.forking_env()
    assert subprocess.run(["noisylab", "job", spec], cwd=copy, env=env).returncode == 0
    assert subprocess.run(["noisylab", "job", "--max-seconds", "0", spec], cwd=lab.root, env=env).returncode == PAUSED
    return lab.root / run, results(copy / run)


def test_a_workspace_keeps_its_runs_its_checkpoint_and_its_neutral_edit(release, tmp_path):
    folder = write_miniature("folder", tmp_path / "raw") | {"image_size": 16}
    lab = Lab(tmp_path / "lab", PARAMS, {"datasets": {"mine": folder}}, fresh=False)
    lab.root.mkdir()
    install(lab, release)
    lab.run("noisylab", "init", ".")
    lab.run("dvc", "config", "core.check_update", "false")
    lab.edit()
    shutil.copyfile(REPOSITORY / "scripts/release_comparison/plugin.py", lab.root / "steady.py")
    lab.run("dvc", "repro")
    declare_an_edit_neutral(lab)
    paused, unbroken = pause_a_run(lab)
    lab.commit()
    runs, columns = finished_runs(lab), list(lab.rows()[0])
    before = figures(lab, columns)
    assert len(runs) == len(before) == 3 and paused not in runs

    install(lab, REPOSITORY)
    untouched = lab.snapshot()
    lines = lab.run("python", "-W", "error::UserWarning", "-c", OPEN_RUNS).splitlines()
    assert lines == ["dividemix True True 108", "steady True True 108"] and lab.snapshot() == untouched

    lab.snakemake("all", "results/later.csv")
    assert figures(lab, columns) == before
    assert results(paused) == unbroken
    runs[paused] = (paused / "provenance.json").read_bytes()
    assert finished_runs(lab) == runs
    log = lab.one(f"logs/{paused.relative_to(lab.root)}.log").read_text()
    steps = re.findall(r"((?:resumed after )?epoch \d) of 4", log)
    assert steps == ["epoch 1", "resumed after epoch 1", "epoch 2", "epoch 3", "epoch 4"]

    shutil.rmtree(lab.root / "results")
    lab.run("dvc", "repro")
    assert figures(lab, columns) == before
    assert finished_runs(lab) == runs

    assert "Steady GCE" in (lab.root / "results/t.md").read_text()
    rewrite(lab.root / "steady.py", "label = .*", 'label = "Renamed"')
    rewrite(lab.root / "steady.py", "citation = .*", 'citation = "Cited otherwise"')
    lab.snakemake("all")
    assert finished_runs(lab) == runs
    assert figures(lab, columns) == before
    table = (lab.root / "results/t.md").read_text()
    assert "Renamed" in table and "Steady GCE" not in table


def test_a_photo_model_predicts_the_same_until_it_is_trained_again(release, tmp_path):
    lab = Lab(tmp_path / "lab", fresh=False)
    write_photos(lab.root)
    write_weights(lab.root / "backbone.safetensors")
    train = ["noisylab", "train", "photos", "--out", "model", "--decisions", "decisions.csv", "--epochs", 10]
    train += ["--backbone", BACKBONE, "--weights", "backbone.safetensors", "--image-size", 32]
    weights, split = lab.root / "model/model.safetensors", lab.root / "model/split.csv"

    def predict(out):
        lab.run("noisylab", "predict", "model", "photos", "--out", out)
        return (lab.root / out).read_text()

    install(lab, release)
    assert "Training the head" in lab.run(*train)
    predictions, stored = predict("before.csv"), (weights.stat().st_mtime_ns, weights.read_bytes(), split.read_text())
    assert all(f",{label}," in predictions for label in ("red", "green", "blue"))
    assert "red/wrong.png,blue" in split.read_text() and "green/13.png" not in split.read_text()

    install(lab, REPOSITORY)
    corrected = release.name == "0.1.0"  # Its models cannot tell what is unknown, and are trained again.
    header, *rows = predictions.splitlines()
    expected = [f"{header},unknown", *(f"{row}," for row in rows)] if corrected else [header, *rows]
    assert predict("after.csv").splitlines() == expected
    assert (weights.stat().st_mtime_ns, weights.read_bytes(), split.read_text()) == stored
    if corrected:  # The release comparison shows that the models of the latest release keep their keys.
        assert "Training the head" in lab.run(*train)
        assert "red/wrong.png,blue" in split.read_text() and "green/13.png" not in split.read_text()
        assert ",false" in predict("again.csv")
