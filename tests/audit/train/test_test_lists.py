import shutil

import pytest
from miniatures import write

from noisylab.audit import findings
from noisylab.audit.api import audit, clean, train
from noisylab.audit.inputs import Inputs
from noisylab.audit.photos import list_labelled
from noisylab.errors import NoisylabError
from noisylab.utils.progress import Reporter


def test_no_row_of_a_test_list_is_trained_on(tmp_path):
    for path in ("a/1.jpg", "a/2.jpg", "a/3.jpg", "a/4.jpg", "b/1.jpg"):
        write(tmp_path / "photos" / path, b"")
    file = write(tmp_path / "test.csv", "path,label,split\na/1.jpg,a,test\na/2.jpg,,test\na/3.jpg,a,val\n")
    labelled = list_labelled(Inputs(tmp_path / "photos", test_labels=file), tmp_path / "model", Reporter(True))
    assert labelled.listing.splits == {
        "a/1.jpg": "test",
        "a/3.jpg": "validation",
        "a/4.jpg": "train",
        "b/1.jpg": "train",
    }


def test_clean_marks_the_images_of_a_test_list_and_leaves_out_their_duplicates(kit, tiny, tmp_path):
    photos = kit.fill(tmp_path / "photos", {"red": 4, "blue": 4})
    (photos / "test").mkdir()
    shutil.copy(photos / "red/00.png", photos / "test/1.png")
    file = write(tmp_path / "test.csv", "path,label\ntest/1.png,red\n")
    audit(photos, tmp_path / "audit", test_labels=file, **tiny)
    clean(tmp_path / "audit", tmp_path / "clean.csv", quiet=True)
    rows = {row["path"]: (row["label"], row["split"]) for row in kit.read_csv(tmp_path / "clean.csv")}
    assert rows["test/1.png"] == ("red", "test") and "red/00.png" not in rows and rows["red/01.png"] == ("red", "train")
    write(file, "path,label\ntest/1.png,blue\n")
    with pytest.raises(NoisylabError, match="has changed since the audit"):
        clean(tmp_path / "audit", tmp_path / "clean.csv", quiet=True)


def test_decisions_reach_a_test_list_whose_photos_are_never_judged(kit, tiny, tmp_path, monkeypatch):
    photos, judged, score = kit.fill(tmp_path / "photos", {"red": 6, "blue": 6}), [], findings.label_scores.score_labels
    (photos / "test").mkdir()
    for number, colour in enumerate(("red", "blue")):
        kit.draw(colour, 100 + number).save(photos / f"test/{number}.png")
    shutil.copy(photos / "red/00.png", photos / "test/2.png")
    file = write(tmp_path / "test.csv", "path,label\ntest/0.png,red\ntest/1.png,red\ntest/2.png,red\n")
    decisions = write(tmp_path / "d.csv", "path,decision,label\ntest/1.png,relabel,blue\ntest/2.png,drop,\n")
    monkeypatch.setattr(
        findings.label_scores, "score_labels", lambda *given: judged.append(len(given[0])) or score(*given)
    )
    result = train(photos, tmp_path / "m", test_labels=file, decisions=decisions, **tiny)
    rows = {row["path"]: (row["label"], row["split"]) for row in kit.read_csv(tmp_path / "m/split.csv")}
    assert (rows["test/0.png"], rows["test/1.png"], rows["red/00.png"]) == (
        ("red", "test"),
        ("blue", "test"),
        ("red", "train"),
    )
    assert (result.images["test"], result.accuracy["test"], judged) == (2, 100, [12])
