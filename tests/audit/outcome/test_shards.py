import json
import shutil

import pytest
import webdataset

from noisylab.audit.api import audit, clean
from noisylab.audit.outcome import cleaned_shards
from noisylab.errors import NoisylabError


@pytest.fixture
def audited(tiny, kit, tmp_path, monkeypatch):
    monkeypatch.setattr(cleaned_shards, "MOST_PHOTOS", 2)
    photos = kit.fill(tmp_path / "photos", {"red": 3, "blue": 2})
    shutil.move(photos / "red/01.png", photos / "red/00.v2")
    kit.draw("blue", 9).save(photos / "blue/a.b.JPEG")
    rows = "red/00.png,red,,ann red/00.v2,red,, red/02.png,red,test, blue/00.png,blue,, blue/01.png,blue,,"
    rows = [row.replace(",,", ",train,", 1) for row in [*rows.split(), "blue/a.b.JPEG,blue,,"]]
    (tmp_path / "l.csv").write_text("\n".join(["path,label,split,group", *rows]))
    (tmp_path / "d.csv").write_text("path,decision,label\nblue/00.png,drop,\nred,rename,rouge é\n", encoding="utf-8")
    audit(photos, tmp_path / "audit", labels=tmp_path / "l.csv", decisions=tmp_path / "d.csv", **tiny)
    return tmp_path / "audit"


def test_the_stock_reader_finds_the_kept_photos_unchanged(audited, tmp_path):
    result = clean(audited, out := tmp_path / "shards", shards=True, keep_suspects=True, quiet=True)
    shards = sorted(out.glob("*.tar"))
    assert [shard.name for shard in shards] == ["test-00000.tar", "train-00000.tar", "train-00001.tar"]
    classes, found = (out / "classes.txt").read_text(encoding="utf-8").splitlines(), {}
    for sample in webdataset.WebDataset(list(map(str, shards)), shardshuffle=False):
        notes = json.loads(sample["json"])
        image = sample["jpg" if notes["path"].endswith("JPEG") else "png"]
        assert image == (tmp_path / "photos" / notes["path"]).read_bytes()
        assert classes[int(sample["cls"])] == notes["label"]
        assert notes.get("group") == ("ann" if notes["path"] == "red/00.png" else None)
        assert sample["__url__"].endswith("test-00000.tar") == (notes["path"] == "red/02.png")
        found[notes["path"]] = notes["label"]
    assert found == result.labels and len(found) == 5 and classes == ["blue", "rouge é"]


def test_the_same_shards_stay_and_other_ones_are_never_replaced(audited, tmp_path):
    def stamps():
        return {file: file.stat().st_mtime_ns for file in out.iterdir()}

    options = {"shards": True, "keep_suspects": True, "quiet": True}
    clean(audited, out := tmp_path / "shards", **options)
    before = stamps()
    clean(audited, out, **options)
    (tmp_path / "other.csv").write_text("path,decision\nblue/01.png,drop\n")
    with pytest.raises(NoisylabError, match="not empty"):
        clean(audited, out, decisions=tmp_path / "other.csv", **options)
    assert stamps() == before
