"""Lists whose paths start elsewhere."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from listings import listed
from miniatures import write

from noisylab.errors import NoisylabError

FILES = {"cat/a 1.jpg": "cat", "cat/2.jpg": "cat", "dog/2.jpg": "dog"}


def rows(*lines):
    return "\n".join(["path,label", *lines])


STYLES = {
    "another machine": lambda path: f"/content/drive/MyDrive/pets/{path}",
    "Windows": lambda path: f"D:/Work/{path}".replace("/", "\\").upper(),
    "a share": lambda path: f"//nas/pets/{path}".replace("/", "\\"),
    "the folder's name": lambda path: f"photos/{path}",
    "upwards": lambda path: f"../input/{path}",
    "a bucket": lambda path: f"s3://bucket.invalid/{path}",
    "a signed URL": lambda path: f"https://host.invalid/{path.replace(' ', '%20')}?key=a/b.png",
    "a file URL": lambda path: f"file:///home/me/{path.replace(' ', '%20')}",
    "local storage": lambda path: f"/data/local-files/?d=pets%5C{path.replace(' ', '%20')}",
    "odd spaces": lambda path: f"/pets/{path}".replace(" ", "\xa0"),
    "no suffix": lambda path: f"/pets/{path[:-4]}",
}


@pytest.mark.parametrize("below", ["", "download/"])
@pytest.mark.parametrize("style", STYLES)
def test_a_path_is_found_by_its_end(style, below, tmp_path):
    files = {below + path: label for path, label in FILES.items()}
    listing = listed(tmp_path, rows(*(f"{STYLES[style](path)},{label}" for path, label in FILES.items())), files)
    assert (listing.by_path, listing.rejected, listing.warnings) == (files, [], [])
    assert listing.notes[0].startswith("3 paths were matched by their ends")


def test_a_bare_name_needs_just_one_file(tmp_path):
    listing = listed(tmp_path, rows("a 1.jpg,cat", "2.jpg,dog"), FILES)
    assert listing.paths == ["cat/a 1.jpg"] and "could be 'cat/2.jpg', 'dog/2.jpg'" in listing.rejected[0][1]
    with pytest.raises(NoisylabError, match=r"could be 'cat/2\.jpg'"):
        listed(tmp_path, rows("2.jpg,dog"), FILES)


@pytest.mark.parametrize(
    ("files", "lines", "expected"),
    [
        ("a/1.jpg a/2.jpg b/3.jpg", "/x/a/1.jpg,a /x/b/2.jpg,b /x/b/3.jpg,b", {"a/1.jpg": "a", "b/3.jpg": "b"}),
        ("a/1.jpg a/2.jpg a/3.jpg", "/x/a/1.jpg,a /x/b/2.jpg,b /x/a/3.jpg,a", {"a/1.jpg": "a", "a/3.jpg": "a"}),
        ("train/a/1.jpg train/a/2.jpg", "/x/train/a/1.jpg,a /x/test/a/2.jpg,b", {"train/a/1.jpg": "a"}),
        ("1.jpg 2.jpg", "/x/1.jpg,a /y/1.jpg,b /y/2.jpg,b", {"2.jpg": "b"}),
        ("1.jpg", "/x/other/1.jpg,b /x/photos/1.jpg,a /x/more/1.jpg,b", {"1.jpg": "a"}),
        ("1.jpg 2.jpg old/3.jpg", "1.jpg,a 2.jpg,a 3.jpg,b", {"1.jpg": "a", "2.jpg": "a"}),
        ("20240101-a.jpg b.jpg", "/x/20240102-a.jpg,a /x/b.jpg,b", {"b.jpg": "b"}),
    ],
    ids=["class", "missing folder", "split", "two paths", "longest end", "just missing", "dates"],
)
def test_another_file_of_the_same_name_is_never_taken(files, lines, expected, tmp_path):
    assert listed(tmp_path, rows(*lines.split()), files.split()).by_path == expected


def test_a_path_that_leads_to_a_different_file_is_not_matched(tmp_path):
    write(tmp_path / "other/1.jpg", b"\xff\xd8\xff different")
    write(tmp_path / "other/2.jpg", b"\xff\xd8\xff")
    assert listed(tmp_path, rows("../other/1.jpg,a", "../other/2.jpg,a")).paths == ["2.jpg"]


def test_the_splits_in_the_dropped_folders_are_followed(tmp_path):
    listing = listed(tmp_path, rows("/x/train/1.jpg,a", "/x/test/2.jpg,a"))
    assert listing.splits == {"1.jpg": "train", "2.jpg": "test"}
    assert not listed(tmp_path, rows("/home/bob/1.jpg,a", "/home/dev/2.jpg,a")).splits


def test_annotators_may_each_have_their_own_copy(tmp_path):
    text = "path,label,annotator\n/ann/photos/1.jpg,a,ann\n/bob/photos/1.jpg,b,bob\n1.jpg,b,cy"
    assert listed(tmp_path, text).votes == {"1.jpg": [("ann", "a"), ("bob", "b"), ("cy", "b")]}


@given(st.sets(st.lists(st.sampled_from("ab"), max_size=2).map(lambda up: "/".join([*up, "1.jpg"])), min_size=1))
def test_a_moved_folder_keeps_every_label_whatever_names_repeat(tmp_path_factory, paths):
    labels = {path: f"c{at}" for at, path in enumerate(sorted(paths))}
    text = rows(*(f"/old/{path},{label}" for path, label in labels.items()))
    assert listed(tmp_path_factory.mktemp("moved"), text, labels).by_path == labels
