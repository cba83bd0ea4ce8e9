"""Every photo command on Parquet files that hold the images."""

import io
import json

import pyarrow
from pyarrow import parquet

from noisylab.audit.api import audit, clean, evaluate, predict, train

CLASSES = ["red", "green", "blue"]


def test_from_the_audit_to_predictions_only_the_users_files_are_named(kit, tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("NOISYLAB_CACHE", str(tiny["cache"]))
    (data := tmp_path / "data").mkdir()
    about = {"huggingface": json.dumps({"info": {"features": {"label": {"names": CLASSES}}}})}
    for split, numbers in (("train", range(45)), ("test", range(45, 54))):
        images = []
        for number in numbers:
            kit.draw(CLASSES[number % 3], number).save(encoded := io.BytesIO(), "png")
            images.append({"bytes": encoded.getvalue(), "path": f"{number}.png"})
        labels = [number % 3 or int(number == 0) for number in numbers]  # The first red image is labelled green.
        table = pyarrow.table({"image": images, "label": labels}, metadata=about)
        parquet.write_table(table, data / f"{split}-00000-of-00001.parquet")

    found = audit(data, tmp_path / "audit", **tiny)
    assert [(row.path, row.suggested_label) for row in found.issues if row.label_issue] == [("train/0.png", "red")]
    assert f"<span>train</span> <span>{data}</span>" in found.report.read_text()
    (decisions := tmp_path / "decisions.csv").write_text("path,decision,label\ntrain/0.png,relabel,red\n")
    cleaned = clean(tmp_path / "audit", tmp_path / "clean.csv", decisions=decisions, quiet=True)
    assert cleaned.labels["train/0.png"] == "red"
    assert train(data, model := tmp_path / "model", labels=tmp_path / "clean.csv", **tiny).images["test"] == 9
    test = data / "test-00000-of-00001.parquet"
    assert evaluate(model, test, quiet=True).accuracy == 1
    assert [row.label for row in predict(model, test, quiet=True).rows] == CLASSES * 3
    assert len(list(data.iterdir())) == 2
