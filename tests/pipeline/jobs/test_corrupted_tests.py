"""A table's corrupted test sets: their numbers, what they train again, and where their shards lie."""

import json
import shutil
import sys

import numpy as np
import pytest
import torch
from miniatures import write_miniature
from workspaces import Lab, train_here

from noisylab.api import load_run, load_runs
from noisylab.errors import NoisylabError
from noisylab.features import extractor
from noisylab.noise.corruptions import corrupt_test_images
from noisylab.noise.names import BENCHMARK
from noisylab.pipeline.commands.status import why_pending
from noisylab.pipeline.jobs.runner import run_job
from noisylab.pipeline.plan.pending import WorkspaceState, pending_specs
from noisylab.results.report.page import render_report
from noisylab.shards.read import ShardedSplit
from noisylab.training.evaluation import accuracy

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("own_tables_only")]
TESTS = {"names": ["impulse_noise", "contrast"], "severities": [5, 3]}
LEARNS = {
    "datasets": {"fashion_sample": {"train_size": 300}},
    "recipes": {"cycle": {"epochs": 4, "validation": 0.2}},
    "tables": {"t": {"noises": ["0.2y"], "methods": ["ce"]}},
}
PLUGIN = """
from noisylab.methods.ce import CrossEntropy

class Spoils(CrossEntropy):
    name = "spoils"
    late = False

    def start_epoch(self, epoch):
        self.late = epoch.index >= 3

    def predict(self, images):
        return super().predict(images).roll(5 * self.late, 1)
"""


def asking(tests, **others):
    return {"tables": {"t": {"corrupted_tests": tests, **others}}}


def build(lab):
    """Gives the folder of the table's first run."""
    folder, *_ = train_here(lab)
    plan = lab.plan()
    run_job(plan.render("t", ["t"]), plan.workspace)
    assert pending_specs(WorkspaceState(lab.plan()), ["t"]) == []
    return folder


def reason(lab):
    plan = lab.plan()
    return why_pending(WorkspaceState(plan), plan.runs(["t"])[0])


def by_hand(folder, clean, name, severity, weights="last", constants=32):
    run = load_run(folder)
    images = corrupt_test_images(clean.array(), name, severity, constants=constants, samples=clean.samples)
    with torch.no_grad():
        return accuracy(run.network(weights)(run.transform(images))[None], torch.from_numpy(clean.labels))


def stored(folder):
    return json.loads((folder / "corrupted-tests.json").read_text())["sets"]


def clean_test_set(lab):
    return ShardedSplit(lab.one("data/shards/*/clean-*"), "test")


