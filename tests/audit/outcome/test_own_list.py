import json

import openpyxl
import pyarrow
import pytest
from pyarrow import parquet

from noisylab.audit.api import audit, clean
from noisylab.audit.outcome.own_list import OwnList
from noisylab.datasets.source import Reading
from noisylab.datasets.user.listing import list_images
from noisylab.errors import NoisylabError


@pytest.fixture
def copy(tmp_path):
    """Corrects a list of three photos: `a` keeps its label, `b` gets a new one, and `c` is left out."""
    (root := tmp_path / "photos").mkdir()
    for name in "abc":
        (root / f"{name}.jpg").touch()

    def copy(content, new, suffix, renames=(), encoding=None):
        file, out, renames = tmp_path / "list", tmp_path / f"out{suffix}", dict(renames)
        content(file) if callable(content) else file.write_bytes(content.encode(encoding or "utf-8"))
        given = list_images(root, file, Reading(encoding)).by_path
        labels = {
            "a.jpg": (given["a.jpg"], renames.get(given["a.jpg"], given["a.jpg"])),
            "b.jpg": (given["b.jpg"], new),
        }
        out.write_bytes(OwnList(file, out, root, Reading(encoding)).corrected(labels, renames))
        assert list_images(root, out).by_path == {path: after for path, (_, after) in labels.items()}
        return out

    return copy


TEXTS = {
    "other columns": (
        'id,file,class,note,\n007,b.jpg,cat,"two\nlines, ""quoted""",\n8,c.jpg,cat,,\n9,.\\A.JPG, dog,=1+1,\n',
        "=x",
        'id,file,class,note\n007,b.jpg,\'=x,"two\nlines, ""quoted"""\n9,.\\A.JPG, dog,=1+1\n',
    ),
    "a spreadsheet's": (
        "\ufeffMy list\r\npath;label;price\r\na.jpg;dog;1,5\r\n;;\r\nb.jpg;cat;2\r\nc.jpg;cat;3\r\ngone.jpg;cat;4\r\n",
        "a,=b",
        '\ufeffpath;label;price\r\na.jpg;dog;1,5\r\n"b.jpg";"a,=b";"2"\r\n',
    ),
    "no header": ("a.jpg\tdog\nb.jpg\tcat\nc.jpg\tcat\n", "dog", "a.jpg\tdog\nb.jpg\tdog\n"),
    "spaces": ("a.jpg 0\nb.jpg 1\nc.jpg 1\n", "2", "a.jpg 0\nb.jpg 2\n"),
    "one-hot": ("path,cat,dog\na.jpg,0,1\nb.jpg,1,0\nc.jpg,1,0\n", "dog", "path,cat,dog\na.jpg,0,1\nb.jpg,0,1\n"),
    "one-hot, a new class": (
        "path,cat,dog\na.jpg,,TRUE\nb.jpg,TRUE,\nc.jpg,TRUE,\n",
        "fox",
        "path,cat,dog,fox\na.jpg,,TRUE,\nb.jpg,,,TRUE\n",
    ),
}


@pytest.mark.parametrize(("text", "new", "expected"), TEXTS.values(), ids=TEXTS)
def test_text_keeps_its_form(text, new, expected, copy):
    assert copy(text, new, ".txt").read_bytes().decode() == expected


def test_renames_reach_the_true_labels_and_the_copy_is_utf8(copy):
    text = "path,label,true_label\na.jpg,кот,dog\nb.jpg,кот,кот\nc.jpg,dog,dog\n"
    out = copy(text, "dog", ".tsv", {"кот": "кошка"}, "cp1251")
    assert out.read_bytes().decode() == "\ufeffpath\tlabel\ttrue_label\na.jpg\tкошка\tdog\nb.jpg\tdog\tкошка\n"


def test_a_workbooks_text_stays_text(copy):
    book = openpyxl.Workbook()
    for row in [("path", "label", "@note"), ("a.jpg", "+ve", "-x"), ("b.jpg", "cat", -1), ("c.jpg", "cat", "")]:
        book.active.append(row)
    assert copy(book.save, "+ve", ".csv").read_text("utf-8-sig") == "path,label,'@note\na.jpg,'+ve,'-x\nb.jpg,'+ve,-1\n"


