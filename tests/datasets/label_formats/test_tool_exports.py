"""What Label Studio, CVAT, COCO tools and scripts that dump JSON write."""

import csv
import io
import json

import pytest
from listings import LABELS, listed, photos
from miniatures import write

from noisylab.datasets.source import Reading
from noisylab.datasets.user.listing import list_images
from noisylab.datasets.user.lists.listed_files import listed_rows
from noisylab.errors import NoisylabError

NUMBERS = {path: int(label == "dog") for path, label in LABELS.items()}
STORED = {path: f"0a1b2c3{at}-{path.replace(' ', '_')}" for at, path in enumerate(LABELS)}
"""The names under which Label Studio stores uploads."""


def annotation(*labels, by=1, name="animal", kind="choices", **more):
    result = [{"value": {kind: list(labels)}, "from_name": name, "to_name": "image", "type": kind}]
    return {"completed_by": by, "result": result if labels else [], "was_cancelled": False, **more}


def task(path, *annotations, **data):
    guess = {"result": annotation("bird")["result"]}
    data["photo"] = f"/data/upload/7/{STORED.get(path, path)}"
    return {"id": 1, "annotations": annotations, "predictions": [guess], "data": data}


def minimal(**more):
    return [
        {
            "photo_url": f"/data/upload/7/{STORED[path]}",
            "id": 2 - at,
            "animal": label,
            "annotator": 1,
            "annotation_id": at,
        }
        | more
        for at, (path, label) in enumerate(LABELS.items())
    ]


def as_csv(rows):
    writer = csv.DictWriter(text := io.StringIO(), sorted(rows[0]), quoting=csv.QUOTE_NONNUMERIC)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def coco(pairs, **more):
    names = list(dict.fromkeys(path for path, _ in pairs))
    return {
        "info": {"url": "x"},
        "images": [{"id": 10 + at, "file_name": path} for at, path in enumerate(names)],
        "categories": [{"id": 5, "name": "cat"}, {"id": 3, "name": "dog"}, {"id": 0, "name": "animals"}],
        "annotations": [
            {"image_id": 10 + names.index(path), "category_id": {"cat": 5, "dog": 3}[label], **more}
            for path, label in pairs
            if label
        ],
    }


def cvat(pattern, subset="default"):
    images = (
        f'<image name="{path}" subset="{subset}">{pattern.format(label)}</image>' for path, label in LABELS.items()
    )
    meta = "<meta><task><labels><label><name>bird</name></label></labels></task></meta>"
    return f'<?xml version="1.0" encoding="utf-8"?>\n<annotations>{meta}{"".join(images)}</annotations>'


RECORDS = [{"file": path, "label": label} for path, label in LABELS.items()]
FORMS = {
    "Label Studio JSON": [task(path, annotation(label), label="old") for path, label in LABELS.items()],
    "with a skipped annotation": [
        task(path, annotation("bird", by=2, was_cancelled=True), annotation(label)) for path, label in LABELS.items()
    ],
    "with boxes": [task(path, annotation(label, label, kind="rectanglelabels")) for path, label in LABELS.items()],
    "Label Studio JSON-MIN": minimal(lead_time=1.5),
    "Label Studio CSV": as_csv(minimal(created_at="2024-01-01T10:00:00Z")),
    "a taxonomy in a table": [row | {"animal": [{"taxonomy": [[row["animal"]]]}]} for row in minimal()],
    "COCO": coco(LABELS.items()),
    "COCO with two boxes": coco([*LABELS.items()] * 2, bbox=[1, 2, 3, 4]),
    "COCO on one long line": coco(LABELS.items(), note="x" * 700_000),
    "COCO in UTF-16": json.dumps(coco(LABELS.items(), note="x" * 700_000)).encode("utf-16"),
    "a long array": [row | {"note": "x" * 700_000} for row in RECORDS],
    "CVAT tags": cvat('<tag label="{}" source="manual"/><box label="tail" xtl="1"/>'),
    "CVAT boxes": cvat('<box label="{0}" xtl="1"/><polygon label="{0}"/>'),
    "a map": LABELS,
    "a map of lists": {path: [label] for path, label in LABELS.items()},
    "a map of objects": {path: {"class": label, "name": "x"} for path, label in LABELS.items()},
    "a map of objects in a train folder": {f"train/{path}": {"label": label} for path, label in LABELS.items()},
    "FiftyOne": {"classes": ["cat", "dog"], "labels": {path[:-4]: number for path, number in NUMBERS.items()}},
    "Food-101": {"cat": ["1", "my 3"], "dog": ["2"]},
    "pairs": list(LABELS.items()),
    "wrapped pairs": {"labels": list(LABELS.items())},
    "wrapped rows": {"version": 2, "data": RECORDS, "train_options": {"a": 1}, "test_options": {"a": 2}},
    "lists by column": {"file": list(LABELS), "labels": list(LABELS.values())},
    "pandas": {"path": dict(enumerate(LABELS)), "label": dict(enumerate(LABELS.values()))},
    "pandas by index": dict(enumerate(RECORDS)),
    "pandas split": {"columns": ["path", "label"], "index": [0, 1, 2], "data": list(LABELS.items())},
    "objects over several lines": "\n".join(json.dumps(row, indent=1) for row in RECORDS),
}


