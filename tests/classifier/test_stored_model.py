"""What a stored model may hold, and that its two files belong together."""

import json
import shutil
from dataclasses import replace

import numpy as np
import onnx
import pytest
import torch
from PIL import Image
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from noisylab.audit.api import audit, export, predict, train
from noisylab.audit.train import learners
from noisylab.classifier.model import fixed_steps, load_classifier, read_card
from noisylab.datasets.value_range import ValueRange
from noisylab.errors import NoisylabError
from noisylab.features.embedding import Embedding, unit
from noisylab.features.exposure import BLENDED, blend_exposed_axes
from noisylab.features.ood_score import POOLED, Reference, pooled, ranks_for
from noisylab.migrations.model_reference import without_photos
from noisylab.training.loop import Trainer
from noisylab.utils.files import digest_file


@pytest.fixture(scope="module")
def quick(tiny):
    return tiny | {"head_only": True, "epochs": 2, "method": "ce"}


@pytest.fixture(scope="module")
def new(easy, quick, tmp_path_factory):
    train(easy.root, folder := tmp_path_factory.mktemp("new"), **quick)
    return folder


@pytest.fixture(scope="module")
def old(easy, quick, tmp_path_factory):
    """Of format 2, with each training photo's vector."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(learners, "FORMAT", 2)
        patch.setattr(learners, "pooled", lambda reference: reference)
        train(easy.root, folder := tmp_path_factory.mktemp("old"), **quick)
    return folder


def edit(folder, change):
    card = json.loads((folder / "model.json").read_text())
    for name, value in change.items():
        card[name] = card[name] | value if isinstance(value, dict) else value
    (folder / "model.json").write_text(json.dumps(card))


@pytest.mark.parametrize(
    "change",
    [
        {"classes": ["red", "green", "blue"]},
        {"temperature": 0.01},
        {"unknown_below": -1},
        {"unknown_below": None},
        {"combine": "logits"},
        {"precision": "auto"},
        {"widths": [1, 2]},
        {"format": 1},
        {"preprocessing": {"mean": [0, 0, 0]}},
        {"preprocessing": {"size": 64}},
        {"preprocessing": {"shrink_to": 300}},
    ],
    ids=str,
)
@pytest.mark.parametrize("model", ["old", "new"])
def test_an_edited_card_is_refused(change, model, easy, request, tmp_path):
    edit(folder := shutil.copytree(request.getfixturevalue(model), tmp_path / "m"), change)
    for command in (lambda: predict(folder, easy.root), lambda: export(folder, tmp_path / "m.onnx")):
        with pytest.raises(NoisylabError, match=rf"model\.json .* It has the {next(iter(change))}.* but they were"):
            command()


def test_a_card_of_format_1_is_checked_too_and_weights_need_their_header(old, tmp_path):
    later = ("precision", "combine", "temperature", "unknown_below", "sha256")
    card = {name: value for name, value in json.loads((old / "model.json").read_text()).items() if name not in later}

    def store(header):
        save_file({}, tmp_path / "model.safetensors", header)
        checksum = {"format": 1, "sha256": digest_file(tmp_path / "model.safetensors")}
        (tmp_path / "model.json").write_text(json.dumps(card | checksum, sort_keys=True, indent=8))

    store({"noisylab": json.dumps(card | {"format": 1})})
    assert read_card(tmp_path).classes == ["blue", "green", "red"]
    edit(tmp_path, {"classes": ["red", "green", "blue"]})
    with pytest.raises(NoisylabError, match="It has the classes"):
        read_card(tmp_path)
    store(None)
    with pytest.raises(NoisylabError, match="its header does not describe a model"):
        read_card(tmp_path)


@pytest.mark.parametrize("sizes", [(5,), (3, 3), (20, 1), (20, 17, 2, 1), (60, 43)])
def test_each_photo_is_a_fifth_of_one_mean_at_most(sizes):
    labels = np.repeat(range(len(sizes)), sizes)
    rng, ranks = np.random.default_rng(0), ranks_for(labels, len(sizes))
    vectors = unit(rng.normal(size=(len(sizes), 256))[labels] + rng.normal(size=(len(labels), 256)))
    means = pooled(Reference(vectors.astype(np.float16), ranks)).vectors.astype(float)
    parts = np.linalg.lstsq(vectors.T, means.T)[0]
    shares = parts / parts.sum(0)
    assert shares.max() < 1 / POOLED + 0.01 and ((shares > 0.05).sum(1) == 1).all()


def test_means_tell_strangers_as_the_photos_did():
    rng, labels = np.random.default_rng(0), np.repeat(range(4), (80, 60, 40, 2))
    centres = rng.normal(size=(5, 128))
    own, later, strange = (unit(centres[one] + rng.normal(size=(182, 128))) for one in (labels, labels, [4] * 182))
    exact = Reference(own.astype(np.float16), ranks_for(labels, 4))
    found = [[one.familiarity(some, labels) for some in (later, strange)] for one in (exact, pooled(exact))]
    assert np.abs(np.median(found[0], 1) - np.median(found[1], 1)).max() < 0.1
    assert np.quantile(found[1][0], 0.02) > found[1][1].max() and found[1][0][-2:].min() > np.median(found[1][1])


def with_one_odd_photo():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(2, 200))[np.arange(24) % 2] + 0.6 * rng.normal(size=(24, 200))
    features[0] = 3 * rng.normal(size=200)
    return features.astype(np.float32)


def test_no_principal_axis_is_one_photo():
    fitted = Embedding.fit(features := with_one_odd_photo(), [200])
    blended, odd = blend_exposed_axes(fitted, features), unit(features[0] - fitted.mean)
    before, after = (np.abs(unit(one.axes.T) @ odd) for one in (fitted, blended))
    assert before.max() > 0.95 and after.max() < 0.7
    # The axes that hold the photo have one scale, so no decomposition can tell its direction among them.
    scales = np.linalg.svd(blended.axes[:, :BLENDED], compute_uv=False)
    assert before.argmax() < BLENDED and scales == pytest.approx(scales[0], rel=1e-4)
    assert blend_exposed_axes(plain := Embedding.fit(features[1:], [200]), features[1:]) is plain


def test_only_a_blended_axis_gives_a_model_a_new_key(new, easy, quick, tmp_path, monkeypatch):
    monkeypatch.setattr(learners, "blend_exposed_axes", lambda fitted, _: replace(fitted, axes=-fitted.axes))
    train(easy.root, tmp_path, **quick)
    plain, blended = (json.loads((folder / "training.json").read_text()) for folder in (new, tmp_path))
    assert blended["identity"].keys() - plain["identity"].keys() == {"correction.photo-in-an-axis"}
    assert blended["keys"] != plain["keys"]


def test_an_old_models_exposed_axis_is_blended_and_its_head_follows(old):
    classifier, features = load_classifier(old), unit(with_one_odd_photo())
    classifier.embedding = before = Embedding.fit(features, [200])
    classifier.reference = Reference(features.astype(np.float16), classifier.reference.ranks)
    weight = np.random.default_rng(0).normal(size=(3, before.axes.shape[1])).astype(np.float32)
    classifier.members[0].weight.data = torch.from_numpy(weight)
    after = without_photos(classifier).embedding
    assert np.abs(unit(after.axes.T) @ unit(features[0] - after.mean)).max() < 0.8
    assert after.axes @ classifier.members[0].weight.data.numpy().T == pytest.approx(before.axes @ weight.T, abs=1e-4)


def test_train_replaces_an_old_models_vectors_without_training(old, new, easy, quick, tmp_path, monkeypatch):
    folder, photos = shutil.copytree(old, tmp_path / "m"), load_file(old / "model.safetensors")["reference.vectors"]
    answers = [[row[:] for row in predict(one, easy.root / "red", quiet=True).rows] for one in (old, new)]
    assert answers[0] == answers[1]
    monkeypatch.delattr(Trainer, "run")
    for _ in range(2):
        train(easy.root, folder, **quick)
        assert (folder / "model.safetensors").read_bytes() == (new / "model.safetensors").read_bytes()
    with safe_open(folder / "model.safetensors", "np") as file:
        assert len(file.get_tensor("reference.vectors")) == len(photos) // POOLED


@pytest.mark.slow
def test_export_passes_on_no_vector_of_an_old_model(old, tmp_path):
    export(old, tmp_path / "m.onnx")
    photos = load_file(old / "model.safetensors")["reference.vectors"]
    shapes = {tuple(tensor.dims) for tensor in onnx.load(tmp_path / "m.onnx").graph.initializer}
    assert (photos.shape[1], len(photos) // POOLED) in shapes and not any(len(photos) in shape for shape in shapes)


@pytest.mark.parametrize("head_only", [True, False])
def test_too_few_photos_to_pool_give_no_unknown(head_only, kit, quick, tmp_path):
    root = kit.fill(tmp_path / "photos", {"red": 3, "blue": 1})
    [warning] = train(root, tmp_path / "m", **quick | {"head_only": head_only}).warnings
    assert warning.startswith("Classes with only one picture: 'blue'.")
    assert not any(name.startswith("reference") for name in load_file(tmp_path / "m/model.safetensors"))
    assert [row.unknown for row in predict(tmp_path / "m", root, quiet=True).rows] == [None] * 4


def test_fine_tuning_stops_at_a_changed_file_and_goes_on_once_it_is_back(kit, quick, tmp_path, monkeypatch):
    root, run = kit.fill(tmp_path / "photos", {"red": 3, "blue": 3}), Trainer.run
    file, settings = root / "red/00.png", quick | {"head_only": False, "epochs": 1}
    content = file.read_bytes()
    with monkeypatch.context() as patch, pytest.raises(NoisylabError, match=r"00\.png has changed or gone"):
        patch.setattr(Trainer, "run", lambda *given: shutil.copy(root / "blue/00.png", file) and run(*given))
        train(root, tmp_path / "m", **settings)
    file.write_bytes(content)
    assert train(root, tmp_path / "m", **settings).images["train"] == 6


def scan(file, seed, high=4_095):
    file.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.random.default_rng(seed).integers(high, size=(32, 32), dtype=np.uint16)).save(file)
    return file


def test_an_upgraded_model_gets_its_range_and_an_exported_one_keeps_its_decoding(quick, tmp_path, monkeypatch):
    for seed in range(12):
        scan(tmp_path / f"scans/{seed % 2}/{seed}.png", seed)
    with monkeypatch.context() as patch:
        patch.setattr(learners, "FORMAT", 2)
        patch.setattr(learners, "pooled", lambda reference: reference)
        patch.setattr(learners, "fixed_steps", lambda head: fixed_steps(head) | {"value_range": None})
        train(tmp_path / "scans", folder := tmp_path / "m", **quick)
    assert read_card(folder).preprocessing.value_range is None
    dim, passed_on = scan(tmp_path / "dim.png", 0, 250), without_photos(load_classifier(folder))
    assert passed_on.card.format == 2 and passed_on.prepare(dim)[0].max() > 200
    monkeypatch.delattr(Trainer, "run")
    train(tmp_path / "scans", folder, **quick)
    assert (read_card(folder).format, read_card(folder).preprocessing.value_range) == (3, ValueRange(0, 4_095))


def test_an_old_fine_tuned_model_still_sees_only_the_centre(new):
    card = read_card(new).model_copy(update={"head_only": False})
    assert [step.kind for step in card.steps()[-1]] == ["squeeze", "resize"]
    assert card.model_copy(update={"format": 2}).steps()[-1][1:] == [("resize", 37), ("crop", 32)]


def test_the_default_model_holds_no_photos_vector(easy, tiny, tmp_path):
    features = audit(easy.root, tmp_path / "audit", **tiny).features.astype(np.float32)
    train(easy.root, tmp_path / "m", **tiny)
    tensors = load_file(tmp_path / "m/model.safetensors")
    own = {name for name in tensors if not name.startswith("extractor.")}
    assert own == {"members.0.weight", "members.0.bias", "reference.vectors", "reference.ranks"}
    assert len(tensors["reference.vectors"]) <= len(features) // POOLED
    for photos in (features, features - features.mean(0)):
        assert np.abs(unit(photos) @ unit(tensors["members.0.weight"]).T).max() < 0.8


def test_a_model_without_a_range_asks_for_one_unless_it_is_old(old, new, tmp_path):
    file = scan(tmp_path / "scans/dim.png", 0, 250)
    scan(tmp_path / "scans/bright.png", 1, 60_000)
    with pytest.raises(NoisylabError, match=r"no value range.*'dim\.png'.*--value-range"):
        predict(new, file, quiet=True)
    for model, options in ((new, {"value_range": (0, 4_095)}), (old, {})):
        alone, together = (predict(model, one, quiet=True, **options).rows[-1] for one in (file, file.parent))
        assert alone[:2] == together[:2] and alone.confidence == pytest.approx(together.confidence, abs=1e-3)
