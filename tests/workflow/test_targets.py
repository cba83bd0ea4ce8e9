"""Every target, every reader and pretrained backbones, through the real Snakefile."""

import functools
import http.server
import json
import subprocess
import sys
import threading

import numpy as np
import pytest
import timm
import torch
import webdataset
from miniatures import write_miniature
from PIL import Image
from safetensors.torch import load_file, save_file
from workspaces import Lab

from noisylab.datasets.registry import SOURCES
from noisylab.noise.names import CORRUPTIONS
from noisylab.pipeline.store.specs import Bundle
from noisylab.results.run import Run

pytestmark = pytest.mark.slow


def only(datasets, noises, methods=("ce",)):
    return {"datasets": list(datasets), "noises": list(noises), "methods": list(methods), "seeds": [0]}


def test_every_target_on_a_tiny_grid(tmp_path):
    dual = ("table1", "table3", "table4", "detection", "uncertainty", "ensemble_size")
    noises = dict.fromkeys(dual, "0.4y+0.3x") | {
        "label_noise": "0.4y",
        "cycle_table1": "0.4y",
        "cycle_table2": "randmat-0.4",
    }
    noises |= dict.fromkeys(("cycle_table3", "cycle_estimators", "cycle_weights", "leaderboard"), "pair-0.4")
    tables = {name: {"noises": [noise]} for name, noise in noises.items()} | {
        "t": only(["fashion_sample"], ["pair-0.4"])
    }
    for name in ("cycle_table1", "cycle_table2"):  # Their methods are those of cycle_table3.
        tables[name]["methods"] = ["ce", "ccr"]
    lab = Lab(tmp_path / "lab", {"datasets": {"fashion_sample": {"train_size": 200}}, "tables": tables})
    plan = lab.plan()
    lab.edit({"targets": plan.target_names})
    lab.specs()  # Most runs share one start, which would otherwise be nearly all of this test's time.
    Bundle([run.target for run in plan.runs(plan.table_names)[4:]], 60).freeze(lab.root / "bundle.json")
    lab.run("noisylab", "bundle", "bundle.json")
    lab.snakemake("all")
    assert len(lab.newly_trained()) == len(plan.runs(plan.table_names))
    for name in plan.table_names:
        rows = lab.rows(name)
        assert len(rows) == len(plan.table(name).cells)
        assert {(row["status"], row["preset"], row["published_best"]) for row in rows} == {("done", "demo", "")}
    for figure in ("figure3", "cycle_figure2"):
        assert np.asarray(Image.open(lab.root / "results" / f"{figure}.png").convert("L")).std() > 10
    assert "instance-0.3 noise stands in for real-world noise" in (lab.root / "results" / "table2.md").read_text()
    assert "soft targets" in (lab.root / "results" / "cycle_table3.md").read_text()
    report = (lab.root / "results" / "report.html").read_text()
    assert all(plan.table(name).title.split(":")[0] in report for name in plan.table_names)
    assert "Nothing to be done" in lab.snakemake("all")

    lab.edit({"tables": {"cycle_weights": {"tune": "last"}}})
    lab.snakemake("results/cycle_weights.csv")
    (tuned,) = lab.rows("cycle_weights")
    runs = lab.rows("cycle_weights.runs")
    assert tuned["setting"] == max(runs, key=lambda run: float(run["validation"]))["setting"]
    assert len(runs) == 5 and not lab.newly_trained()


def test_each_reader_takes_a_miniature_to_a_table(tmp_path):
    names = [name for name in (*SOURCES, "folder") if name != "fashion_sample"]
    datasets = {name: write_miniature(name, tmp_path / "raw") | {"image_size": "native"} for name in names}
    tables = {
        "t": only(names, ["clean"]),
        "human": only(["cifar10"], ["human-worst"]),
        "fine": only(["cifar100"], ["human-fine+0.2x"]),
        "streamed": only(["webvision50"], ["instance-0.3+0.5x"], ["dividemix_ccr"]),
    }
    recipes = {"cycle": {"image_size": 24, "batch_size": 16}}
    corruptions = {"names": list(CORRUPTIONS)}
    lab = Lab(
        tmp_path / "lab",
        {
            "datasets": datasets,
            "tables": tables,
            "targets": list(tables),
            "recipes": recipes,
            "corruptions": corruptions,
        },
    )
    lab.snakemake("all")
    rows = lab.rows()
    assert [(row["dataset"], row["test_set"]) for row in rows] == [
        (name, test_set) for name in names for test_set in (SOURCES[name].test_sets if name in SOURCES else ["test"])
    ]
    assert all(row["status"] == "done" and row["selected"] for name in tables for row in lab.rows(name))
    assert all(row["partial_data"] == str(row["dataset"] != "folder").lower() for row in rows)
    assert sorted(path.name for path in (lab.root / "private").iterdir()) == [
        "clothing1m",
        "folder",
        "food101n",
        "webvision50",
    ]
    assert Run(lab.one("runs/cifar10/human-worst/*/*")).scores()["flipped"].any()
    assert len(Run(lab.one("runs/clothing1m/*/*/*")).scores()["sample"]) == 60  # It has a validation set of its own.
    shard = str(lab.one("private/folder/clean-*/train-*.tar"))
    sample = next(iter(webdataset.WebDataset([shard], shardshuffle=False).decode("rgb8")))
    assert sample["json"]["origin"].endswith(".0 (red).jpg") and sample["jpg"].ndim == 3


