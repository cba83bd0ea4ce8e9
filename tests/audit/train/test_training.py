import json
import shutil

import numpy as np
import pytest
from PIL import ExifTags, Image
from safetensors import safe_open

from noisylab.audit.api import predict, train
from noisylab.audit.scan.copies import find_copies
from noisylab.audit.train import samples
from noisylab.errors import NoisylabError
from noisylab.methods.registry import find_methods
from noisylab.training.loop import Trainer


@pytest.fixture(scope="module")
def quick(tiny):
    return tiny | {"head_only": True, "epochs": 8}


@pytest.fixture(scope="module")
def model(easy, quick, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    train(easy.root, folder, **quick)
    return folder


def truth(easy, path):
    return easy.flips.get(path, path.split("/")[0])


def test_the_model_corrects_the_labels_it_was_given(model, easy, kit, tmp_path):
    predict(model, easy.root, tmp_path / "p.csv", quiet=True)
    rows = kit.read_csv(tmp_path / "p.csv")
    assert list(rows[0]) == ["path", "label", "confidence", "unknown"] and len(rows) == 95
    assert all(row["label"] == truth(easy, row["path"]) and 0.5 < float(row["confidence"]) <= 1 for row in rows)
    assert [path.name for path in tmp_path.glob("[!.]*")] == ["p.csv"]


def test_the_folder_describes_itself(model):
    card, summary = (json.loads((model / name).read_text()) for name in ("model.json", "training.json"))
    assert (card["format"], card["classes"], card["preprocessing"]["size"]) == (3, ["blue", "green", "red"], 32)
    with safe_open(model / "model.safetensors", "pt") as file:
        assert json.loads(file.metadata()["noisylab"]) | {"sha256": card["sha256"]} == card
    assert summary["accuracy"].keys() == summary["cross_entropy"].keys() == {"validation"}
    assert not (model / ".checkpoints").exists()


@pytest.mark.parametrize("head_only", [True, False])
def test_predict_gives_the_accuracy_that_train_reports(head_only, photos, tiny, kit, tmp_path):
    """The test set lacks a class, has one of its own, repeats a training image, and has two wrong labels."""
    labels = {f"test/{number}.png": ("blue", "red")[number % 2] for number in range(10)}
    (photos / "test").mkdir()
    for number, (path, colour) in enumerate(labels.items()):
        kit.draw("green" if number < 2 else colour, 200 + number).save(photos / path)
    shutil.copy(photos / "test/5.png", photos / "red/leak.png")
    kit.draw("gold", 0).save(photos / "test/gold.png")
    rows = "".join(f"{path},{label}\n" for path, label in labels.items())
    (tmp_path / "test.csv").write_text(f"path,label\n{rows}test/gold.png,gold\n")
    settings = {"test_labels": tmp_path / "test.csv", "head_only": head_only, "epochs": 10, "method": "gce"}
    result = train(photos, tmp_path / "m", **tiny, **settings, compare=False)
    predicted = {row.path: row.label for row in predict(tmp_path / "m", photos, quiet=True).rows}
    assert result.accuracy["test"] == 10 * sum(predicted[path] == label for path, label in labels.items()) == 80
    assert (result.classes, result.cross_entropy, result.images["suspect"]) == (["blue", "green", "red"], {}, 0)
    assert [row["path"] for row in kit.read_csv(tmp_path / "m/rejected.csv")] == ["red/leak.png", "test/gold.png"]
    leak, only_in_test = result.warnings
    assert "'red/leak.png'" in leak and "left out of it: 'gold'" in only_in_test


@pytest.mark.parametrize("method", [None, "confidence_lm"])
def test_a_rare_class_is_learnt(method, photos, quick, kit, tmp_path):
    kit.fill(photos, {"gold": 2})
    train(photos, tmp_path / "m", **quick, method=method, compare=False)
    unseen = kit.fill(tmp_path / "new", {"gold": 12})
    assert [row.label for row in predict(tmp_path / "m", unseen, quiet=True).rows] == ["gold"] * 12


def test_decisions_reach_the_training(easy, quick, kit, tmp_path):
    (tmp_path / "d.csv").write_text("path,decision,label\nred/a.png,relabel,blue\nred/b.png,keep\ngreen/c.png,drop\n")
    train(easy.root, tmp_path, **quick | {"epochs": 1}, decisions=tmp_path / "d.csv")
    rows = {row["path"]: row for row in kit.read_csv(tmp_path / "split.csv")}
    assert (
        rows["red/a.png"]["label"] == "blue" and rows["red/b.png"]["split"] != "suspect" and "green/c.png" not in rows
    )


@pytest.mark.parametrize("head_only", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_a_resumed_run_equals_an_unbroken_one(head_only, easy, tiny, tmp_path, monkeypatch):
    monkeypatch.setattr("noisylab.audit.train.fine_tuning.choose_part", lambda *_: "fine-tuned network")
    settings, epochs, train_epoch = tiny | {"head_only": head_only, "epochs": 3}, [], Trainer.train_epoch
    whole = train(easy.root, tmp_path / "whole", **settings)

    def counted(trainer, *arguments):
        epochs.append(len(trainer.progress.history))
        if len(epochs) == 2:
            raise KeyboardInterrupt
        train_epoch(trainer, *arguments)

    monkeypatch.setattr(Trainer, "train_epoch", counted)
    with pytest.raises(KeyboardInterrupt):
        train(easy.root, tmp_path / "broken", **settings)
    assert not (tmp_path / "broken/model.json").exists()
    for _ in range(2):  # The second finds it finished.
        assert train(easy.root, tmp_path / "broken", **settings) == whole
        assert epochs == [0, 1, 1, 2] + [0, 1, 2] * head_only
    assert len({(tmp_path / name / "model.safetensors").read_bytes() for name in ("whole", "broken")}) == 1


def test_a_changed_label_trains_again(model, photos, quick, tmp_path):
    folder = shutil.copytree(model, tmp_path / "m")
    (photos / "red/a.png").rename(photos / "blue/a.png")
    (photos / "green").rename(photos / "lime")
    assert train(photos, folder, **quick).classes == ["blue", "lime", "red"]
    assert predict(folder, photos / "lime/00.png", quiet=True).rows[0][:2] == ("00.png", "lime")


@pytest.mark.slow
@pytest.mark.parametrize("method", find_methods())
def test_every_method_trains_a_head(method, easy, quick, tmp_path):
    train(easy.root, tmp_path, **quick | {"epochs": 16}, method=method, compare=False)
    rows = predict(tmp_path, easy.root, quiet=True).rows
    assert np.mean([row.label == truth(easy, row.path) for row in rows]) > 0.9


def test_prediction_is_upright_and_goes_past_bad_files(model, kit, tmp_path):
    image = kit.draw("red", 300).resize((64, 40))
    turns = {2: "FLIP_LEFT_RIGHT", 3: "ROTATE_180", 4: "FLIP_TOP_BOTTOM", 5: "TRANSPOSE", 6: "ROTATE_90"}
    image.save(tmp_path / "=upright.png")
    for orientation, turn in (turns | {7: "TRANSVERSE", 8: "ROTATE_270"}).items():
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = orientation
        image.transpose(Image.Transpose[turn]).save(tmp_path / f"{orientation}.png", exif=exif)
    (tmp_path / "broken.jpg").touch()
    result = predict(model, tmp_path, tmp_path / "p.csv", quiet=True)
    assert [row.confidence for row in result.rows] == pytest.approx([result.rows[0].confidence] * 8, abs=1e-5)
    assert kit.read_csv(tmp_path / "p.csv")[-1]["path"] == "./=upright.png"
    assert kit.read_csv(tmp_path / "p.rejected.csv") == [{"path": "broken.jpg", "reason": "the file is empty"}]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 4}, "Upgrade noisylab"),
        ({"sha256": "0"}, "does not match the checksum"),
        ({"classes": ["a", "b"]}, "does not describe the weights"),
        ({"members": "many"}, "members: Input should be"),
        ({"backbone": "no_such_net"}, "has the backbone 'no_such_net'"),
    ],
)
def test_a_damaged_model_is_refused(change, message, model, easy, tmp_path):
    card = shutil.copytree(model, tmp_path / "m") / "model.json"
    card.write_text(json.dumps(json.loads(card.read_text()) | change))
    with pytest.raises(NoisylabError, match=message):
        predict(tmp_path / "m", easy.root)


