"""What an audit makes of classes with a look of their own, of the user's splits, and of annotators' votes."""

import shutil

import pytest
from PIL import Image

from noisylab.audit.api import audit, clean
from noisylab.audit.scores import labels


def test_a_class_that_is_dark_by_nature_stays_and_a_blank_image_goes(photos, tiny, kit, tmp_path):
    (photos / "night").mkdir()
    for number in range(12):
        kit.draw("gold", number).point(lambda level: level // 12).save(photos / f"night/{number}.png")
    Image.new("RGB", (48, 48), "white").save(photos / "red/white.png")
    result = audit(photos, tmp_path / "out", **tiny)
    assert [(row.path, row.image_certain) for row in result.issues if row.image_issue] == [("red/white.png", True)]
    assert any("most images of 'night' look dark" in warning for warning in result.warnings)
    kept = clean(tmp_path / "out", tmp_path / "clean.csv", quiet=True).labels
    assert list(kept.values()).count("night") == 12 and "red/white.png" not in kept


def test_test_labels_change_no_finding_on_a_training_photo(photos, tiny, tmp_path):
    shutil.copy(photos / "red/00.png", photos / "red/twin of 00.png")
    paths = sorted(path.relative_to(photos).as_posix() for path in photos.glob("*/*.png"))
    held = {path for path in paths if path[-6] == "2"} | {"red/00.png"}

    def findings(name, misfiled):
        rows = [f"{path},{'blue' if path in misfiled else path.split('/')[0]}" for path in paths]
        rows = [f"{row},{'test' if path in held else 'train'}\n" for row, path in zip(rows, paths, strict=True)]
        (tmp_path / f"{name}.csv").write_text("path,label,split\n" + "".join(rows))
        issues = audit(photos, tmp_path / name, labels=tmp_path / f"{name}.csv", **tiny).issues
        return {row.path: row for row in issues}

    misfiled = {f"green/2{number}.png" for number in range(4)}
    right, wrong = findings("right", set()), findings("wrong", misfiled)
    assert all(right[path] == wrong[path] for path in paths if path not in held)
    assert {path for path in held if wrong[path].label_issue} == misfiled
    assert wrong["red/twin of 00.png"].duplicate_of == "red/00.png"


def test_votes_reach_the_scores_and_each_annotator_is_listed(easy, tiny, kit, tmp_path, monkeypatch):
    paths = sorted(path.relative_to(easy.root).as_posix() for path in easy.root.glob("*/*.png"))
    votes = [(path, name, path.split("/")[0]) for path in paths for name in ("ann", "bo")]
    votes += [(path, "=cy", "red") for path in paths]
    (tmp_path / "votes.csv").write_text("path,annotator,label\n" + "".join(",".join(vote) + "\n" for vote in votes))
    seen, score = [], labels.score_labels
    monkeypatch.setattr(labels, "score_labels", lambda *given: seen.append(given[-1]) or score(*given))
    audit(easy.root, tmp_path / "out", labels=tmp_path / "votes.csv", **tiny)
    assert (sorted(seen[0][0]), seen[0][-1]) == ([0, 0, 2], [2, 2, 2])
    rows = kit.read_csv(tmp_path / "out/annotator_agreement.csv")
    assert [(row["annotator"], row["images"]) for row in rows] == [("'=cy", "95"), ("ann", "95"), ("bo", "95")]
    assert [float(row["agreement"]) for row in rows] == pytest.approx([32 / 95, 1, 1], abs=1e-4)
    assert "annotator_agreement.csv" in (tmp_path / "out/.gitignore").read_text()
