"""However a user marks test images, they are held out, or the message says why that cannot be done."""

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from miniatures import write

from noisylab.datasets.source import Reading
from noisylab.datasets.user.held_out import groups_of_both
from noisylab.datasets.user.listing import list_images, list_test_images
from noisylab.errors import NoisylabError

COUNT = 12


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return photos(tmp_path_factory.mktemp("flat") / "photos", *(f"{number}.jpg" for number in range(COUNT)))


def photos(root, *paths):
    for path in paths:
        write(root / path, b"\xff\xd8\xff")
    return root


def with_columns(root, **columns):
    rows = ([f"{at}.jpg", "ab"[at % 2], *(cells[at % len(cells)] for cells in columns.values())] for at in range(COUNT))
    return write(
        root.parent / "list.csv", "".join(",".join(row) + "\n" for row in (["path", "label", *columns], *rows))
    )


def held(listing):
    return {path: role for path, role in listing.splits.items() if role != "train"}


@pytest.mark.parametrize(
    ("column", "cells", "message"),
    [
        ("split", "train,test,extra,extra,extra,extra", "in 8 of 12 rows the column 'split' is 'extra'"),
        ("split", "train,query,gallery", "in 8 of 12 rows the column 'split' is 'query', 'gallery'"),
        ("phase", "train,query,gallery", "the column 'phase' is 'query', 'gallery'"),
        ("split", "train,,,,test,", "the column 'split' is ''"),
        ("fold", "0,1,2,test", "the column 'fold' is '0', '1', '2'"),
        ("mode", "train,query,gallery", "the column 'mode' is 'query', 'gallery'"),
        ("kind", "train,query,gallery", "'kind' looks like splits"),
        ("part", "learn,learn,test", "'part' looks like splits"),
        ("kind", "train,test,a1,a2,a3,a4", "'kind' looks like splits"),
        *(
            (name, "0,1,2", f"'{name}' looks like splits or folds.*'0', '1', '2'")
            for name in ("fold", "kfold", "cvFold", "fold_id", "split", "partition", "set", "train_test", "outer_fold")
        ),
        ("subset", "query,gallery", "'subset' looks like splits"),
        ("set", "tr,te", "'set' looks like splits"),
        ("is_test", "WAHR,FALSCH", "'is_test' looks like splits"),
    ],
)
def test_a_column_that_cannot_be_followed_stops_with_the_fix(root, column, cells, message):
    labels = with_columns(root, **{column: cells.split(",")})
    with pytest.raises(NoisylabError, match=f"{message}.*rename.*Write train, validation or test.*--no-splits"):
        list_images(root, labels)
    assert len(list_images(root, labels, Reading(splits=False)).paths) == COUNT


@given(
    st.sampled_from(["split", "Subset", "fold", "dataset", "usage", "mode", "x", "my_split"]),
    st.lists(st.sampled_from(["train", "extra", "", "0"]), min_size=COUNT, max_size=COUNT),
    st.dictionaries(st.integers(0, COUNT - 1), st.sampled_from(["test", "val", "Testing"]), min_size=1),
)
def test_a_row_that_is_marked_as_held_out_is_never_for_training(root, column, cells, marked):
    cells = [marked.get(at, cell) for at, cell in enumerate(cells)]
    assume("train" in cells or column in ("split", "Subset", "fold"))
    labels = with_columns(root, **{column: cells})
    try:
        listing = list_images(root, labels)
    except NoisylabError as error:
        assert repr(column) in str(error)
    else:
        assert held(listing).keys() == {f"{at}.jpg" for at in marked}


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        ("skin_fold", "1.2,3.4,9"),
        ("skin_fold", "12,7,9"),
        ("split_sole", "yes,no"),
        ("test", "PCR,antigen"),
        ("qc", "valid,valid,valid,invalid"),
        ("status", "valid,valid,valid,"),
        ("env", "dev,prod"),
        ("stage", "dev,dev,prod"),
        ("annotator", "Ann,Tom,Val"),
        ("annotator", "Dev,Dev,Val"),
        ("subset", "indoor,outdoor"),
        ("notes", ",,,test"),
        ("notes", ",,,test,blurry,ok"),
        ("vehicle", "car,train,bus"),
    ],
)
def test_a_column_that_only_resembles_a_split_holds_nothing_out(root, column, cells):
    listing = list_images(root, with_columns(root, **{column: cells.split(",")}))
    assert (len(listing.paths), listing.splits) == (COUNT, {})