@pytest.mark.parametrize(
    "change", [{"background": [0, 0, 0]}, {"crop": 0.875}, {"interpolation": "bilinear"}, {"shrink_to": 100}]
)
def test_preprocessing_that_predict_would_not_follow_is_refused(change, model, easy, tmp_path):
    card = shutil.copytree(model, tmp_path / "m") / "model.json"
    stored = json.loads(card.read_text())
    stored["preprocessing"] |= change
    card.write_text(json.dumps(stored))
    with pytest.raises(NoisylabError, match=rf"model\.json .*{next(iter(change))}"):
        predict(tmp_path / "m", easy.root)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*")}


@pytest.mark.parametrize(("later", "gone"), [("model.json", "training.json"), ("training.json", "model.json")])
def test_a_later_releases_model_is_not_overwritten(later, gone, model, easy, quick, tmp_path):
    folder = shutil.copytree(model, tmp_path / "m")
    (folder / later).write_text('{"format": 4}')
    (folder / gone).unlink()
    before = contents(folder)
    with pytest.raises(NoisylabError, match=f"{later} has format 4.*Upgrade noisylab"):
        train(easy.root, folder, **quick)
    assert contents(folder) == before


def test_a_damaged_model_is_trained_again_once_the_file_is_deleted(model, easy, quick, tmp_path):
    folder = shutil.copytree(model, tmp_path / "m")
    (folder / "model.json").write_text("[")
    with pytest.raises(NoisylabError, match=r"model\.json would be overwritten.*delete it"):
        train(easy.root, folder, **quick)
    (folder / "model.json").unlink()
    train(easy.root, folder, **quick)
    assert contents(folder) == contents(model)


