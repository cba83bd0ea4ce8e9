import json
import re
import shutil
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
from miniatures import write_miniature
from PIL import Image
from workspaces import Lab

from noisylab.audit.api import export, predict, train
from noisylab.classifier import onnx_model, onnx_trial
from noisylab.classifier.onnx_pixels import preprocessing
from noisylab.classifier.steps import Step, follow
from noisylab.datasets.images.decoder import decode
from noisylab.errors import NoisylabError
from noisylab.pipeline.commands.init import SOURCE
from noisylab.pipeline.jobs.runner import run_job
from noisylab.pipeline.plan.due import WorkspaceState, due_specs
from noisylab.pipeline.store.specs import load_job
from noisylab.shards.read import ShardedSplit

slow = pytest.mark.slow


def assert_same_answers(model, file, images):
    session, expected = onnxruntime.InferenceSession(file), predict(model, images, probabilities=True, quiet=True)
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == expected.classes
    for image, row, chances in zip(images, expected.rows, expected.probabilities, strict=True):
        label, confidence, found, *unknown = session.run(None, {"image": np.asarray(image.convert("RGB"))})
        assert found == pytest.approx(chances, abs=0.01) and confidence == found.max()
        assert label.item() == expected.classes[found.argmax()]
        assert unknown == ([] if row.unknown is None else [row.unknown])
    return expected


def assert_tells_nothing(file, *private):
    """Of the folders of this machine, its source files, or the `private` names."""
    content, words = file.read_bytes(), (SOURCE, sys.prefix, "site-packages", '.py"', *private)
    assert [word for word in map(str, words) if word.encode() in content] == []


def test_notes_are_removed_at_any_depth():
    node = onnx.helper.make_node("Identity", ["a"], ["b"], doc_string="/home/anna")
    value = onnx.helper.make_tensor_value_info("b", onnx.TensorProto.FLOAT, [2])
    for part in (node, value):
        part.metadata_props.add(key="stack_trace", value="/home/anna")
    branch = onnx.helper.make_graph([node], "branch", [], [value])
    choice = onnx.helper.make_node("If", ["c"], ["b"], then_branch=branch, else_branch=branch)
    model = onnx.helper.make_model(onnx.helper.make_graph([choice], "main", [], [value]))
    model.functions.add(name="f", node=[node])
    before = model.graph.output[0].type.SerializeToString()
    onnx_model._remove_notes(model)
    assert b"anna" not in model.SerializeToString() and model.graph.output[0].type.SerializeToString() == before


def test_onnx_runtime_starts_with_its_telemetry_off(tmp_path, monkeypatch):
    (tmp_path / "onnxruntime.py").write_text(
        "import os\nraise SystemExit(f'got {os.environ[\"ORT_DISABLE_TELEMETRY\"]}')"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    with pytest.raises(onnx_trial.TrialError, match=r"^got 1$"):
        onnx_trial.probabilities(b"", np.zeros((1, 1, 3), np.uint8))


@pytest.mark.parametrize("shape", [(40, 40), (31, 200), (333, 250), (9, 14)])
@pytest.mark.parametrize("kinds", ["squeeze resize", "middle square", "middle crop", "square grey"])
def test_onnx_prepares_a_picture_as_pillow_does(shape, kinds):
    pixels, steps = (
        np.random.default_rng(0).integers(256, size=(*shape, 3), dtype=np.uint8),
        [Step(kind, 28) for kind in kinds.split()],
    )
    session = onnxruntime.InferenceSession(preprocessing(224, {"out": steps}, 9).SerializeToString())
    found, expected = (
        session.run(None, {"image": pixels})[0][0],
        follow(steps, decode(Image.fromarray(pixels), short_side=224)),
    )
    assert np.abs(found.transpose(1, 2, 0) - expected).max() <= 1


@pytest.mark.parametrize("head_only", [True, pytest.param(False, marks=slow)])
def test_onnx_runtime_gives_the_answers_of_predict(head_only, easy, tiny, kit, tmp_path, monkeypatch, capfd):
    train(easy.root, tmp_path / "model", head_only=head_only, epochs=None if head_only else 1, compare=False, **tiny)
    with monkeypatch.context() as patch:  # A program may have started ONNX Runtime with its telemetry on.
        patch.delattr(onnxruntime, "InferenceSession")
        export(tmp_path / "model", tmp_path / "model.onnx")
    images = [kit.draw(colour, 300, side) for colour in ("red", "blue", "gold") for side in (48, 500)]
    images += [images[0].resize((300, 40)), Image.new("RGB", (20, 30), "magenta")]
    expected = assert_same_answers(tmp_path / "model", tmp_path / "model.onnx", images)
    assert {row.unknown for row in expected.rows} == {True, False}
    for name in ("model.onnx", "model/model.json", "model/model.safetensors"):
        assert_tells_nothing(tmp_path / name, tmp_path.parent, "red/00", "00.png")

    images[0].save(tmp_path / "photo.jpg", "PNG")
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(import [^`]*?onnxruntime.*?)```", (SOURCE / "docs/shipping.md").read_text(), re.S)[1])
    printed = capfd.readouterr()
    assert printed.out.startswith(expected.rows[0].label) and "onnxruntime" not in printed.err


def finished_run(tmp_path, *overrides):
    table = {"t": {"noises": ["0.2y"], "methods": ["ce"]}}
    lab = Lab(tmp_path / "lab", {"keep_weights": True, "cores": 1, "tables": table}, *overrides)
    plan = lab.plan()
    for spec in due_specs(WorkspaceState(plan), ["t"]):
        if (job := load_job(lab.root / spec)).kind != "render":
            run_job(job, plan.workspace)
    return lab, lab.one("runs/*/*/*/seed0-*")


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


def test_a_run_on_a_folder_is_graded_by_its_true_labels_and_divides_no_group(easy, tmp_path):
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