@pytest.mark.parametrize(("new", "value"), [("2", 2), ("02", "02"), ("fox", "fox")])
@pytest.mark.parametrize("suffix", [".json", ".jsonl"])
def test_json_keeps_its_types(suffix, new, value, copy):
    rows = [{"file_name": f"{name}.jpg", "label": label} for name, label in zip("cab", (0, 0, 1), strict=True)]
    rows[1] |= {"size": {"sides": [1, 2.5]}, "seen": None, " é": True}
    out = copy(json.dumps(rows) if suffix == ".json" else "{} ".join(map(json.dumps, rows)), new, suffix)
    text = out.read_text(encoding="utf-8")
    found = json.loads(text) if suffix == ".json" else list(map(json.loads, text.splitlines()))
    assert found == [rows[1], rows[2] | {"label": value}]


def as_parquet(about=None, **columns):
    table = pyarrow.table(
        {"path": ["a.jpg", "c.jpg", "b.jpg"], "blob": [b"\xff", b"", None], **columns}, metadata=about
    )
    return lambda file: parquet.write_table(table, file)


def test_parquet_keeps_its_types_and_class_numbers(copy):
    about = {"info": {"features": {"label": {"names": ["dog", "cat"], "_type": "ClassLabel"}}}}
    numbers = pyarrow.array([0, 1, 1], pyarrow.int8())
    table = parquet.read_table(copy(as_parquet({"huggingface": json.dumps(about)}, label=numbers), "fox", ".parquet"))
    assert table.to_pydict() == {"path": ["a.jpg", "b.jpg"], "blob": [b"\xff", None], "label": [0, 2]}
    assert table.field("label").type == pyarrow.int8()
    coded = pyarrow.array(["dog", "cat", "cat"]).dictionary_encode()
    assert parquet.read_table(copy(as_parquet(label=coded), "fox", ".parquet")).field("label").type == coded.type
    table = parquet.read_table(copy(as_parquet(cat=[False, True, True], dog=[True, False, False]), "fox", ".parquet"))
    assert table.column("fox").to_pylist() == [False, True]


@pytest.mark.parametrize(
    ("content", "suffix", "message"),
    [
        (as_parquet(label=[0, 1, 1]), ".parquet", "type int64, which cannot hold the new labels"),
        (as_parquet(label=[0, 1, 1]), ".csv", r"ends in \.parquet"),
        ("path,label,annotator\na.jpg,cat,x\na.jpg,cat,y\nb.jpg,dog,x\nb.jpg,dog,y\n", ".csv", "holds votes"),
        ("path,cat,dog,fox\na.jpg,0,1,red\nb.jpg,1,0,red\n", ".csv", "'fox' needs a column"),
    ],
)
def test_what_cannot_go_back_is_refused(content, suffix, message, copy):
    with pytest.raises(NoisylabError, match=message):
        copy(content, "fox", suffix)


def test_clean_writes_the_list_back_into_a_new_file(tiny, kit, tmp_path):
    photos, file = kit.fill(tmp_path / "photos", {"red": 2, "blue": 1}), tmp_path / "l.csv"
    file.write_text(text := "sku,image,class\n1,red/01.png,red\n2,blue/00.png,blue\n3,red/00.png,red\n")
    (tmp_path / "d.csv").write_text("path,decision,label\nred/01.png,relabel,blue\nblue/00.png,drop,\n")
    options = {"decisions": tmp_path / "d.csv", "keep_columns": True, "keep_suspects": True, "quiet": True}
    audit(photos, tmp_path / "audit", labels=file, **tiny)
    clean(tmp_path / "audit", tmp_path / "new.csv", **options)
    assert (tmp_path / "new.csv").read_text() == "sku,image,class\n1,red/01.png,blue\n3,red/00.png,red\n"
    with pytest.raises(NoisylabError, match="it is an input"):
        clean(tmp_path / "audit", file, **options)
    assert file.read_text() == text
    audit(photos, tmp_path / "audit", **tiny)
    with pytest.raises(NoisylabError, match="no label list"):
        clean(tmp_path / "audit", tmp_path / "new.csv", **options)
