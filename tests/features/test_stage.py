"""The features stage: what it shares, what its key covers, and what a run then reads."""

import json
import shutil
from contextlib import nullcontext

import numpy as np
import pytest
import torch
from miniatures import write_miniature
from on_the_card import trainers_on_the_card
from safetensors.torch import load_file, save_file
from toy import METHODS
from workspaces import Lab

from noisylab.errors import NoisylabError
from noisylab.features.extractor import Extractor
from noisylab.features.journal import Journal
from noisylab.pipeline.jobs.context import Paused
from noisylab.pipeline.jobs.data import features
from noisylab.pipeline.jobs.runner import run_job
from noisylab.pipeline.plan.pending import WorkspaceState, pending_specs
from noisylab.pipeline.store import artefacts
from noisylab.results.run import Run
from noisylab.shards.manifest import Manifest, write_manifest
from noisylab.shards.read import ShardedSplit
from noisylab.training.data.feeds import FeatureFeed

HEAD = {"features": "./backbone", "network": "mlp", "hidden": 16, "feature_noise": 0.1}


@pytest.fixture
def lab(tmp_path, backbone_folder, own_tables_only):
    lab = Lab(tmp_path / "lab", {"recipes": {"cycle": HEAD}, "cores": 1})
    shutil.copytree(backbone_folder, lab.root / "backbone")
    return lab


def planned(lab, kind):
    plan = lab.plan()
    pending_specs(WorkspaceState(plan), ["t"])
    return plan.workspace, [job for job in plan.graph.jobs.values() if job.kind == kind]


def keys(lab, kind="features"):
    return {job.key for job in planned(lab, kind)[1]}


@pytest.fixture
def embedded(monkeypatch):
    """The size of each batch that has gone through a backbone."""
    sizes, forward = [], Extractor.forward
    monkeypatch.setattr(Extractor, "forward", lambda self, images: sizes.append(len(images)) or forward(self, images))
    return sizes


@pytest.mark.slow
def test_a_table_builds_and_says_that_it_is_on_frozen_features(lab):
    assert lab.build() == ["ce/seed0", "gce/seed0"]
    assert {row["features"] for row in lab.rows()} == {"./backbone"}
    page = (lab.root / "results/t.md").read_text()
    assert "Heads on frozen features of ./backbone" in page and "noise of deviation 0.1" in page
    made = json.loads(lab.one("data/shards/fashion_sample/clean/features0-*/manifest.json").read_text())
    assert Run(lab.one("runs/*/*/ce/*")).provenance["feature_precisions"] == [made["ran"]["precision"]]
    assert lab.one("data/shards/fashion_sample/0.3x/features0-*/done")
    assert lab.run("noisylab", "unused").startswith("0 unused")

    shutil.rmtree(lab.root / "backbone")  # As in a clone.
    assert "description in data.lock is used" in lab.snakemake() and not lab.newly_trained()


@pytest.mark.slow
def test_heads_share_a_process_and_give_the_bytes_that_they_give_alone(lab):
    lab.edit({"tables": {"t": {"noises": ["0.2y"], "methods": ["ce", "ccr"], "seeds": [0, 1]}}})
    assert "4 of them in 2 shared jobs" in lab.snakemake() and len(lab.newly_trained()) == 4
    workspace, runs = planned(lab, "train")
    for run in runs:
        files = [lab.root / run.path / name for name in ("history.json", "scores.npz")]
        assert (lab.root / run.target).read_text() == f"{Manifest(lab.root / run.path).digest}\n"
        shared = [file.read_bytes() for file in files]
        for folder in (lab.root / run.path, artefacts.kept_copy(workspace, run.path)):
            shutil.rmtree(folder)
        run_job(run, workspace)
        assert [file.read_bytes() for file in files] == shared


@pytest.mark.slow
def test_a_run_that_fails_in_a_shared_process_costs_no_other(lab):
    (lab.root / "mine.py").write_text(
        "from noisylab.methods.contract import Method\n"
        "class Broken(Method):\n"
        "    name = label = 'broken'\n"
        "    def loss(self, batch):\n"
        "        raise ValueError('planted')\n"
    )
    table = {"noises": ["clean"], "methods": ["broken", "ce"], "seeds": [0, 1]}
    lab.edit({"plugins": ["mine.py"], "tables": {"t": table}})
    output = lab.snakemake(ok=False)
    assert "2 shared jobs" in output and "broken seed 1: ValueError: planted" in output
    assert lab.newly_trained() == ["ce/seed0", "ce/seed1"] and not (lab.root / "results/t.csv").exists()


def test_methods_label_noises_and_heads_share_features_and_an_image_noise_has_them_for_each_seed(lab):
    noises = ["clean", "0.4y", "pair-0.3", "0.3x", "0.2y+0.3x"]
    lab.edit({"tables": {"t": {"noises": noises, "seeds": [0, 1], "vary": {"network": ["linear", "mlp"]}}}})
    stems = sorted(job.path.rpartition("-")[0].split("/", 3)[3] for job in planned(lab, "features")[1])
    assert stems == ["0.3x/features0", "0.3x/features1", "clean/features0"]


