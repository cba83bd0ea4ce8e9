from PIL import Image

from noisylab.api import audit
from noisylab.features import neighbours


def test_the_search_for_large_folders_finds_the_same_labels_and_duplicates(photos, easy, tiny, tmp_path, monkeypatch):
    Image.open(photos / "red/00.png").save(photos / "red/again.jpg", quality=95)
    monkeypatch.setattr(neighbours, "CELL", 8)
    monkeypatch.setattr(neighbours, "PROBES", 4)
    rows = audit(photos, tmp_path / "out", **tiny).issues
    assert {row.path: row.suggested_label for row in rows if row.label_issue} == easy.flips
    assert [{row.path, row.duplicate_of} for row in rows if row.duplicate_of] == [{"red/00.png", "red/again.jpg"}]