def text_of(form):
    return form if isinstance(form, str | bytes) else json.dumps(form)


@pytest.mark.parametrize("form", FORMS)
def test_every_export_gives_the_same_labels(form, tmp_path):
    listing = listed(tmp_path, text_of(FORMS[form]))
    assert (listing.by_path, listing.rejected, listing.warnings, listing.splits) == (LABELS, [], [], {})
    assert not listing.votes


@pytest.mark.parametrize("columns", [{}, {"path_column": "file_upload", "label_column": "annotations"}])
def test_label_studio_finds_the_files_as_it_stored_them(columns, tmp_path):
    listing = listed(tmp_path, text_of(FORMS["Label Studio JSON"]), [f"7/{one}" for one in STORED.values()], **columns)
    assert listing.by_path == {f"7/{STORED[path]}": label for path, label in LABELS.items()}


def test_label_studio_annotations_are_votes_and_a_prediction_is_no_label(tmp_path):
    votes = annotation("dog", by={"email": "a@x"}), annotation("cat", by=2), annotation("cat", by=3), annotation(by=4)
    tasks = [task("1.jpg", *votes), task("2.jpg"), task("my 3.jpg", annotation("cat", "dog"))]
    listing = listed(tmp_path, json.dumps(tasks))
    assert (listing.by_path, listing.votes["1.jpg"]) == ({"1.jpg": "cat"}, [("a@x", "dog"), ("2", "cat"), ("3", "cat")])
    assert [why.partition(" (")[0] for _, why in listing.rejected] == [
        "it has no label",
        "it has several labels: 'cat', 'dog'",
    ]


def test_of_two_questions_the_user_names_one(tmp_path):
    def both(label):
        return {"result": annotation(label)["result"] + annotation("sharp", name="focus")["result"]}

    tasks = json.dumps([task(path, both(label), label="old", Category="pets") for path, label in LABELS.items()])
    for text in (tasks, as_csv(minimal(focus="sharp"))):
        with pytest.raises(NoisylabError, match=r"'animal', 'focus'.*--label-column"):
            listed(tmp_path, text)
        assert listed(tmp_path, text, label_column="animal").by_path == LABELS


def test_objects_in_an_image_are_no_votes(tmp_path):
    pairs = [("1.jpg", "cat"), ("1.jpg", "cat"), ("1.jpg", "dog"), ("2.jpg", "dog"), ("my 3.jpg", None)]
    listing = listed(tmp_path, json.dumps(coco(pairs, bbox=[0, 0, 1, 1])))
    assert listing.by_path == {"2.jpg": "dog"}
    assert [why[:17] for _, why in listing.rejected] == ["it has two labels", "it has no label ("]
    many = [(f"{n}.jpg", label) for n in range(20) for label in ("cat", "dog")]
    with pytest.raises(NoisylabError, match=r"several labels to most of its images.*'0\.jpg'"):
        listed(tmp_path, json.dumps(coco(many, bbox=[0, 0, 1, 1])), dict(many))