@pytest.mark.parametrize(
    ("column", "cells"),
    [("x", "train,test"), ("my_split", ",test"), ("usage", ",test"), ("test", "no,yes"), ("test", ",x")],
)
def test_a_split_under_another_name_is_followed(root, column, cells):
    listing = list_images(root, with_columns(root, **{column: cells.split(",")}))
    assert held(listing) == {f"{at}.jpg": "test" for at in range(1, COUNT, 2)}


def test_a_column_with_test_cells_that_is_not_followed_is_named(root):
    assert "do not follow 'notes'" in list_images(root, with_columns(root, notes=["", "test"])).notes[0]


def test_folds_do_no_harm_once_the_test_images_are_known(root):
    listing = list_images(root, with_columns(root, fold="012", split=["train"] * 11 + ["test"]))
    assert held(listing) == {"11.jpg": "test"} and "do not follow 'fold'" in listing.notes[0]
    assert len(list_images(root, with_columns(root, fold="012"), leave_out=["0.jpg"]).paths) == COUNT - 1
    assert len(list_test_images(root, with_columns(root, split=["query", "gallery"]), Reading()).paths) == COUNT
    with pytest.raises(NoisylabError, match="'fold' looks like"):
        list_images(root, with_columns(root, fold="012", split=["train"]))


def test_a_class_named_test_makes_no_column_a_split(root):
    text = "path,label,suggested_label,p_test\n0.jpg,test,train,0.1\n1.jpg,train,test,0.9\n"
    listing = list_images(root, write(root.parent / "list.csv", text))
    assert (listing.labels, listing.splits) == (["test", "train"], {})


def test_one_row_is_enough_to_hold_a_repeated_image_out(root):
    rows = ["0,a,train,", "0,,test,", "1,a,val,", "1,a,test,", "2,a,train,", "2,a,query,", "3,a,train,g", "3,a,train,h"]
    listing = list_images(root, write(root.parent / "list.csv", "\n".join(["id,label,split,group", *rows])))
    assert listing.splits == {"0.jpg": "test", "1.jpg": "test"}
    assert [reason[:20] for _, reason in listing.rejected] == ["its split is 'query'", "it has two groups: '"]


def test_a_split_after_the_label_and_a_space(root):
    text = "0.jpg hot dog train\n1.jpg cat train\n2.jpg hot dog test\n"
    listing = list_images(root, write(root.parent / "list.txt", text))
    assert (listing.labels, held(listing)) == (["hot dog", "cat", "hot dog"], {"2.jpg": "test"})


def layout(tmp_path, patterns, listed):
    """Each pattern is a folder, with `{}` for the class. Class `a` is named `0` in a list."""
    paths = {f"{pattern.format(name)}/{name}.jpg": str(at) for pattern in patterns for at, name in enumerate("ab")}
    labels = write(tmp_path / "list.csv", "path,label\n" + "".join(f"{path},{one}\n" for path, one in paths.items()))
    return list_images(photos(tmp_path / "photos", *paths), labels if listed else None)


@pytest.mark.parametrize(
    ("patterns", "listed"),
    [
        (["images", "test"], True),
        (["training_data/train/{}", "training_data/test/{}"], True),
        (["dev/train/{}", "dev/test/{}"], True),
        (["train/{}", "train/test/{}"], True),
        (["{}", "{}/test"], False),
    ],
)
def test_a_test_folder_is_held_out_wherever_it_lies(patterns, listed, tmp_path):
    expected = {f"{patterns[1].format(name)}/{name}.jpg": "test" for name in "ab"}
    assert held(layout(tmp_path, patterns, listed)) == expected


@pytest.mark.parametrize(
    ("patterns", "listed"),
    [
        *((["train/{}", "query/{}", "gallery/{}"], listed) for listed in (True, False)),
        *((["fold1/{}", "fold2/{}"], listed) for listed in (True, False)),
        (["train/{}", "test/{}", "test_hard/{}"], True),
        (["train/{}", "query/new_{}"], False),
        (["{}/train", "{}/query"], False),
        (["{}/fold_0", "{}/fold_1"], False),
        (["{}", "test/{}"], False),
        (["learn/{}", "test/{}"], False),
        (["train/{}", "extra/{}"], False),
    ],
)
def test_folders_that_cannot_be_followed_stop_with_the_fix(patterns, listed, tmp_path):
    with pytest.raises(NoisylabError, match=r"look like splits.*Name the folders train.*--no-splits"):
        layout(tmp_path, patterns, listed)