@pytest.mark.parametrize("earlier", [True, False])
def test_the_model_is_saved_before_the_comparison_only_where_none_is_lost(
    earlier, model, easy, quick, tmp_path, monkeypatch
):
    folder, run, calls = tmp_path / "m", Trainer.run, []
    if earlier:
        shutil.copytree(model, folder)
    train(easy.root, tmp_path / "whole", **quick, seed=1)
    new = contents(tmp_path / "whole")
    del new["training.json"]

    def interrupted(*arguments):
        if calls:
            raise KeyboardInterrupt
        calls.append(run(*arguments))

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "run", interrupted)
        train(easy.root, folder, **quick, seed=1)
    assert contents(folder) == (contents(model) if earlier else new)
    train(easy.root, folder, **quick, seed=1)
    assert contents(folder) == contents(tmp_path / "whole")


def test_more_photos_of_other_scenes_move_none_across_the_split(photos, quick, kit, tmp_path, monkeypatch):
    def each_picture_a_scene(*arguments):
        copies = find_copies(*arguments)
        return copies._replace(scenes=copies.groups)

    def held(folder):
        return {row["path"] for row in kit.read_csv(folder / "split.csv") if row["split"] == "validation"}

    monkeypatch.setattr(samples, "find_copies", each_picture_a_scene)
    train(photos, model := tmp_path / "before", **quick | {"epochs": 1}, method="ce")
    for number in range(40):
        kit.draw("red", 400 + number).save(photos / f"red/0 new {number}.png")
    train(photos, tmp_path / "m", **quick | {"epochs": 1}, method="ce")
    assert {path for path in held(tmp_path / "m") if "new" not in path} == held(model) != set()


def test_a_list_of_paths_and_images_with_probabilities(model, easy, kit, tmp_path):
    paths = [easy.root / "red/03.png", str(easy.root / "blue/03.png")]
    images = [*paths, kit.draw("red", 3).convert("RGBA"), tmp_path / "gone.png"]
    result = predict(model, images, tmp_path / "p.csv", probabilities=True, quiet=True)
    assert [row[:2] for row in result.rows] == [(str(paths[0]), "red"), (paths[1], "blue"), ("2", "red")]
    assert result.probabilities.sum(1) == pytest.approx(1) and result.probabilities[0] == pytest.approx(
        result.probabilities[2], abs=1e-5
    )
    assert result.rejected == [(str(tmp_path / "gone.png"), "the file does not exist")]
    first = kit.read_csv(tmp_path / "p.csv")[0]
    assert list(first)[3:] == ["unknown", "p_blue", "p_green", "p_red"] and first["p_red"] == first["confidence"]
    assert list(result.to_frame()) == list(first) and result.to_frame()["unknown"].tolist() == [False] * 3
    with pytest.raises(NoisylabError, match="item 0 of the images is a ndarray"):
        predict(model, [np.zeros((8, 8, 3))])


