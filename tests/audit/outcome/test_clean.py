import json
import re
import shutil
from contextlib import nullcontext

import pytest

from noisylab.audit.api import audit, clean
from noisylab.audit.record import Photo
from noisylab.datasets.user.listing import list_images
from noisylab.errors import NoisylabError

WRONG = {"looks_like": "red", "label_certain": True}


@pytest.fixture
def audited(photos, tiny, kit, tmp_path):
    shutil.copy(photos / "red/00.png", photos / "red/00 copy.png")
    shutil.copy(photos / "red/01.png", photos / "red/01 copy.png")
    (photos / "red/empty.png").touch()
    kit.draw("green", 200).save(photos / "green/a.png")
    kit.draw("blue", 200).save(photos / "blue/A.png")
    audit(photos, tmp_path / "audit", **tiny)
    (tmp_path / "d.csv").write_text("path,decision,label\nred/a.png,relabel,blue\nred/b.png,keep,\nred/01.png,drop,\n")
    return tmp_path / "audit"


def find(audited, findings):
    """Gives an audit just these findings on labels and images, so that a test does not depend on the scores."""
    stored = json.loads((audited / "audit.json").read_text())
    sound = {"looks_like": "", "problem": "", "label_certain": False, "image_certain": False}
    stored["photos"] = [Photo(*one)._replace(**sound | findings.get(one[0], {})) for one in stored["photos"]]
    (audited / "audit.json").write_text(json.dumps(stored))


def contents(root):
    return {file: (file.read_bytes(), file.stat().st_ctime_ns) for file in root.rglob("*") if file.is_file()}


def test_the_list_follows_the_decisions_and_says_what_is_left_out(audited, photos, kit, tmp_path):
    find(audited, {"green/c.png": WRONG, "blue/e.png": {"looks_like": "red"}})
    result = clean(audited, tmp_path / "clean.csv", decisions=tmp_path / "d.csv", quiet=True)
    labels = list_images(photos, tmp_path / "clean.csv").by_path
    assert labels == result.labels and result.relabelled == 1
    assert (labels["red/a.png"], labels["red/b.png"], labels["red/01 copy.png"]) == ("blue", "red", "red")
    reasons = {row["path"]: row["reason"] for row in kit.read_csv(tmp_path / "clean.left_out.csv")}
    assert reasons["red/00 copy.png"] == "it is a duplicate of 'red/00.png'"
    assert "drop" in reasons["red/01.png"] and "empty" in reasons["red/empty.png"]
    assert "looks like 'red'" in reasons["green/c.png"] and "blue/e.png" in labels
    assert sorted([*labels, *reasons]) == sorted(file.relative_to(photos).as_posix() for file in contents(photos))
    assert "green/c.png" in clean(audited, tmp_path / "clean.csv", keep_suspects=True, quiet=True).labels


@pytest.mark.parametrize("copy", [False, True])
def test_a_folder_holds_the_same_photos_and_no_original_is_touched(copy, audited, photos, tmp_path):
    before = contents(photos)
    result = clean(audited, tmp_path / "clean", decisions=tmp_path / "d.csv", copy=copy, quiet=True)
    files = list((tmp_path / "clean").glob("*/*"))
    assert {file.is_symlink() for file in files} == {not copy}
    assert sorted((file.parent.name, file.read_bytes()) for file in files) == sorted(
        (label, (photos / path).read_bytes()) for path, label in result.labels.items()
    )
    assert len({str(file).lower() for file in files}) == len(files)
    assert contents(photos) == before


@pytest.mark.parametrize(
    ("splits", "refused"),
    [(("", "", ""), True), (("train", "train", "test"), True), (("train", "train", "validation"), False)],
)
def test_a_folder_is_refused_where_only_the_groups_keep_photos_together(splits, refused, tiny, kit, tmp_path):
    photos = kit.fill(tmp_path / "photos", {"red": 2, "blue": 1})
    rows = zip(("red/00.png,red,anna", "red/01.png,red,anna", "blue/00.png,blue,ben"), splits, strict=True)
    (tmp_path / "l.csv").write_text("\n".join(["path,label,group,split", *map(",".join, rows)]))
    audit(photos, tmp_path / "audit", labels=tmp_path / "l.csv", **tiny)
    with pytest.raises(NoisylabError, match="'anna' on both sides") if refused else nullcontext():
        clean(tmp_path / "audit", tmp_path / "clean", keep_suspects=True, quiet=True)
    assert len(list(tmp_path.glob("clean/**/*.png"))) == (0 if refused else 3)