def test_the_key_covers_the_backbone_its_size_and_the_requested_precision_but_not_its_place(lab):
    seen = [(keys(lab), keys(lab, "train"))]
    (lab.root / "backbone").rename(lab.root / "moved")
    lab.edit({"recipes": {"cycle": {"features": "./moved"}}, "cores": 2})
    assert (keys(lab), keys(lab, "train")) == seen[0]
    for change in ({"image_size": 32}, {"feature_precision": "float32"}, None):
        if change is None:
            config = lab.root / "moved/config.json"
            config.write_text(config.read_text().replace("0.6", "0.7"))
        lab.edit({"recipes": {"cycle": change or {}}})
        now = keys(lab), keys(lab, "train")
        assert not any(new & old for earlier in seen for new, old in zip(now, earlier, strict=True))
        seen.append(now)


def test_a_backbone_that_changes_while_a_job_waits_is_refused(lab):
    workspace, (job, _) = planned(lab, "features")
    config = lab.root / "backbone/config.json"
    config.write_text(config.read_text().replace("0.6", "0.7"))
    with pytest.raises(NoisylabError, match="has changed since this job was planned"):
        run_job(job, workspace)


def test_a_paused_job_embeds_no_image_twice_and_gives_the_bytes_of_a_whole_one(lab, embedded, monkeypatch):
    monkeypatch.setattr(features, "BATCHES_PER_PART", 2)
    workspace, (job, _) = planned(lab, "features")
    for _ in range(2):
        with pytest.raises(Paused):
            run_job(job, workspace, max_seconds=0)
    run_job(job, workspace)
    assert sum(embedded) == 180
    resumed = {file.name: file.read_bytes() for file in (lab.root / job.path).glob("*.npy")}
    shutil.rmtree(lab.root / job.path)
    shutil.rmtree(workspace.cache / "features")
    run_job(job, workspace)
    assert sum(embedded) == 360 and len(resumed) == 2
    assert resumed == {name: (lab.root / job.path / name).read_bytes() for name in resumed}


def test_the_time_left_of_a_resumed_job_comes_from_new_images_alone(lab, monkeypatch):
    monkeypatch.setattr(features, "BATCHES_PER_PART", 2)
    workspace, (job, _) = planned(lab, "features")
    for _ in range(2):
        with pytest.raises(Paused):
            run_job(job, workspace, max_seconds=0)
    counts = []
    monkeypatch.setattr(features, "show_progress", lambda *_: nullcontext(counts.append))
    run_job(job, workspace)
    assert (counts[0], counts[-1]) == (96, 180)


def test_a_higher_rate_embeds_only_the_images_that_it_adds(lab, embedded):
    lab.edit({"tables": {"t": {"noises": ["0.3x", "0.4x"]}}})
    workspace, (clean, *corrupted) = planned(lab, "features")
    run_job(clean, workspace)
    embedded.clear()
    for job in corrupted:
        run_job(job, workspace)
    assert sum(embedded) == 48


def test_a_damaged_part_of_the_journal_is_dropped(tmp_path):
    Journal(tmp_path).add([b"a" * 16], np.full((1, 64), 7, np.float16))
    (part,) = tmp_path.iterdir()
    Journal(tmp_path).add([b"b" * 15 + b"\0"], np.ones((1, 64), np.float16))
    part.write_bytes(part.read_bytes().replace(np.float16(7).tobytes() * 2, bytes(4), 1))
    (journal := Journal(tmp_path)).refresh()
    assert list(journal.rows) == [b"b" * 15 + b"\0"] and not part.exists()


def test_a_run_gets_the_features_of_its_corrupted_images_and_reads_no_image(lab, monkeypatch):
    lab.edit({"recipes": {"cycle": {"validation": 0}}})
    workspace, (run, _) = planned(lab, "train")
    for job in planned(lab, "features")[1] + planned(lab, "relabel")[1]:
        run_job(job, workspace)
    for tar in lab.root.glob("data/shards/**/*.tar"):
        tar.write_bytes(bytes(tar.stat().st_size))
    feeds, make = [], FeatureFeed.__init__
    monkeypatch.setattr(FeatureFeed, "__init__", lambda self, *given: feeds.append(self) or make(self, *given))
    run_job(run, workspace)
    assert "Rebuilding" not in lab.logs()

    clean, corrupted = (
        np.load(lab.root / run.inputs[role] / "train.features.npy") for role in ("features", "corrupted_features")
    )
    rows = np.isin(*(ShardedSplit(lab.root / run.inputs[role]).samples for role in ("clean", "images")))
    assert rows.sum() == 36 and (clean[rows] != corrupted).any(1).all()
    clean[rows] = corrupted
    expected = (clean - clean.mean(0, dtype=float)) / clean.std(0, dtype=float)
    np.testing.assert_allclose(feeds[0].features, expected, atol=1e-3)


