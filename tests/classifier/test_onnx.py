"""A stored model as an ONNX file."""

import re

import numpy as np
import onnx
import onnxruntime
import pytest
from exported_files import assert_same_answers, assert_tells_nothing
from picture_files import png16
from PIL import Image

from noisylab.audit.api import export, train
from noisylab.classifier import onnx_model, onnx_trial
from noisylab.classifier.onnx_pixels import preprocessing
from noisylab.classifier.steps import Step, follow
from noisylab.datasets.images.decoder import decode
from noisylab.pipeline.commands.init import SOURCE

slow = pytest.mark.slow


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
    monkeypatch.setattr("noisylab.audit.train.fine_tuning.choose_part", lambda *_: "fine-tuned network")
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
    example = re.search(r"```python\n(import [^`]*?onnxruntime.*?)```", (SOURCE / "docs/shipping.md").read_text(), re.S)
    exec(example[1])
    printed = capfd.readouterr()
    assert printed.out.startswith(expected.rows[0].label) and "onnxruntime" not in printed.err
    for shape in ((8, 8), (8, 8, 3)):
        (tmp_path / "photo.jpg").write_bytes(png16(np.full(shape, 4_000)))
        with pytest.raises(ValueError, match="16-bit or float"):
            exec(example[1])