def test_folders_that_only_resemble_splits(tmp_path):
    assert layout(tmp_path / "parts", ["train1/{}", "train2/{}"], False).classes == ["a", "b"]
    labels = write(tmp_path / "list.csv", "path,label\nVal/1.jpg,0\nVal/2.jpg,0\nAnn/1.jpg,1\n")
    assert list_images(photos(tmp_path / "faces", "Val/1.jpg", "Val/2.jpg", "Ann/1.jpg"), labels).splits == {}
    scenes = photos(tmp_path / "scenes", "train/1.jpg", "gallery/1.jpg", "beach/1.jpg")
    assert list_images(scenes).classes == ["beach", "gallery", "train"]


def test_a_class_may_be_named_as_its_split(tmp_path):
    paths = ["train/test/1.jpg", "train/bus/1.jpg", "test/test/1.jpg"]
    labels = write(tmp_path / "list.csv", "".join(f"{path},{path.split('/')[1]}\n" for path in paths))
    assert held(list_images(photos(tmp_path / "photos", *paths), labels)) == {"test/test/1.jpg": "test"}


def test_a_split_column_in_the_training_folder_leaves_the_test_folder_held_out(tmp_path):
    photos(tmp_path, "train/1.jpg", "train/2.jpg", "test/1.jpg")
    write(tmp_path / "train/metadata.csv", "file_name,label,is_valid\n1.jpg,a,0\n2.jpg,a,1\n")
    write(tmp_path / "test/metadata.csv", "file_name,label\n1.jpg,a\n")
    assert held(list_images(tmp_path)) == {"train/2.jpg": "validation", "test/1.jpg": "test"}


def test_splits_in_a_list_beside_the_class_folders_are_not_passed_over(tmp_path):
    write(photos(tmp_path, "a/1.jpg", "b/1.jpg") / "metadata.csv", "file_name,split\na/1.jpg,train\nb/1.jpg,test\n")
    with pytest.raises(NoisylabError, match=r"'split' of .*metadata\.csv marks splits.*--labels"):
        list_images(tmp_path)
    assert list_images(tmp_path, None, Reading(splits=False)).classes == ["a", "b"]


def test_the_validation_rows_of_a_test_list_are_held_out_too(tmp_path):
    root = photos(tmp_path / "photos", "a/1.jpg", "a/2.jpg", "a/3.jpg")
    labels = write(tmp_path / "test.csv", "path,label,split\na/1.jpg,a,test\na/2.jpg,a,val\n")
    test = list_test_images(root, labels, Reading())
    listing = list_images(root, leave_out=test.mentioned).with_validation_of(test)
    assert (test.paths, listing.splits) == (["a/1.jpg"], {"a/2.jpg": "validation", "a/3.jpg": "train"})


@pytest.mark.parametrize(("one", "other"), [("7", "7.0"), ("007", "7"), ("P1", "p1")])
def test_groups_that_look_alike_across_splits_stop(root, one, other):
    message = "the groups .* split look alike.*spell them alike"
    with pytest.raises(NoisylabError, match=message):
        list_images(root, with_columns(root, split=["train", "test"], group=[one, other]))
    test = list_test_images(root, write(root.parent / "test.csv", f"path,label,group\n0.jpg,a,{other}"), Reading())
    with pytest.raises(NoisylabError, match=message):
        groups_of_both(list_images(root, with_columns(root, group=[one]), leave_out=test.mentioned), test)
    within = list_images(root, with_columns(root, split=["train", "train", "test"], group=[one, other, "8"]))
    assert set(within.groups.values()) == {one, other, "8"}


def test_a_group_with_one_spelling_keeps_it(root):
    assert set(list_images(root, with_columns(root, group=["Jose\u0301  1"])).groups.values()) == {"Jose\u0301  1"}


def test_a_row_without_a_label_is_held_out_by_its_folder(tmp_path):
    root = photos(tmp_path / "photos", "train/1.jpg", "train/2.jpg", "test/1.jpg")
    labels = write(tmp_path / "list.csv", "path,label\ntrain/1.jpg,a\ntrain/2.jpg,\ntest/1.jpg,\ntest/gone.jpg,\n")
    assert list_images(root, labels).unlabelled == {"test/1.jpg": "test"}
