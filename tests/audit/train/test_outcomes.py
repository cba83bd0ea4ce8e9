"""`train` learns from the photos that `clean` keeps, and its hold-out keeps scenes together."""

import shutil

import numpy as np
import pytest
from PIL import Image

from noisylab.audit.api import audit, clean, train
from noisylab.audit.scan.copies import Copies
from noisylab.audit.train import samples, suspects


def splits_of(kit, folder):
    return {row["path"]: row for row in kit.read_csv(folder / "split.csv")}


@pytest.mark.parametrize("use_suspects", [False, True])
def test_train_learns_from_what_clean_keeps(use_suspects, photos, tiny, kit, tmp_path):
    with Image.open(photos / "red/05.png") as image:
        image.save(photos / "red/copy.bmp")
    Image.new("RGB", (48, 48)).save(photos / "blue/black.png")
    rows = ["path,decision,label,format,class", ",rename,lime,2,green", "red/a.png,relabel,blue,1,"]
    (decisions := tmp_path / "d.csv").write_text("\n".join([*rows, "red/b.png,keep,,1,", "green/c.png,drop,,1,"]))
    audit(photos, tmp_path / "audit", **tiny)
    kept = clean(tmp_path / "audit", tmp_path / "c.csv", decisions=decisions, keep_suspects=use_suspects, quiet=True)
    train(photos, tmp_path / "m", **tiny, decisions=decisions, use_suspects=use_suspects, compare=False)
    found = splits_of(kit, tmp_path / "m")
    assert {path: row["label"] for path, row in found.items() if row["split"] != "suspect"} == kept.labels
    assert (kept.labels["red/a.png"], kept.labels["red/b.png"], kept.labels["green/00.png"]) == ("blue", "red", "lime")
    assert ("blue/black.png" in kept.labels) == use_suspects
    rejected = {row["path"] for row in kit.read_csv(tmp_path / "m/rejected.csv")}
    assert rejected in ({"green/c.png", "red/copy.bmp"}, {"green/c.png", "red/05.png"})


@pytest.mark.parametrize("certain", [False, True])
def test_only_certain_findings_leave_and_never_a_class(certain, easy, tiny, tmp_path, monkeypatch):
    def doubting_all_red(labelled, rows, *more, photos_of=suspects.photos_of):
        return [
            photo._replace(looks_like="blue", problem="", label_certain=certain and photo.label == "red")
            for photo in photos_of(labelled, rows, *more)
        ]

    monkeypatch.setattr(suspects, "photos_of", doubting_all_red)
    result = train(easy.root, tmp_path, **tiny, compare=False)
    assert (result.images["suspect"], result.classes) == (16 * certain, ["blue", "green", "red"])


@pytest.mark.parametrize(("shots", "together"), [(2, True), (15, False)])
def test_a_scene_stays_on_one_side_unless_no_class_can_spare_one(shots, together, kit, tiny, tmp_path, monkeypatch):
    root = kit.fill(tmp_path / "photos", {"blue": 30, "red": 30})
    monkeypatch.setattr(samples, "find_copies", lambda *_: Copies(np.arange(60), np.arange(60) // shots))
    train(root, tmp_path / "m", **tiny, use_suspects=True, compare=False)
    held = np.array([row["split"] == "validation" for row in splits_of(kit, tmp_path / "m").values()])
    assert held.any() and set(held.reshape(-1, shots).sum(1)).issubset({0, shots}) == together


def finding_dark(*paths, photos_of=suspects.photos_of):
    dark = {"problem": "dark", "image_certain": True}
    return lambda *given: [photo._replace(**dark) if photo.path in paths else photo for photo in photos_of(*given)]


def test_a_suspect_copy_does_not_outlive_its_relabelled_class(photos, tiny, kit, tmp_path, monkeypatch):
    (photos / "night").mkdir()
    for name in ("1.png", "2.png"):
        Image.new("RGB", (48, 48)).save(photos / "night" / name)
    (decisions := tmp_path / "d.csv").write_text("path,decision,label,damage\nnight/1.png,relabel,blue,keep\n")
    monkeypatch.setattr(suspects, "photos_of", finding_dark("night/1.png", "night/2.png"))
    result = train(photos, tmp_path / "m", **tiny, decisions=decisions)
    assert result.classes == ["blue", "green", "red"] and "night/2.png" not in splits_of(kit, tmp_path / "m")
    assert [row["path"] for row in kit.read_csv(tmp_path / "m/rejected.csv")] == ["night/2.png"]


def test_a_class_keeps_its_suspects_if_a_test_list_takes_its_other_photos(photos, tiny, tmp_path, monkeypatch):
    (photos / "night").mkdir()
    Image.new("RGB", (48, 48)).save(photos / "night/1.png")
    shutil.copy(photos / "red/05.png", photos / "night/2.png")
    (tests := tmp_path / "t.csv").write_text("path,label\nred/05.png,red\nblue/05.png,blue\n")
    monkeypatch.setattr(suspects, "photos_of", finding_dark("night/1.png"))
    assert "night" in train(photos, tmp_path / "m", **tiny, test_labels=tests, compare=False).classes
