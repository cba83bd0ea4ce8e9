"""A table's run as a stored model."""

import shutil

import numpy as np
import pytest
from exported_files import assert_same_answers, assert_tells_nothing, finished_run
from miniatures import write_miniature
from photo_fixtures import easy  # noqa: F401
from PIL import Image

from noisylab.audit.api import export, predict
from noisylab.datasets.images.decoder import decode
from noisylab.errors import NoisylabError
from noisylab.shards.read import ShardedSplit

slow = pytest.mark.slow


@pytest.mark.parametrize(
    ("method", "recipe"),
    [
        ("dividemix", {}),
        ("ccr", {"features": "../backbone", "network": "mlp", "hidden": 16, "feature_precision": "float32"}),
        pytest.param(
            "confidence_lm",
            {"network": "test_vit", "weights": "../backbone/model.safetensors", "epochs": 1},
            marks=slow,
        ),
        pytest.param("ce", {"image_size": 40}, marks=slow),
    ],
)
def test_a_run_predicts_as_a_model_what_it_did_as_a_run(method, recipe, backbone_folder, tmp_path):
    shutil.copytree(backbone_folder, tmp_path / "backbone")
    lab, run = finished_run(
        tmp_path, {"recipes": {"cycle": recipe | {"validation": 0}}, "tables": {"t": {"methods": [method]}}}
    )
    export(run, tmp_path / "model", quiet=True)
    for name in ("model.json", "model.safetensors"):
        assert_tells_nothing(tmp_path / "model" / name, tmp_path, "../backbone")
    images = [Image.fromarray(one[..., 0]) for one in ShardedSplit(lab.one("data/shards/*/clean-*")).array()]
    rows, scores = predict(tmp_path / "model", images, quiet=True).rows, np.load(run / "scores.npz")
    assert [row.confidence for row in rows] == pytest.approx(scores["max_confidence"], abs=2e-3)


@slow
def test_a_run_on_large_photos_becomes_onnx(tmp_path):
    mine = {key: str(value) for key, value in write_miniature("folder", tmp_path).items()} | {"image_size": "native"}
    _, run = finished_run(
        tmp_path,
        {"datasets": {"mine": mine}, "recipes": {"cycle": {"image_size": 32}}, "tables": {"t": {"datasets": ["mine"]}}},
    )
    export(run, tmp_path / "model")
    export(run, tmp_path / "run.onnx")
    images = [Image.fromarray(decode(file)) for file in sorted(tmp_path.rglob("*.jpg"))[:4]]
    assert len(assert_same_answers(tmp_path / "model", tmp_path / "run.onnx", images).rows) == 4


def test_a_run_without_weights_says_how_to_get_them(tmp_path):
    with pytest.raises(NoisylabError, match="keep_weights: true"):
        export(finished_run(tmp_path, {"keep_weights": False})[1], tmp_path / "model")


def test_a_run_on_a_folder_is_graded_by_its_true_labels_and_divides_no_group(easy, tmp_path):  # noqa: F811
    paths = sorted(file.relative_to(easy.root).as_posix() for file in easy.root.glob("*/*"))
    rows = [
        (path, label, path[-6:], easy.flips.get(path, label), "test" if "/29" in path else "")
        for path in paths
        for label in path.split("/")[:1]
    ]
    (tmp_path / "list.csv").write_text("\n".join(["Datei,label,group,true_label,split", *map(",".join, rows)]))
    mine = {"kind": "folder", "path": str(easy.root), "labels": "../list.csv", "path_column": "Datei", "image_size": 16}
    table = {"t": {"datasets": ["mine"], "noises": ["clean"]}}
    _, run = finished_run(
        tmp_path, {"datasets": {"mine": mine}, "recipes": {"cycle": {"validation": 0.2}}, "tables": table}
    )
    scores, pool = np.load(run / "scores.npz"), [row for row in rows if not row[4]]
    learnt = [pool[number] for number in scores["sample"]]
    assert scores["flipped"].tolist() == [row[1] != row[3] for row in learnt] and scores["flipped"].any()
    assert {row[2] for row in learnt}.isdisjoint(row[2] for row in pool if row not in learnt) and len(learnt) < len(
        pool
    )