@pytest.fixture
def spoiling(tmp_path, monkeypatch):
    """Validation selects an early epoch, since the last is made to fail."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    lab = Lab(tmp_path, LEARNS, {"plugins": ["corrupted_own.py"], "tables": {"t": {"methods": ["spoils"]}}})
    (lab.root / "corrupted_own.py").write_text(PLUGIN)
    yield lab
    sys.modules.pop("corrupted_own", None)


def test_kept_weights_are_evaluated_and_not_trained_again(spoiling):
    (lab := spoiling).edit({"keep_weights": True})
    folder = build(lab)
    before = {path.name: path.read_bytes() for path in folder.iterdir() if path.stem not in ("manifest", "done")}
    assert lab.newly_trained() == ["spoils/seed0"]
    lab.edit(asking(TESTS), {"keep_weights": False})
    assert reason(lab) == "corrupted test sets are asked for"
    pending = render_report([lab.plan().table("t")], lab.root, [], [], {})["report.html"]
    assert "pending" in str(pending)
    assert (build(lab), lab.newly_trained()) == (folder, [])
    assert all((folder / name).read_bytes() == content for name, content in before.items() if "done" not in name)

    rows = {row["test_set"]: row for row in lab.rows()}
    assert list(rows) == ["test", "corruption_mean-3+5", "impulse_noise-3+5", "contrast-3+5"]
    for weights in ("last", "selected"):
        each = [
            [by_hand(folder, clean_test_set(lab), name, level, weights) for level in (3, 5)] for name in TESTS["names"]
        ]
        shown = [float(row[weights]) for row in rows.values()]
        assert shown[1:] == pytest.approx([np.mean(each), *np.mean(each, 1)], abs=1e-3)
    assert float(rows["test"]["selected"]) > float(rows["contrast-3+5"]["selected"])
    assert rows["corruption_mean-3+5"]["last"] != rows["corruption_mean-3+5"]["selected"]
    assert rows["contrast-3+5"]["best"] == ""
    assert "averaged over severities 3 and 5" in (lab.root / "results/t.md").read_text()

    lab.edit(asking({"names": "snow", "severities": 1}))
    assert (build(lab), lab.newly_trained()) == (folder, [])
    frame = load_runs(lab.root).set_index("test_set")
    assert set(frame.index) == {"test", "snow-1", "contrast-3", "contrast-5", "impulse_noise-3", "impulse_noise-5"}
    assert frame["last"]["snow-1"] == by_hand(folder, clean_test_set(lab), "snow", 1)


def test_a_run_without_weights_trains_again_to_the_same_bytes_and_keeps_none(tmp_path):
    folder = build(lab := Lab(tmp_path, LEARNS))
    before = {
        name: (folder / name).read_bytes() for name in ("spec.json", "summary.json", "history.json", "scores.npz")
    }
    lab.newly_trained()
    lab.edit(asking(TESTS))
    assert reason(lab).endswith("it kept no weights to evaluate")
    assert (build(lab), lab.newly_trained()) == (folder, ["ce/seed0"])
    assert {name: (folder / name).read_bytes() for name in before} == before
    assert len(stored(folder)) == 4 and not list(folder.glob("*.safetensors"))
    shutil.rmtree(lab.root / "data/shards")
    lab.edit(asking({"names": "contrast", "severities": 5}))
    assert (build(lab), lab.newly_trained()) == (folder, [])
    assert [row["test_set"] for row in lab.rows()] == ["test", "contrast-5"]


def test_a_method_that_its_weights_do_not_hold_is_refused(spoiling):
    (spoiling.root / "corrupted_own.py").write_text(
        PLUGIN.replace("start_epoch", "end_epoch").replace("epoch.index >= 3", "True")
    )
    spoiling.edit(asking(TESTS))
    with pytest.raises(NoisylabError, match="depend on state that is not saved with its weights"):
        train_here(spoiling)


def test_a_run_that_diverged_is_finished(tmp_path):
    build(lab := Lab(tmp_path, LEARNS, {"recipes": {"cycle": {"lr": 1e30}}}, asking(TESTS)))
    assert {row["status"] for row in lab.rows()} == {"diverged"}


def test_on_frozen_features(tmp_path, backbone_folder, monkeypatch):
    head = {"features": str(backbone_folder), "network": "linear"}
    lab = Lab(tmp_path, LEARNS, {"recipes": {"cycle": head}, "keep_weights": True, "cores": 1})
    lab.edit({"datasets": {"fashion_sample": {"train_size": 60, "test_size": 30}}})
    lab.edit(asking({"names": "impulse_noise", "severities": 5}))
    run = load_run(folder := build(lab))
    assert torch.equal(run.transform(clean_test_set(lab).array()), run.inputs("test"))
    assert stored(folder)["impulse_noise-5"]["test"]["test"]["last"] == by_hand(
        folder, clean_test_set(lab), "impulse_noise", 5
    )
    clean, corrupted = (
        np.load(lab.one(f"data/shards/*/{name}/features0-*/test.features.npy")) for name in ("clean", "test-*")
    )
    assert (clean != corrupted).any(1).all()

    monkeypatch.setattr(extractor, "choose_precision", lambda *_, **__: "another")
    monkeypatch.setattr(extractor, "can_rewrite", lambda network: False)
    for changes in (asking({"names": "fog", "severities": 5}), asking(False, noises=["0.3x"])):
        lab.edit(changes)
        with pytest.raises(NoisylabError, match="the corrupted ones must be too"):
            train_here(lab)


def test_each_test_split_of_a_private_dataset_of_large_images(tmp_path):
    datasets = {
        "webvision50": write_miniature("webvision50", tmp_path)
        | {"train_size": 12, "test_size": 3, "image_size": "native"}
    }
    changes = asking({"names": "snow", "severities": 2}, datasets=["webvision50"], noises=["clean"], methods=["ce"])
    recipes = {"cycle": {"image_size": 24, "epochs": 1, "validation": 0}}
    build(lab := Lab(tmp_path / "lab", changes, {"datasets": datasets, "recipes": recipes, "workers": 0}))
    assert [row["test_set"] for row in lab.rows()] == ["webvision", "ilsvrc12", "webvision-snow-2", "ilsvrc12-snow-2"]
    assert all(row["last"] and not row["selected"] for row in lab.rows())
    assert not list(lab.root.glob("data/shards/*"))
    folders = (lab.one(f"private/*/{name}-*/done").parent for name in ("clean", "test-*/images0"))
    clean, snowy = (ShardedSplit(folder, "ilsvrc12") for folder in folders)
    (expected,) = corrupt_test_images(clean.pixels(1)[None], "snow", 2, constants=224, samples=clean.samples[[1]])
    assert np.array_equal(snowy.pixels(1), expected) and np.array_equal(snowy.labels, clean.labels)


def test_all_is_the_benchmark_and_changes_no_key(tmp_path):
    lab = Lab(tmp_path)
    keys = [run.key for run in lab.plan().runs(["t"])]
    lab.edit(asking("all", headers={"corruption_mean": "Mean"}))
    plan = lab.plan()
    assert plan.table("t").cells[0].test_sets == ["test", "corruption_mean", *BENCHMARK]
    assert [run.key for run in plan.runs(["t"])] == keys
    assert sum(job.kind == "corrupt_tests" for job in plan.graph.jobs.values()) == 75


def test_a_run_has_the_sets_of_every_table_that_shares_it(tmp_path):
    lab = Lab(tmp_path, asking({"names": "fog", "severities": 1}))
    other = lab.params["tables"]["t"] | {"methods": ["ce", "sl"], "corrupted_tests": {"names": "snow", "severities": 2}}
    lab.edit({"tables": {"u": other}})
    assert [sorted(run.corrupted_tests) for run in lab.plan().runs(["t"])] == [["fog-1", "snow-2"], ["fog-1"]]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (asking("elastic"), "t.corrupted_tests: .*Did you mean 'elastic_transform'"),
        (asking({"severities": 6}), "corrupted_tests.severities"),
        (asking({"severity": 5}), "corrupted_tests.severity.*severities"),
        (asking([]), "t.corrupted_tests: .*at least 1 item"),
        (asking("all", rank=True), "would mix clean and corrupted"),
    ],
)
def test_mistakes_name_their_key(tmp_path, changes, message):
    with pytest.raises(NoisylabError, match=message):
        Lab(tmp_path, changes).plan().table("t")


def test_snakemake_adds_the_sets_to_finished_runs_in_bundles(tmp_path, backbone_folder):
    head = {"features": str(backbone_folder), "network": "linear"}
    lab = Lab(
        tmp_path, {"keep_weights": True, "cores": 1, "recipes": {"cycle": head}, "tables": {"t": {"seeds": [0, 1]}}}
    )
    train_here(lab)
    assert len(lab.newly_trained()) == 4
    lab.edit(asking({"names": "frost", "severities": 5}))
    assert "shared jobs" in lab.snakemake()
    assert lab.newly_trained() == []
    assert [row["test_set"] for row in lab.rows() if row["last"]] == ["test", "frost-5"] * 2
    assert "Nothing to be done" in lab.snakemake()
