"""Lists and folders as other programs write them."""

import json

import numpy as np
import openpyxl
import pyarrow
import pytest
from listings import LABELS, listed, photos
from miniatures import write, write_photo
from pyarrow import parquet

from noisylab.datasets.source import Reading
from noisylab.datasets.user.class_names import doubts
from noisylab.datasets.user.listing import list_images
from noisylab.errors import NoisylabError


def rows(pattern, header=""):
    values = (
        {"p": path, "i": path[:-4], "l": label, "c": int(label == "cat"), "d": int(label == "dog")}
        for path, label in LABELS.items()
    )
    return header + "".join(pattern.format(**one) + "\n" for one in values)


FORMS = {
    "Kaggle": (rows("{i},{l}", "id,label\n"), {}),
    "an id beside the path": (rows("7,{p},{l}", "id,image,target\n"), {}),
    "Roboflow": (rows("{p}, {c}, {d}, 0", "filename, cat, dog, Unlabeled\n"), {}),
    "one-hot with other columns": (rows("{i};44;{c}.0;{d}.0", "image;age;cat;dog\n"), {}),
    "JSON lines": (rows('{{"file_name": "{p}", "label": ["{l}"], "size": null}}'), {}),
    "JSON lines from a chat": (rows('{{"path": "{p}", "label": "{l}"}}', "// labels\n```json\n") + "```", {}),
    "a JSON array": (json.dumps([{"path": path, "class": label} for path, label in LABELS.items()], indent=1), {}),
    "no header": (rows("{p},{l}"), {}),
    "no header, label first": (rows("{l}\t{i}"), {}),
    "no header, three columns": (rows("{p},4,{l}"), {"label_column": "3"}),
    "Caffe": (rows("{p} {l}"), {}),
    "own names": (rows("{l};{p};x", "Liste\nArt;Datei;label\n"), {"path_column": "datei", "label_column": "Art"}),
    "a title of two words": (rows("{p},{l}", "Image labels\n\npath,label\n"), {}),
    "a label column with a path's name": (rows("{i},{l}", "id,name\n"), {"label_column": "name"}),
    "one own name": (rows("{i},{l}", "id,breed\n"), {"label_column": "breed"}),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_labels(form, tmp_path):
    listing = listed(tmp_path, FORMS[form][0], **FORMS[form][1])
    assert (listing.by_path, listing.rejected, listing.warnings, listing.splits) == (LABELS, [], [], {})


def test_a_label_that_names_a_folder_is_not_taken_for_the_path(tmp_path):
    assert listed(tmp_path, "cat,cat/1.jpg\n", ["cat/1.jpg"]).by_path == {"cat/1.jpg": "cat"}


def test_parquet_has_the_class_names_of_hugging_face(tmp_path):
    about = {"huggingface": json.dumps({"info": {"features": {"label": {"names": ["cat", "dog"]}}}})}
    images = [{"bytes": None, "path": path} for path in LABELS]
    parquet.write_table(pyarrow.table({"image": images, "label": [0, 1, 0]}, metadata=about), tmp_path / "a")
    assert listed(tmp_path, (tmp_path / "a").read_bytes()).by_path == LABELS
    parquet.write_table(
        pyarrow.table({"image": [{"bytes": b"\xff\xd8", "path": "1.jpg"}], "label": [0]}), tmp_path / "a"
    )
    with pytest.raises(NoisylabError, match="holds the images themselves"):
        listed(tmp_path, (tmp_path / "a").read_bytes())


def test_a_workbook_reads_as_it_looks(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["About this file"])
    sheet = book.create_sheet("labels")
    for row in (["My labels"], [], ["ID", "Label"], [1, 7], [2.0, "dog"], [None, None], ["my 3", True]):
        sheet.append(row)
    sheet["B4"].number_format = "000"
    book.save(tmp_path / "a.xlsx")
    assert listed(tmp_path, (tmp_path / "a.xlsx").read_bytes()).labels == ["007", "dog", "true"]
    book.copy_worksheet(sheet)
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(NoisylabError, match="on the sheets 'labels' and 'labels Copy'"):
        listed(tmp_path, (tmp_path / "a.xlsx").read_bytes())


@pytest.mark.parametrize(
    ("text", "reading", "message"),
    [
        (rows("{i},{l}", "id,breed\n"), {}, "no 'label' column: line 1 holds 'id', 'breed'.*--label-column"),
        (rows("{p},{l}", "Datei,Art\n"), {}, "no 'path' or 'label' column.*--path-column"),
        (rows("{p},{l}", "path,label\n"), {"label_column": "kind"}, "no 'kind' column"),
        (rows("{p},4,{l}"), {}, "has no header.*--label-column.*numbers"),
        (rows("{p},1,1", "path,red,round\n"), {}, "no 'label' column.*one class in most rows"),
        (rows("{p},{l},{l}", "path,class,category\n"), {}, "could each be the label.*--label-column"),
        ('id,label\nimg 1,"cat\nimg 2,cat"\n', {}, "line 2, has a double quote"),
        ("path,label,set,phase\n1.jpg,a,train,test\n2.jpg,b,test,train\n", {}, "could each be the split.*--no-splits"),
    ],
)
def test_what_could_mean_two_things_names_the_flag(text, reading, message, tmp_path):
    with pytest.raises(NoisylabError, match=message):
        listed(tmp_path, text, **reading)


def test_an_id_needs_one_file(tmp_path):
    listing = listed(tmp_path, "id,label\n1,a\n2,b\n", ["1.jpg", "1.png", "2.jpg", "2.txt"])
    assert listing.paths == ["2.jpg"] and "'1.jpg' or '1.png'" in listing.rejected[0][1]
    assert listed(tmp_path, "id,label\n9,a\n", ["images/9.jpg"]).paths == ["images/9.jpg"]


@pytest.mark.parametrize(
    ("column", "cells", "roles"),
    [
        ("split", "train val TEST", "train validation test"),
        ("ｓｐｌｉｔ", "ｔｒａｉｎ train ＴＥＳＴ", "train train test"),
        ("Usage", "Training PublicTest PrivateTest", "train test test"),
        ("part", "train_set valid train_set", "train validation train"),
        ("is_valid", "False True False", "train validation train"),
        ("split", " test ", "train test train"),
        ("split", "train extra test", "train test"),
        ("test", " 1 ", "train test train"),
        ("in_test", "n y n", "train test train"),
        ("purpose", " holdout ", "train test train"),
        ("fold", "train val test", "train validation test"),
        ("split", "test test test", "test test test"),
        ("data_split", "  test", "train train test"),
        ("is_training", "1.0 0.0 1.0", "train test train"),
        ("dataset", "flickr coco own", ""),
        ("stage", "I II I", ""),
        ("folder", "1 2 1", ""),
        ("covid_test", "positive negative negative", ""),
        ("fold", "0 0 0", ""),
        ("vehicle", "train bus car", ""),
    ],
)
def test_a_split_column_is_followed_and_said(column, cells, roles, tmp_path):
    text = f"path,label,{column}\n" + "".join(
        f"{path},a,{cell}\n" for path, cell in zip(LABELS, cells.split(" "), strict=True)
    )
    listing = listed(tmp_path, text)
    assert list(listing.splits.values()) == roles.split()
    assert bool(listing.notes) == bool(roles)
    assert bool(listing.warnings) == (cells == "train extra test")
    ignored = listed(tmp_path, text, splits=False)
    assert (ignored.paths, ignored.splits) == (list(LABELS), {})


@pytest.mark.parametrize(
    "pattern",
    [
        "{}/{}/1.jpg",
        "{}_set/{}/1.jpg",
        "data/{}/{}/1.jpg",
        "seg_{0}/seg_{0}/{1}/1.jpg",
        "{1}/{0}/1.jpg",
        "asl_{}/{}/1.jpg",
    ],
)
def test_split_folders_need_no_list(pattern, tmp_path):
    expected = {pattern.format(role, label): (label, role) for role in ("train", "test") for label in "ab"}
    listing = list_images(photos(tmp_path, *expected))
    assert {path: (label, listing.splits[path]) for path, label in listing.by_path.items()} == expected
    assert "2 train, 2 test" in listing.notes[-1] and not listing.warnings and not listing.empty_folders


def test_folders_beside_the_splits_are_named(tmp_path):
    photos(tmp_path, "train/a/1.jpg", "train/b/1.jpg", "val/a/1.jpg", "test/unknown/1.jpg", "samples/1.jpg")
    listing = list_images(tmp_path)
    assert (listing.classes, sorted(set(listing.splits.values()))) == (["a", "b"], ["train", "validation"])
    assert [path for path, _ in listing.rejected] == ["samples/1.jpg", "test/unknown/1.jpg"]
    assert "'samples' is left out, since its images are unlabelled" in listing.warnings[0]


def test_a_class_may_be_called_train_and_nested_ones_merge_with_a_warning(tmp_path):
    listing = list_images(photos(tmp_path, "bus/1.jpg", "train/steam/1.jpg", "train/diesel/1.jpg", "test_tube/1.jpg"))
    assert (listing.classes, listing.splits) == (["bus", "test_tube", "train"], {})
    assert "merged into it: 'train/diesel', 'train/steam'" in listing.warnings[0]


def test_flat_split_folders_need_labels_or_the_flag(tmp_path):
    photos(tmp_path, "train/1.jpg", "train/2.jpg", "valid/1.jpg")
    with pytest.raises(NoisylabError, match=r"'train' holds no class folders.*--no-splits"):
        list_images(tmp_path)
    assert list_images(tmp_path, None, Reading(splits=False)).classes == ["train", "valid"]
    write(tmp_path / "train/_classes.csv", "filename, a, b\n1.jpg, 1, 0\n2.jpg, 0, 1\n")
    write(tmp_path / "valid/_classes.csv", "filename, a, b\n1.jpg, 0, 1\n")
    listing = list_images(tmp_path)
    assert (listing.labels, list(listing.splits.values())) == (["a", "b", "b"], ["train", "train", "validation"])


def test_listed_paths_tell_their_splits_unless_there_is_a_test_list(tmp_path, reader):
    paths = [
        f"{folder}/{label}/{number}.jpg" for folder in ("train", "test", "more") for label in "ab" for number in (0, 1)
    ]
    lines = [f"{path},{path.split('/')[1]}\n" for path in paths]
    assert [path for path, role in listed(tmp_path, "".join(lines), paths).splits.items() if role == "test"] == paths[
        4:8
    ]
    lists = {key: write(tmp_path / key, "".join(lines[at::2])) for at, key in enumerate(("labels", "test_labels"))}
    splits = reader("mine", path=tmp_path / "photos", **lists).read().splits
    assert (splits["train"].origins, splits["test"].origins) == (sorted(paths[::2]), sorted(paths[1::2]))


def test_the_lists_of_hugging_face_mean_the_files_beside_them(tmp_path):
    photos(tmp_path, "0.jpg", "data/train/0.jpg", "data/val/0.jpg", "data/test/0.jpg")
    for folder, text in (
        ("train", "file_name,label\n0.jpg,a"),
        ("val", "file_name,label\n0.jpg,b"),
        ("test", "file_name\n0.jpg"),
    ):
        write(tmp_path / "data" / folder / "metadata.csv", text)
    listing = list_images(tmp_path)
    assert listing.by_path == {"data/train/0.jpg": "a", "data/val/0.jpg": "b"}
    assert "'data/test' is left out" in listing.warnings[0]


@pytest.mark.parametrize("name", ["target", "label", "group", "train"])
def test_a_one_hot_class_may_have_the_name_of_a_column(name, tmp_path):
    listing = listed(tmp_path, f"filename,a,b,{name}\n1.jpg,1,0,0\n2.jpg,0,1,0\nmy 3.jpg,0,0,1\n")
    assert (listing.labels, listing.splits, listing.groups) == (["a", "b", name], {}, {})


def test_a_list_in_the_folder_is_mentioned(tmp_path):
    write(photos(tmp_path, "1.jpg") / "metadata.jsonl", "")
    with pytest.raises(NoisylabError, match=r"metadata\.jsonl is not read.*--labels"):
        list_images(tmp_path)
    assert "metadata.jsonl is not read" in list_images(photos(tmp_path, "a/1.jpg")).warnings[0]


@pytest.mark.parametrize(
    ("classes", "doubt"),
    [
        ("trouser/trouser.", "look alike"),
        ("bag/ｂａｇ", "look alike"),
        ("t-shirt/T shirt", "look alike"),
        ("cat/cаt", "look alike"),
        ("discs/stripes/discs stripes", "'discs stripes' seem to hold several"),
        ("cat/cat|dog", "several"),
        ("a b/a c/b c/a b c/a", "several"),
        ("dog/hot dog/C/C++/-1/1/1.5/15/A+/A-", None),
        ("red car/blue car/red bus/blue bus/tench, Tinca tinca", None),
    ],
)
def test_labels_that_are_not_what_they_seem(classes, doubt):
    warnings = doubts(classes.split("/"))
    assert doubt in warnings[0] if doubt else not warnings


def test_a_table_gets_the_splits_decisions_groups_and_true_labels(tmp_path, reader):
    lines = ["0,a,train,g,a", "1,a,train,g,b", "2,b,train,,b", "3,b,train,h,b", "4,a,val,i,", "5,b,test,j,"]
    for number in range(6):
        write_photo(tmp_path / f"photos/{number}.jpg", 0, np.random.default_rng(number), 24)
    labels = write(tmp_path / "list.csv", "\n".join(["id,label,split,group,true_label", *lines]))
    mine = reader("mine", path=tmp_path / "photos", labels=labels)
    splits = mine.read().splits
    assert {name: split.origins for name, split in splits.items() if name != "train"} == {
        "validation": ["4.jpg"],
        "test": ["5.jpg"],
    }
    assert {name: one.tolist() for name, one in splits["train"].facts.items()} == {
        "groups": [0, 0, 1, 2],
        "true_labels": [0, 1, 1, 1],
    }
    decided = mine.at(decisions=write(tmp_path / "d.csv", "path,decision,label\n1,relabel,b\n3.jpg,drop,\n"))
    assert decided.read().splits["train"].labels.tolist() == [0, 1, 1]
    renamed = mine.at(decisions=write(tmp_path / "r.csv", "path,decision,label\nb,rename,A\n")).read().splits
    assert [renamed["test"].labels.tolist(), renamed["train"].facts["true_labels"].tolist()] == [[0], [1, 0, 0, 0]]
    digests = {mine.content().digest, decided.content().digest}
    for old, new in (("g,b", "g,a"), ("train,h", "train,g"), ("a,val", "a,test")):
        write(labels, labels.read_text().replace(old, new))
        digests.add(mine.content().digest)
    assert len(digests) == 5