@pytest.mark.parametrize("role", ["test", "validation"])
def test_held_out_photos_stay_unless_a_person_drops_them(role, audited, photos, tiny, kit, tmp_path):
    held = ["green/c.png", "red/00.png", "red/00 copy.png", "red/01.png", "red/02.png"]
    labels = list_images(photos).by_path
    rows = (f"{path},{label},{role if path in held else 'train'}" for path, label in labels.items())
    (tmp_path / "l.csv").write_text("\n".join(["path,label,split", *rows]))
    audit(photos, audited, labels=tmp_path / "l.csv", **tiny)
    find(audited, {"green/c.png": WRONG})
    (tmp_path / "d.csv").write_text("path,decision\nred/02.png,drop\n")
    result = clean(audited, tmp_path / "clean.csv", decisions=tmp_path / "d.csv", quiet=True)
    assert {row["path"] for row in kit.read_csv(tmp_path / "clean.csv") if row["split"] == role} == set(held[:-1])
    assert dict(result.left_out)["red/01 copy.png"] == "it is a duplicate of 'red/01.png'"


def test_what_a_person_may_not_expect_is_announced(audited, tmp_path):
    images = {"red/a.png": "blurry", "red/b.png": "off topic"}
    findings = {path: {"problem": problem, "image_certain": True} for path, problem in images.items()}
    find(audited, findings | {f"green/{number:02d}.png": WRONG for number in range(22)})
    rows = (f"{path},relabel,blue" for path in [*images, "red/00 copy.png"])
    (tmp_path / "d.csv").write_text("\n".join(["path,decision,label", *rows]))
    result = clean(audited, tmp_path / "clean.csv", decisions=tmp_path / "d.csv", quiet=True)
    assert list(result.labels.values()).count("green") == 16
    assert dict(result.left_out)["red/a.png"] == "it is blurry, and you decided only on its label"
    expected = "'green' .16 of 32", "most photos of 'green'", "off topic.*red/b", "duplicate.*00 copy", "damage.*red/a"
    assert all(re.search(*pair) for pair in zip(expected, result.warnings, strict=True))


def test_a_new_class_name_cannot_lead_out_of_the_folder(audited, tmp_path):
    (tmp_path / "d.csv").write_text("path,decision,label\nred,rename,../red\n")
    with pytest.raises(NoisylabError, match="cannot be the names of folders"):
        clean(audited, tmp_path / "clean", decisions=tmp_path / "d.csv", quiet=True)


def test_the_audits_own_table_follows_merged_classes(photos, tiny, tmp_path):
    (tmp_path / "d.csv").write_text("path,decision,label\nred,rename,warm\ngreen,merge,warm\n")
    rows = {row.path: row for row in audit(photos, tmp_path / "a", decisions=tmp_path / "d.csv", **tiny).issues}
    assert {row.label for row in rows.values()} == {row.suggested_label for row in rows.values()} == {"blue", "warm"}
    assert not rows["green/c.png"].label_issue and rows["blue/e.png"].suggested_label == "warm"


def test_what_would_lose_or_mislead_is_refused(audited, photos, tmp_path):
    (photos / "metadata.csv").write_text("mine")
    for out, message in (
        (photos / "metadata.csv", "did not write it"),
        (photos / "clean", "among the photos"),
        (audited, "not empty"),
        (audited / "issues.csv", "overwritten"),
    ):
        with pytest.raises(NoisylabError, match=message):
            clean(audited, out)
    moved = photos.rename(tmp_path / "moved")
    with pytest.raises(NoisylabError, match="--images"):
        clean(audited, tmp_path / "clean.csv")
    (moved / "red/05.png").write_bytes(b"other")
    with pytest.raises(NoisylabError, match=r"changed or gone .*red/05\.png"):
        clean(audited, tmp_path / "clean.csv", images=moved)
