"""`noisylab evaluate`, and the list by which it recognises training images."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image, ImageOps
from typer.testing import CliRunner

from noisylab.audit.api import evaluate, predict, train
from noisylab.classifier import figures
from noisylab.cli import app
from noisylab.errors import NoisylabError
from noisylab.features.extractor import Extractor


@pytest.fixture(scope="module")
def model(easy, tiny, tmp_path_factory):
    train(easy.root, folder := tmp_path_factory.mktemp("model"), **tiny)
    return folder


@pytest.fixture
def new(kit, tmp_path):
    """Six red and four blue images that no model has seen. Two of the red ones are labelled blue."""
    for number, (label, colour) in enumerate([("red", "red")] * 4 + [("blue", "red")] * 2 + [("blue", "blue")] * 4):
        (tmp_path / "new" / label).mkdir(parents=True, exist_ok=True)
        kit.draw(colour, 700 + number).save(tmp_path / "new" / label / f"{number}.png")
    return tmp_path / "new"


@pytest.fixture
def score(model, tiny):
    return lambda *given, model=model, **more: evaluate(model, *given, cache=tiny["cache"], quiet=True, **more)


def test_the_command_writes_metrics_a_matrix_and_the_mistakes(model, new, tiny, kit, tmp_path):
    (new / "red/broken.png").touch()
    out = tmp_path / "out"
    run = CliRunner().invoke(app, ["evaluate", *map(str, (model, new, "--out", out, "--cache", tiny["cache"]))])
    assert run.exit_code == 0 and "83.3 %, 95 % interval" in run.stdout
    assert [line.split() for line in run.stdout.splitlines() if "blue" in line] == [["blue", "66.7", "%", "100.0", "%"]]
    metrics = json.loads((out / "metrics.json").read_text())
    assert (metrics["accuracy"], metrics["balanced_accuracy"]) == pytest.approx((0.8, 5 / 6))
    assert metrics["recall"] == pytest.approx({"blue": 4 / 6, "red": 1})
    assert metrics["precision"] == pytest.approx({"blue": 1, "red": 4 / 6})
    assert (metrics["seen_in_training"], metrics["fair"]) == (0, None)
    assert (out / "confusion.csv").read_text() == "label,blue,green,red\nblue,4,0,2\ngreen,0,0,0\nred,0,0,4\n"
    confidence = {row.path: row.confidence for row in predict(model, new, quiet=True).rows}
    worst = sorted(["blue/4.png", "blue/5.png"], key=confidence.get, reverse=True)
    assert [row["path"] for row in kit.read_csv(out / "mistakes.csv")] == worst
    assert kit.read_csv(out / "rejected.csv") == [{"path": "red/broken.png", "reason": "the file is empty"}]
    assert "/mistakes.png" in (out / ".gitignore").read_text()
    for name in ("confusion.png", "mistakes.png"):
        with Image.open(out / name) as picture:
            assert len(picture.getcolors(2**24)) > 50


def test_training_images_are_named_whatever_they_are_called(score, easy, new, kit, tmp_path):
    shutil.copy(easy.root / "red/03.png", new / "red/renamed.png")
    with Image.open(easy.root / "blue/07.png") as image:
        image.resize((64, 64)).save(new / "blue/resized.jpg", quality=90)
    kit.draw("red", 900).save(new / "red/04.png")  # It has only the name of a training image.
    result = score(new, tmp_path / "out")
    assert result.seen_in_training == {"blue/resized.jpg": "blue/07.png", "red/renamed.png": "red/03.png"}
    assert (result.images, result.fair.images) == (13, 11) and "'red/renamed.png'" in result.warnings[0]
    assert [row["path"] for row in kit.read_csv(tmp_path / "out/seen_in_training.csv")] == [*result.seen_in_training]


@pytest.mark.parametrize("mirror", [True, False])
def test_edited_training_images_are_named_as_the_audit_would(score, tiny, kit, tmp_path, mirror):
    kit.fill(tmp_path / "photos", {"red": 8, "blue": 8}, side=128)
    train(tmp_path / "photos", tmp_path / "model", mirror=mirror, **tiny)
    edits = {"mirrored": ImageOps.mirror, "trimmed": lambda image: ImageOps.crop(image, 5)}
    (tmp_path / "test/red").mkdir(parents=True)
    kit.draw("red", 900, 128).save(tmp_path / "test/red/new.png")
    for number, (name, edit) in enumerate(edits.items()):
        with Image.open(tmp_path / f"photos/red/0{number}.png") as image:
            edit(image).save(tmp_path / f"test/red/{name}.png")
    result = score(tmp_path / "test", model=tmp_path / "model")
    assert result.seen_in_training == {"red/trimmed.png": "red/01.png"} | (
        {"red/mirrored.png": "red/00.png"} if mirror else {}
    )


def test_features_come_from_the_cache_while_the_backbones_file_is_there(score, model, easy, new, tmp_path, monkeypatch):
    embedded, forward = [], Extractor.forward
    monkeypatch.setattr(Extractor, "forward", lambda *given: embedded.append(len(given[1])) or forward(*given))
    cached = score(new)
    embedded.clear()
    assert score(new).mistakes == cached.mistakes and score(easy.root).images == 95 and not embedded
    listed = json.loads((shutil.copytree(model, tmp_path / "m") / "trained_on.json").read_text())
    listed["backbone"]["path"] = str(new / "red/0.png")
    (tmp_path / "m/trained_on.json").write_text(json.dumps(listed))
    afresh = score(new, model=tmp_path / "m")
    assert afresh.mean_confidence == pytest.approx(cached.mean_confidence, abs=1e-3)
    assert "duplicates of training images are not recognised" in afresh.warnings[0]
    assert sum(embedded) == 10


def test_the_refitted_validation_images_count_as_trained_on(score, model, easy, kit):
    kept = {row["path"] for row in kit.read_csv(model / "split.csv") if row["split"] in ("train", "validation")}
    assert score(easy.root).seen_in_training.keys() == kept


def test_a_shared_model_tells_nothing_of_its_images(score, model, easy, tmp_path):
    (shared := tmp_path / "shared").mkdir()
    listed = json.loads((model / "trained_on.json").read_text())
    for name in ("model.json", "model.safetensors"):
        content = shutil.copy(model / name, shared / name).read_bytes()
        for digest in listed["digests"].values():
            assert digest[:16].encode() not in content and bytes.fromhex(digest[:16]) not in content
    assert "/trained_on.json" in (model / ".gitignore").read_text()
    result = score(easy.root, model=shared)
    assert result.seen_in_training is None and "cannot check whether" in result.warnings[0]
    (shared / "trained_on.json").write_text(json.dumps(listed | {"model_sha256": "of another model"}))
    assert score(easy.root, model=shared).seen_in_training is None


def test_a_class_that_the_model_lacks_counts_as_mistakes(score, new, kit, tmp_path):
    kit.fill(new, {("=$gold$", "gold"): 2})
    result = score(new, tmp_path / "out")
    assert (result.accuracy, result.fair.accuracy, result.recall["=$gold$"]) == pytest.approx((8 / 12, 0.8, 0))
    assert result.missing_classes == ["=$gold$"] and "'=$gold$'" in result.warnings[0]
    assert kit.read_csv(tmp_path / "out/confusion.csv")[-1]["label"] == "'=$gold$"


def test_a_list_and_an_archive_give_what_the_folders_do(score, new, tmp_path):
    rows = [f"{file.parent.name}/{file.name};{file.parent.name};test" for file in sorted(new.glob("*/*"))]
    (tmp_path / "list.csv").write_text("\n".join(["file;class;split", *rows, "red/gone.png;red;train"]), "utf-8-sig")
    archive = shutil.make_archive(tmp_path / "packed", "zip", new)
    assert score(new, labels=tmp_path / "list.csv").recall == score(archive).recall == score(new).recall


def test_of_several_splits_only_the_test_split_is_scored(score, new, easy, tmp_path):
    shutil.copytree(new, tmp_path / "divided/test")
    shutil.copytree(easy.root, tmp_path / "divided/train")
    result = score(tmp_path / "divided")
    assert (result.images, result.seen_in_training) == (10, {})


def test_bad_input_is_refused_before_anything_is_written(score, new, kit, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/metrics.json").write_text("{}")
    calls = {
        "none is among": lambda: score(kit.fill(tmp_path / "other", {"gold": 1}), tmp_path / "out"),
        "looks like the training class 'red'": lambda: score(
            kit.fill(tmp_path / "typo", {("Red", "red"): 1, "blue": 1}), tmp_path / "out"
        ),
        "holds no model.json": lambda: score(new, tmp_path / "out", model=new),
        "lies among the photos": lambda: score(new, new / "red/out"),
        "did not write it": lambda: score(new, tmp_path / "mine"),
    }
    for message, call in calls.items():
        with pytest.raises(NoisylabError, match=message):
            call()
    assert not (tmp_path / "out").exists() and (tmp_path / "mine/metrics.json").read_text() == "{}"


def test_a_matrix_of_many_classes_shows_the_confused_ones(monkeypatch):
    counts = 5 * np.eye(300, dtype=int)
    counts[250, 299] = 3
    monkeypatch.setattr(figures, "_png", lambda figure: [one.get_text() for one in figure.axes[0].get_yticklabels()])
    shown = figures.confusion_picture(counts, list(map(str, range(300))))
    assert len(shown) == figures.MOST_CLASSES and shown[-2:] == ["250", "299"]