@pytest.mark.parametrize("head_only", [True, False])
def test_an_image_of_no_class_is_unknown(head_only, easy, tiny, kit, tmp_path):
    train(easy.root, tmp_path, **tiny, head_only=head_only, epochs=2, method="ce")
    own = [kit.draw(("red", "green", "blue")[number % 3], 600 + number) for number in range(60)]
    stripes = [Image.fromarray(np.uint8(255 * (np.indices((48, 48))[0] // width % 2))) for width in range(2, 8)]
    unknown = [row.unknown for row in predict(tmp_path, own + stripes, quiet=True).rows]
    assert sum(unknown[:60]) <= 3 and all(unknown[60:])


def test_odd_pil_images(model, easy, kit):
    with Image.open(easy.root / "red/03.png") as closed:
        grey = kit.draw("red", 3).convert("L")
    result = predict(
        model, [grey, grey.convert("I"), closed, Image.new("RGB", (0, 5))], value_range=(0, 255), quiet=True
    )
    assert result.rows[0].confidence == pytest.approx(result.rows[1].confidence, abs=1e-5)
    assert result.rejected == [("2", "its file was closed before it was loaded"), ("3", "the image has no pixels")]


PLUGIN = """
from noisylab.methods.ce import CrossEntropy

class Mine(CrossEntropy):
    name = "mine"
"""


def test_a_plugin_trains_and_an_edit_to_it_trains_again(easy, quick, tmp_path, monkeypatch):
    def key(**more):
        assert train(easy.root, tmp_path / "m", **quick, method="mine", compare=False, **more).method == "mine"
        return json.loads((tmp_path / "m/training.json").read_text())["keys"]

    monkeypatch.chdir(tmp_path)
    (tmp_path / "own_photo_method.py").write_text(PLUGIN)
    first = key(plugins="own_photo_method.py")
    (tmp_path / "params.yaml").write_text("plugins: [own_photo_method.py]")
    assert key() == first
    (tmp_path / "own_photo_method.py").write_text(f"{PLUGIN}    def loss(self, *_):\n        raise KeyboardInterrupt\n")
    with pytest.raises(KeyboardInterrupt):
        key()
    with pytest.raises(NoisylabError, match="Give its name as --method"):
        train(easy.root, tmp_path / "m", **quick, plugins="own_photo_method.py")


def test_a_method_that_no_stored_model_could_follow_is_refused(easy, quick, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    own = "    def predict(self, images):\n        return super().predict(images).flip(-1)\n"
    (tmp_path / "flipped_photo_method.py").write_text(PLUGIN + own)
    with pytest.raises(NoisylabError, match="could not predict as mine does"):
        train(easy.root, tmp_path / "m", **quick, method="mine", plugins=["flipped_photo_method.py"])


def test_fine_tuning_mirrors_no_photo(easy, tiny, tmp_path, monkeypatch):
    flipped = []

    def look(trainer, *_):
        feed, rows = trainer.data.train, np.zeros(40, int)
        for images in (next(iter(feed.batches([rows], (epoch,)))).images for epoch in range(3)):
            flipped.extend((images[..., :8].mean((1, 2, 3)) > images[..., -8:].mean((1, 2, 3))).tolist())
        raise KeyboardInterrupt

    for name in ("a", "b"):
        (tmp_path / "photos" / name).mkdir(parents=True)
        Image.linear_gradient("L").rotate(90).resize((48, 48 + ord(name))).save(tmp_path / "photos" / name / "0.png")
    monkeypatch.setattr(Trainer, "run", look)
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "photos", tmp_path / "m", **tiny, head_only=False, method="ce")
    assert len(set(flipped)) == 1


@pytest.mark.parametrize("size", [32, 37, 50])
def test_fine_tuning_sees_the_whole_picture_and_balanced_epochs(size, kit, tiny, tmp_path, monkeypatch):
    def look(trainer, *_):
        seen.append(trainer)
        raise KeyboardInterrupt

    seen, root = [], kit.fill(tmp_path / "photos", {"blue": 9, "red": 1})
    monkeypatch.setattr(Trainer, "run", look)
    with pytest.raises(KeyboardInterrupt):
        train(root, tmp_path / "m", **tiny | {"image_size": size}, head_only=False, method="ce")
    feed, whole = seen[0].data.train, Image.open(root / "blue/00.png").resize((size, size), Image.Resampling.BICUBIC)
    assert np.array_equal(next(feed.crops([[0]], [], None))[0], whole)
    assert np.bincount(feed.labels[seen[0]._epoch(0, 0).pool]).tolist() == [5, 5]
    learning = [parameter.requires_grad for parameter in seen[0].methods[0].parameters()]
    assert learning == sorted(learning) and not all(learning) and learning[-1]


def test_bad_arguments(model, photos, quick, kit, tmp_path):
    (tmp_path / "test.csv").write_text("path,label\nred/00.png,1\n")
    (tmp_path / "empty").mkdir()
    calls = {
        "Did you mean 'gce'": lambda: train(photos, tmp_path / "m", **quick, method="gcee"),
        "needs two classes": lambda: train(kit.fill(tmp_path / "one", {"red": 3}), tmp_path / "m", **quick),
        "none is among": lambda: train(photos, tmp_path / "m", **quick, test_labels=tmp_path / "test.csv"),
        "holds no model.json": lambda: predict(photos, photos),
        "holds no images": lambda: predict(model, tmp_path / "empty"),
        "is a folder": lambda: predict(model, photos, tmp_path),
        "names an image": lambda: predict(model, photos, photos / "red/00.png"),
    }
    for message, call in calls.items():
        with pytest.raises(NoisylabError, match=message):
            call()
