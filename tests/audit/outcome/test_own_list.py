import json
from xml.etree import ElementTree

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

    def copy(content, new, suffix, renames=(), encoding=None, label_column=None):
        file, out, renames = tmp_path / "list", tmp_path / f"out{suffix}", dict(renames)
        content(file) if callable(content) else file.write_bytes(content.encode(encoding or "utf-8"))
        reading = Reading(encoding, label_column=label_column)
        given = list_images(root, file, reading).by_path
        labels = {
            "a.jpg": (given["a.jpg"], renames.get(given["a.jpg"], given["a.jpg"])),
            "b.jpg": (given["b.jpg"], new),
        }
        out.write_bytes(OwnList(file, out, root, reading).corrected(labels, renames))
        again = list_images(root, out, Reading(label_column=label_column))
        assert again.by_path == {path: after for path, (_, after) in labels.items()} and not again.votes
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
    "spaces, and more columns": (
        "path label size\na.jpg dog 5\nb.jpg cat 6\nc.jpg cat 7\n",
        "hot dog",
        'path label size\na.jpg dog 5\nb.jpg "hot dog" 6\n',
    ),
    "one-hot": ("path,cat,dog\na.jpg,0,1\nb.jpg,1,0\nc.jpg,1,0\n", "dog", "path,cat,dog\na.jpg,0,1\nb.jpg,0,1\n"),
    "one-hot, a new class": (
        "path,cat,dog\na.jpg,,TRUE\nb.jpg,TRUE,\nc.jpg,TRUE,\n",
        "fox",
        "path,cat,dog,fox\na.jpg,,TRUE,\nb.jpg,,,TRUE\n",
    ),
    "a row for each vote": (
        "path,rater,label\na.jpg,x,dog\nb.jpg,x,cat\nc.jpg,x,cat\na.jpg,y,dog\nb.jpg,y,cat\n",
        "fox",
        "path,rater,label,noisylab_label\na.jpg,x,dog,dog\nb.jpg,x,cat,fox\na.jpg,y,dog,dog\nb.jpg,y,cat,fox\n",
    ),
    "a column for each annotator": (
        "path,rater1,rater2\na.jpg,dog,dog\nb.jpg,cat,cat\nc.jpg,cat,\n",
        "fox",
        "path,rater1,rater2,noisylab_label\na.jpg,dog,dog,dog\nb.jpg,cat,cat,fox\n",
    ),
    "a label beside the votes": (
        "path,label,rater1,rater2\na.jpg,dog,dog,dog\nb.jpg,cat,cat,cat\nc.jpg,cat,cat,\n",
        "fox",
        "path,label,rater1,rater2,noisylab_label\na.jpg,dog,dog,dog,dog\nb.jpg,fox,cat,cat,fox\n",
    ),
    "counts of votes": (
        "path,cat,dog\na.jpg,0,3\nb.jpg,3,0\nc.jpg,2,1\n",
        "dog",
        "path,cat,dog,noisylab_label\na.jpg,0,3,dog\nb.jpg,3,0,dog\n",
    ),
    "votes that were corrected before": (
        "path,votes,noisylab_label\na.jpg,cat|cat,dog\nb.jpg,dog|dog,cat\n",
        "fox",
        "path,votes,noisylab_label\na.jpg,cat|cat,dog\nb.jpg,dog|dog,fox\n",
    ),
    "Label Studio's boxes": (
        'image,annotation_id,annotator,c\na.jpg,1,1,dog\nb.jpg,2,1,"[{""x"": 5, ""polygonlabels"": [""cat""]}]"\n',
        "fox",
        'image,annotation_id,annotator,c\na.jpg,1,1,dog\nb.jpg,2,1,"[{""x"": 5, ""polygonlabels"": [""fox""]}]"\n',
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


def coco(names, labels):
    """`labels` has the category of each image's two boxes."""
    return {
        "info": {"year": 2020},
        "images": [{"id": name, "file_name": f"{name}.jpg"} for name in labels],
        "categories": [{"id": number, "name": name} for number, name in names.items()],
        "annotations": [
            {"image_id": name, "category_id": number, "bbox": [box, 1, 2, 3]}
            for name, number in labels.items()
            for box in (1, 2)
        ],
    }


@pytest.mark.parametrize(
    ("new", "renames", "names", "labels"),
    [
        ("dog", {}, {3: "cat", 7: "dog"}, {"a": 7, "b": 7}),
        ("fox", {"dog": "hound"}, {3: "cat", 7: "hound", 8: "fox"}, {"a": 7, "b": 8}),
        ("dog", {"dog": "cat", "cat": "dog"}, {3: "cat", 7: "dog"}, {"a": 3, "b": 7}),
    ],
)
def test_coco_keeps_its_boxes_and_ids(new, renames, names, labels, copy):
    given = coco({3: "cat", 7: "dog"}, {"c": 3, "a": 7, "b": 3})
    assert json.loads(copy(json.dumps(given), new, ".json", renames).read_text()) == coco(names, labels)


def task(name, *labels, kind="choices", others=(), **data):
    answers = [[{"from_name": "animal", "value": {kind: [label], "x": 5}}, *others] for label in labels]
    annotations = [{"completed_by": person, "result": result} for person, result in enumerate(answers)]
    return {"data": {"image": f"{name}.jpg", **data}, "annotations": annotations}


@pytest.mark.parametrize("others", [[], [{"from_name": "light", "value": {"choices": ["cat"]}}]])
@pytest.mark.parametrize(
    ("kind", "old", "new", "value"),
    [("choices", "cat", "fox", "fox"), ("taxonomy", ["pet", "cat"], "wild > fox", ["wild", "fox"])],
)
def test_label_studio_keeps_the_answers_to_other_questions(kind, old, new, value, others, copy):
    tasks = [task(name, old, kind=kind, others=others) for name in "cab"]
    out = copy(json.dumps(tasks), new, ".json", label_column="animal" if others else None)
    assert json.loads(out.read_text()) == [tasks[1], task("b", value, kind=kind, others=others)]


def test_label_studios_votes_stay(copy):
    votes = {"a": ("dog", "dog"), "b": ("cat", "dog", "cat")}
    out = copy(json.dumps([task(name, *cast) for name, cast in votes.items()]), "fox", ".json")
    expected = [task("a", *votes["a"], noisylab_label="dog"), task("b", *votes["b"], noisylab_label="fox")]
    assert json.loads(out.read_text()) == expected


def cvat(declared, **images):
    labels = "".join(f"<label><name>{name}</name></label>" for name in declared)
    rest = "".join(
        f'<image name="{name}.jpg"><box label="{label}" xtl="1"><attribute name="fur">{fur}</attribute></box></image>'
        for name, (label, fur) in images.items()
    )
    return f"<annotations><meta><task><labels>{labels}</labels></task></meta>{rest}</annotations>"


@pytest.mark.parametrize(
    ("column", "declared", "corrected"), [(None, ["cat", "<b"], ("&lt;b", "red")), ("fur", ["cat"], ("cat", "&lt;b"))]
)
def test_cvat_keeps_its_shapes(column, declared, corrected, copy):
    given = cvat(["cat"], c=("cat", "red"), a=("cat", "grey"), b=("cat", "red"))
    expected = cvat([name.replace("<", "&lt;") for name in declared], a=("cat", "grey"), b=corrected)
    written = copy(given, "<b", ".xml", label_column=column).read_text()
    assert ElementTree.canonicalize(written) == ElementTree.canonicalize(expected)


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
    table = parquet.read_table(copy(as_parquet(rater1=[0, 1, 1], rater2=[0, 1, 1]), "0", ".parquet"))
    assert table.drop(["path", "blob"]).to_pydict() == {"rater1": [0, 1], "rater2": [0, 1], "noisylab_label": ["0"] * 2}


@pytest.mark.parametrize(
    ("content", "suffix", "message"),
    [
        (as_parquet(label=[0, 1, 1]), ".parquet", "type int64, which cannot hold the new labels"),
        (as_parquet(label=[0, 1, 1]), ".csv", r"ends in \.parquet"),
        ("a.jpg,cat\na.jpg,cat\na.jpg,dog\nb.jpg,dog\n", ".csv", "holds votes, and has no CSV header"),
        ('{"a.jpg": ["cat"], "b.jpg": ["dog"]}', ".json", "without an object for each image"),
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
    with pytest.raises(NoisylabError, match="had no such list"):
        clean(tmp_path / "audit", tmp_path / "new.csv", **options)