def test_json_keys_and_cvat_subsets_are_splits(tmp_path):
    listing = listed(tmp_path, json.dumps({"train": RECORDS[:2], "test": RECORDS[2:]}))
    assert (listing.by_path, list(listing.splits.values())) == (LABELS, ["train", "train", "test"])
    root = photos(tmp_path / "project", "images/Train/1.jpg", "images/Test/1.jpg")
    tags = (f'<image name="1.jpg" subset="{s}"><tag label="{c}"/></image>' for s, c in (("Train", "a"), ("Test", "b")))
    listing = list_images(write(root / "annotations.xml", f"<annotations>{''.join(tags)}</annotations>").parent)
    assert (listing.labels, listing.splits) == (
        ["b", "a"],
        {"images/Test/1.jpg": "test", "images/Train/1.jpg": "train"},
    )


def test_a_cvat_attribute_can_be_the_label(tmp_path):
    text = cvat('<tag label="animal"><attribute name="species">{}</attribute></tag>')
    assert listed(tmp_path, text, label_column="species").by_path == LABELS


@pytest.mark.parametrize(
    ("form", "message"),
    [
        (coco(LABELS.items()) | {"categories": None}, "COCO file without categories"),
        (coco(LABELS.items()) | {"categories": [{"id": 5}]}, "annotation 2, has the category_id '3'"),
        (coco(LABELS.items()) | {"images": [{"id": 1, "file_name": name} for name in "ab"]}, "two images with the id"),
        (json.dumps(coco(LABELS.items()), indent=1)[:200], r"line \d+, is not valid JSON"),
        ([task("1.jpg")], "no annotation gives a label"),
        ([task("1.jpg", {"result": ["x"]})], "annotations are incomplete"),
        ("[" * 100_000, "nested too deeply"),
        ("<annotation><filename>1.jpg</filename></annotation>", 'not in the format "CVAT for images"'),
        ('<!DOCTYPE a [<!ENTITY b "c">]><annotations/>', "DOCTYPE"),
        (cvat("<tag>"), "not valid XML"),
    ],
    ids=range(10),
)
def test_a_broken_export_names_the_cause(form, message, tmp_path):
    with pytest.raises(NoisylabError, match=message):
        listed(tmp_path, text_of(form))


def test_a_plain_list_can_be_written_back_row_by_row(tmp_path):
    root = photos(tmp_path / "photos", *LABELS)
    rows = listed_rows(root, write(tmp_path / "a", "n;file;class\n7;/x/2.jpg;dog\n8;/x/9.jpg;cat\n"), Reading())
    assert (rows.paths, rows.label_at, rows.table.grid.delimiter, rows.has_votes) == (["2.jpg", ""], 2, ";", False)
    assert not listed_rows(root, write(tmp_path / "a", text_of(FORMS["COCO"])), Reading()).has_votes


@pytest.mark.parametrize("held", ["test", "holdout"])
def test_json_keys_are_splits_beside_other_keys(held, tmp_path):
    document = {"version": 1, "labels": {"0": "cat"}, "training": RECORDS[:1], held: RECORDS[1:]}
    listing = listed(tmp_path, json.dumps(document))
    assert (listing.by_path, list(listing.splits.values())) == (LABELS, ["train", "test", "test"])


def test_coco_categories_of_one_name_stay_apart_by_their_supercategories(tmp_path):
    kinds = [(5, "other", "bird"), (3, "other", "fish"), (0, "other", "none")]
    categories = [dict(zip(("id", "name", "supercategory"), kind, strict=True)) for kind in kinds]
    listing = listed(tmp_path, json.dumps(coco(LABELS.items()) | {"categories": categories}))
    assert listing.labels == ["bird > other", "fish > other", "bird > other"]
    categories[1]["name"] = "eel"  # Roboflow's unused first category may be named like a class.
    assert listed(tmp_path, json.dumps(coco(LABELS.items()) | {"categories": categories})).classes == ["eel", "other"]