def test_disjoint_noises_fall_on_different_samples(tmp_path):
    lab = Lab(
        tmp_path / "lab",
        {"corruptions": {"disjoint": True}, "tables": {"t": only(["fashion_sample"], ["0.6y+0.4x", "0.94y"])}},
    )
    assert "no longer dominates" in lab.snakemake()
    scores = Run(lab.one("runs/*/0.6y+0.4x/*/*")).scores()
    assert (scores["flipped"] ^ scores["corrupted"]).all()
    assert "no longer dominates" in (lab.root / "results" / "t.md").read_text()


def test_the_real_samples_reach_a_table(tmp_path, real_data):
    subprocess.run([sys.executable, real_data / "unpack.py", tmp_path / "raw"], check=True)
    photos = tmp_path / "raw" / "cifar10n"
    datasets = {
        "cifar100": {"path": tmp_path / "raw", "human_labels": real_data / "cifar100" / "CIFAR-100_human.pt"},
        "tiny_imagenet": {"path": real_data / "tiny-imagenet-200"},
        "photos": {
            "kind": "folder",
            "path": photos,
            "labels": photos / "train-worse_label.csv",
            "test_labels": photos / "test-clean_label.csv",
        },
    }
    datasets = {name: {key: str(value) for key, value in section.items()} for name, section in datasets.items()}
    tables = {"t": only(["tiny_imagenet", "photos"], ["clean"]), "human": only(["cifar100"], ["human-fine"])}
    lab = Lab(
        tmp_path / "lab",
        {
            "datasets": datasets,
            "tables": tables,
            "targets": list(tables),
            "recipes": {"cycle": {"widths": [8, 16, 16], "epochs": 3}},
        },
    )
    lab.snakemake("all")
    (tiny, folder), (cifar,) = lab.rows(), lab.rows("human")
    assert float(tiny["last"]) > 15 and float(folder["last"]) > 15 and float(cifar["last"]) > 5
    assert (tiny["partial_data"], cifar["partial_data"]) == ("true", "false")
    assert json.loads(lab.one("data/shards/cifar100/human-fine/*/manifest.json").read_text())["realised_rate"] == 0.402


def test_a_download_is_a_job_and_a_missing_file_gives_the_manual_route(tmp_path, real_data):
    section = {"path": write_miniature("cifar100", tmp_path / "raw")["path"]}
    lab = Lab(
        tmp_path / "lab", {"datasets": {"cifar100": section}, "tables": {"t": only(["cifar100"], ["human-fine"])}}
    )
    (download,) = (spec for spec in lab.specs() if "data/raw" in spec)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=real_data)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        target = download.removeprefix("state/specs/").replace(".json", "/done")
        lab.env["NOISYLAB_MIRROR"] = f"http://127.0.0.1:{server.server_port}/absent"
        assert "data/raw/cifar100" in lab.run("noisylab", "job", download, ok=False)
        lab.env["NOISYLAB_MIRROR"] = f"http://127.0.0.1:{server.server_port}/cifar100"
        lab.snakemake(target)
        server.shutdown()
    fetched = lab.root / "data" / "raw" / "cifar100" / "CIFAR-100_human.pt"
    assert fetched.read_bytes() == (real_data / "cifar100" / "CIFAR-100_human.pt").read_bytes()


def test_local_weights_count_by_content(tmp_path):
    recipe = {"network": "test_resnet", "weights": "weights.safetensors", "image_size": 32, "lr": 1e-30, "epochs": 1}
    lab = Lab(
        tmp_path / "lab", {"recipes": {"cycle": recipe}, "keep_weights": True, "tables": {"t": {"methods": ["ce"]}}}
    )
    weights = timm.create_model("test_resnet").state_dict()
    save_file(weights, lab.root / "weights.safetensors")
    assert lab.build() == ["ce/seed0"]
    trained = load_file(lab.one("runs/*/*/*/*/weights.safetensors"))
    assert trained["0.networks.0.body.conv1.0.weight"].equal(weights["conv1.0.weight"])
    (lab.root / "weights.safetensors").rename(lab.root / "moved.safetensors")
    lab.edit({"recipes": {"cycle": {"weights": "moved.safetensors"}}})
    assert lab.build() == []
    save_file(timm.create_model("resnet10t").state_dict(), lab.root / "moved.safetensors")
    assert "moved.safetensors does not fit test_resnet" in lab.snakemake(ok=False)


def test_named_weights_are_fetched_before_training_which_needs_no_network(tmp_path):
    recipe = {"network": "resnet18.a1_in1k", "lr": 1e-30, "epochs": 1}
    lab = Lab(
        tmp_path / "lab",
        {"recipes": {"cycle": recipe}, "keep_weights": True, "tables": {"t": only(["fashion_sample"], ["clean"])}},
    )
    try:
        published = timm.create_model("resnet18.a1_in1k", pretrained=True)
    except Exception as error:
        pytest.skip(f"needs the weights of resnet18.a1_in1k from Hugging Face: {error}")
    lab.snakemake("data")
    assert "weights of resnet18.a1_in1k" in (lab.root / "data.lock").read_text()
    lab.env |= {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "empty"), "HF_HUB_CACHE": str(tmp_path / "empty")}
    assert lab.build() == ["ce/seed0"]
    trained = load_file(lab.one("runs/*/*/*/*/weights.safetensors"))
    torch.testing.assert_close(
        trained["0.networks.0.body.layer4.1.conv2.weight"], published.layer4[1].conv2.weight.data
    )
