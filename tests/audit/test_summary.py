import json
import shutil

import pytest
from PIL import Image

from noisylab.audit.api import audit
from noisylab.audit.record import read_record


def test_the_summary_counts_the_findings_and_names_nothing(photos, tiny, tmp_path):
    shutil.copy(photos / "red/00.png", photos / "red/twin.png")
    Image.new("RGB", (48, 48), "white").save(photos / "red/white.png")
    (photos / "red/empty.png").touch()
    result = audit(photos, tmp_path / "out", **tiny)
    text = (tmp_path / "out/summary.json").read_text()
    summary = json.loads(text)
    expected = {"format": 1, "images": 97, "classes": 3, "rejected_files": 1, "duplicates": 1, "damaged": 1}
    assert summary == result.summary and summary.items() >= expected.items()
    assert summary["label_issues"] == sum(row.label_issue for row in result.issues) >= 5
    assert summary["noise_rate_low"] < summary["noise_rate"] < summary["noise_rate_high"]
    assert summary["noise_rate"] == pytest.approx(result.noise_rate, abs=1e-4)
    assert {type(value) for value in summary.values()} == {int, float}
    assert not any(word in text for word in ("red", "green", "blue", "png", "photos"))
    assert "summary" not in (tmp_path / "out/.gitignore").read_text()
    unlabelled = audit(photos, tmp_path / "flat", **tiny, unlabelled=True).summary
    assert unlabelled.keys() == summary.keys() and (unlabelled["noise_rate"], unlabelled["classes"]) == (None, 0)


def test_a_second_audit_says_what_is_new(photos, tiny, kit, tmp_path):
    out = tmp_path / "out"
    assert audit(photos, out, **tiny).changes is None
    first = (out / "summary.json").read_bytes()
    assert audit(photos, out, **tiny).changes.lines() == [
        "The images are as in the last audit.",
        "There is no new finding.",
    ]
    assert (out / "summary.json").read_bytes() == first
    (photos / "red/a.png").rename(photos / "red/still wrong.png")
    (photos / "green/01.png").rename(photos / "red/misfiled.png")
    (photos / "green/02.png").unlink()
    kit.draw("blue", 300).save(photos / "blue/03.png")
    kit.draw("blue", 301).point(lambda level: level // 14).save(photos / "blue/dark.png")
    shutil.copy(photos / "blue/04.png", photos / "blue/04 again.png")
    changes = audit(photos, out, **tiny).changes
    assert changes.added == ["blue/03.png", "blue/04 again.png", "blue/dark.png"]
    assert (changes.removed, changes.relabelled) == (["green/02.png"], ["red/misfiled.png"])
    assert set(changes.label_issues) - {"blue/dark.png"} == {"red/misfiled.png"}
    assert (changes.image_issues, changes.duplicates) == (["blue/dark.png"], ["blue/04 again.png"])
    assert changes.lines()[0] == "Images since the last audit: 3 new or edited, 1 gone, 1 with another label."
    assert changes.lines()[-1] == "New duplicates (1): 'blue/04 again.png'."


def test_decisions_change_the_open_findings_but_not_what_the_audit_found(photos, tiny, tmp_path):
    for name in ("twin", "twin 2"):
        shutil.copy(photos / "red/00.png", photos / f"red/{name}.png")
    file = tmp_path / "decisions.csv"
    file.write_text("path,decision,label\nred/a.png,relabel,blue\nred/b.png,keep\ngreen/c.png,drop\nred/00.png,drop\n")
    plain, decided = audit(photos, tmp_path / "a", **tiny), audit(photos, tmp_path / "b", decisions=file, **tiny)
    assert read_record(tmp_path / "a").photos == read_record(tmp_path / "b").photos
    assert (plain.summary["label_issues"], decided.summary["label_issues"]) == (5, 2)
    assert decided.noise_rate == pytest.approx(2 / 95, abs=0.01)
    [duplicate] = [row for row in decided.issues if row.duplicate_of]
    assert {duplicate.path, duplicate.duplicate_of} == {"red/twin.png", "red/twin 2.png"}
