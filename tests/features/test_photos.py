"""The photo commands with a backbone in Hugging Face's layout."""

import csv
import json
import shutil

import pytest
from photo_fixtures import fill

from noisylab.audit.api import audit, predict, train
from noisylab.classifier.model import FORMAT


@pytest.mark.parametrize("head_only", [True, False])
def test_a_model_needs_nothing_but_its_folder_and_predicts_as_it_was_scored(head_only, backbone_folder, tmp_path):
    photos, backbone = (
        fill(tmp_path / "photos", {"red": 30, "blue": 30}),
        shutil.copytree(backbone_folder, tmp_path / "b"),
    )
    options = {"backbone": str(backbone), "cache": tmp_path / "cache", "quiet": True}
    audit(photos, tmp_path / "audit", **options)
    result = train(photos, tmp_path / "model", head_only=head_only, epochs=3, method="ce", **options)
    for folder in (backbone, tmp_path / "cache"):
        shutil.rmtree(folder)

    card = json.loads((tmp_path / "model/model.json").read_text())
    assert (card["format"], card.get("precision")) == (FORMAT, "auto")
    assert (card["backbone"], card["preprocessing"]["size"], card["preprocessing"]["std"]) == (
        "test_vit",
        48,
        [0.2, 0.3, 0.4],
    )
    labels = {row.path: row.label for row in predict(tmp_path / "model", photos, quiet=True).rows}
    rows = csv.DictReader((tmp_path / "model/split.csv").read_text().splitlines())
    right = [labels[row["path"]] == row["label"] for row in rows if row["split"] == "validation"]
    assert result.accuracy["validation"] == pytest.approx(100 * sum(right) / len(right)) and all(right)