def test_damaged_features_are_rebuilt_by_the_run_that_reads_them(lab):
    workspace, (first, second) = planned(lab, "train")
    run_job(first, workspace)
    file = lab.root / first.inputs["features"] / "test.features.npy"
    whole = file.read_bytes()
    file.write_bytes(whole[:-8] + bytes(8))
    run_job(second, workspace)
    assert file.read_bytes() == whole


@pytest.mark.parametrize("network", ["linear", "mlp"])
@pytest.mark.slow
def test_every_method_trains_a_head(lab, network):
    shared = {name: {"base": "confidence_lm", "ensemble": name} for name in ("dropout", "batch")}
    table = {"methods": [*METHODS, *shared], "noises": ["0.2y"]}
    lab.edit({"methods": shared, "tables": {"t": table}, "recipes": {"cycle": {"network": network, "epochs": 4}}})
    workspace, runs = planned(lab, "train")
    for run in runs:
        run_job(run, workspace)
    assert [Run(lab.root / run.path).summary["status"] for run in runs] == ["done"] * (len(METHODS) + 2)


def test_features_of_two_versions_of_the_weights_are_never_joined(lab):
    workspace, (run, _) = planned(lab, "train")
    for job in planned(lab, "features")[1]:
        run_job(job, workspace)
    facts = Manifest(lab.root / job.path).facts
    (lab.root / job.path / "done").unlink()
    write_manifest(lab.root / job.path, facts | {"weights": "later"})
    with pytest.raises(NoisylabError, match="embedded with different weights"):
        run_job(run, workspace)


@pytest.mark.parametrize("precision", ["float32", "int8"])
def test_features_that_are_not_finite_are_refused(lab, precision):
    tensors = load_file(weights := lab.root / "backbone/model.safetensors")
    tensors["blocks.1.mlp.fc1.weight"][0, 0] = torch.nan
    save_file(tensors, weights)
    lab.edit({"recipes": {"cycle": {"feature_precision": precision}}})
    workspace, (job, _) = planned(lab, "features")
    with pytest.raises(NoisylabError, match=r"\./backbone gives features that are not finite"):
        run_job(job, workspace)


def test_a_table_does_not_say_where_a_backbone_lies(lab):
    lab.edit({"recipes": {"cycle": {"features": str(lab.root / "backbone")}}})
    assert {cell.features for cell in lab.plan().table("t").cells} == {"backbone"}


def test_a_card_embeds_and_trains(lab):
    workspace, (run, _) = planned(lab, "train")
    with trainers_on_the_card():
        run_job(run, workspace)
    made = Run(lab.root / run.path).provenance
    assert (made["devices"], made["feature_precisions"], made["compile"]) == (["simulated GPU"], ["bfloat16"], False)


def test_the_features_of_large_private_images_stay_private(lab, tmp_path):
    folder = write_miniature("folder", tmp_path / "raw") | {"image_size": "native"}
    lab.edit({"datasets": {"mine": folder}, "tables": {"t": {"datasets": ["mine"]}}})
    workspace, (run, _) = planned(lab, "train")
    run_job(run, workspace)
    assert len(list(lab.root.glob("private/mine/*/features0-*/done"))) == 2 and not (lab.root / "data/shards").exists()


def test_views_differ_by_noise_of_the_asked_deviation():
    feed = FeatureFeed(np.ones((4, 300), np.float32), np.zeros(4), torch.device("cpu"), noise=0.5)
    steps = [np.zeros(200, int)]
    (first,), (again,), (other,), (plain,) = (feed.batches(steps, seed) for seed in ((0,), (0,), (1,), None))
    assert torch.equal(first.images, again.images) and not torch.equal(first.images, other.images)
    assert (plain.images == 1).all() and len(first.images.unique(dim=0)) > 195
    assert (float(first.images.mean()), float(first.images.std())) == pytest.approx((1, 0.5), abs=0.02)


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        ({"features": None}, r"recipes\.cycle: `network: mlp` needs `features`"),
        ({"network": "small_cnn"}, "the network is linear or mlp"),
        ({"features": "resnet18"}, r"recipes\.cycle\.features: 'resnet18' is not a pretrained .* \./FOLDER"),
        ({"features": "./absent"}, "the backbone ./absent is not a folder"),
        ({"features": "profiles/slurm"}, r"To use the folder, write \./profiles/slurm"),
        ({"weights": "w.safetensors"}, "brings its own weights"),
    ],
)
def test_a_mistake_is_named(lab, recipe, message):
    lab.edit({"recipes": {"cycle": recipe}})
    with pytest.raises(NoisylabError, match=message):
        planned(lab, "features")
