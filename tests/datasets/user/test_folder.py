import os
import subprocess
import sys

import numpy as np
import pytest
from miniatures import write, write_lines, write_photo

from noisylab.datasets.source import UnreadableImage
from noisylab.datasets.user.listing import list_images, unused_folders
from noisylab.errors import NoisylabError

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs a file system that takes any name")


@pytest.fixture
def root(tmp_path):
    return tmp_path / "photos"


def photos(root, *paths):
    rng = np.random.default_rng(0)
    return [write_photo(root / path, 0, rng, 24) for path in paths]


def label_list(root, *rows, name="labels.csv"):
    return write_lines(root.parent / name, ["path,label", *rows])


def test_class_folders(root):
    photos(root, "b/deep/er/1.JPG", "b/scraped", "a/shoe 2.0 (red).jpg", "loose.jpg")
    photos(root, "a/._a.jpg", "a/.ipynb_checkpoints/x.jpg", ".ipynb_checkpoints/x.jpg", "__MACOSX/a/x.jpg")
    for path in (".DS_Store", "a/Thumbs.db", "empty/.DS_Store", "a/notes.txt", "README.md"):
        write(root / path, "text")
    listing = list_images(root, None)
    assert listing.paths == ["a/shoe 2.0 (red).jpg", "b/deep/er/1.JPG", "b/scraped"]
    assert (listing.labels, listing.classes) == (["a", "b", "b"], ["a", "b"])
    assert listing.rejected == [("a/notes.txt", "it is not an image"), ("loose.jpg", "it is not inside a class folder")]
    assert listing.warnings == []
    assert unused_folders(root, listing.paths) == ["empty"]


@linux_only
def test_links_and_names_that_are_not_text(root):
    photos(root, "../store/1.jpg", "a/1.jpg", os.fsdecode(b"a/caf\xe9.jpg"))
    for link, target in (("b", "../store"), ("a/up", ".."), ("a/gone.jpg", "nowhere"), ("a/self.jpg", "self.jpg")):
        (root / link).symlink_to(target)
    listing = list_images(root, None)
    assert listing.paths == ["a/1.jpg", "b/1.jpg"]
    assert [path for path, _ in listing.rejected] == ["a/caf\\xe9.jpg", "a/gone.jpg", "a/self.jpg"]


def test_paths_as_people_write_them(root):
    names = ["a/1.jpg", "a/2.jpg", "a/3.jpg", "a/4.jpg", "a/5.jpg", "a/cafe\u0301.jpg"]
    photos(root, *names)
    written = ["A/CAF\xc9.JPG", "a\\1.jpg", "./a//2.jpg", root / "a/3.jpg", " a/4.jpg ", ".\\a\\5.jpg"]
    listing = list_images(root, label_list(root, *(f"{path},x" for path in written)))
    assert (listing.paths, listing.rejected, listing.warnings) == (names, [], [])


@linux_only
def test_the_exact_name_wins_and_a_guess_needs_one_candidate(root):
    photos(root, "a.jpg", "A.jpg", " a.jpg", "b\\c.jpg", "b/c.jpg")
    listing = list_images(root, label_list(root, "a.jpg,1", " a.jpg,2", "A.JPG,3", "b\\c.jpg,4"))
    assert dict(zip(listing.paths, listing.labels, strict=True)) == {"a.jpg": "1", " a.jpg": "2", "b\\c.jpg": "4"}
    assert [path for path, _ in listing.rejected] == ["A.JPG"]


def test_rows_that_cannot_be_used_are_rejected_by_line(root):
    photos(root, "1.jpg", "2.jpg", "3.jpg", "4.jpg", "../out.jpg")
    rows = ["1.jpg,a", "1.jpg,a", "2.jpg,a", "2.jpg,b", "3.jpg,", "gone.jpg,a", "../out.jpg,a", "C:\\x\\1.jpg,a", ",a"]
    listing = list_images(root, label_list(root, *rows))
    outside = "it is outside the image folder; give paths relative to that folder"
    assert listing.paths == ["1.jpg"]
    assert dict(listing.rejected) == {
        "2.jpg": "it has two labels: 'a' (line 4) and 'b' (labels.csv, line 5)",
        "3.jpg": "it has no label (labels.csv, line 6)",
        "gone.jpg": "the file does not exist (labels.csv, line 7)",
        "../out.jpg": f"{outside} (labels.csv, line 8)",
        "C:/x/1.jpg": f"{outside} (labels.csv, line 9)",
        "(labels.csv, line 10)": "the label 'a' has no path",
    }
    assert listing.warnings == [
        "Images that labels.csv repeats count once: '1.jpg'.",
        "Images not in labels.csv are left out (1): '4.jpg'.",
    ]


@pytest.mark.parametrize(
    ("labels", "classes", "alike"),
    [
        (["10", "2", "007"], ["2", "007", "10"], []),
        (["NA", "null", "True"], ["NA", "True", "null"], []),
        (["caf\xe9 noir", "cafe\u0301\xa0noir", "caf\xe9  noir"], ["caf\xe9 noir"], []),
        (["Cat", "cat", "dog"], ["Cat", "cat", "dog"], ["'Cat', 'cat'"]),
        (["7", "007", "7.0"], ["007", "7", "7.0"], ["'007', '7', '7.0'"]),
    ],
)
def test_labels_stay_text(root, labels, classes, alike):
    photos(root, "0.jpg", "1.jpg", "2.jpg")
    listing = list_images(root, label_list(root, *(f"{number}.jpg,{label}" for number, label in enumerate(labels))))
    assert listing.classes == classes
    assert listing.warnings == [f"The labels {group} look alike but count as different." for group in alike]


@pytest.mark.parametrize(
    ("rows", "message"),
    [(None, "no images in class folders"), ([], "a header but no rows"), (["photos/2.jpg,a"], "must be relative to")],
)
def test_nothing_usable_is_an_error(root, rows, message):
    photos(root, "1.jpg")
    with pytest.raises(NoisylabError, match=message):
        list_images(root, None if rows is None else label_list(root, *rows))


def test_training_numbers_the_classes_and_never_sees_a_test_image(root, reader):
    photos(root, "a/1.jpg", "a/2.jpg", "a/3.jpg", "b/1.jpg", "c/1.jpg", "test/1.jpg", "test/2.jpg")
    test_labels = label_list(root, "a\\2.jpg,a", "a/3.jpg,", "test/1.jpg,c", "test/2.jpg,aa")
    dataset = reader("mine", path=root, test_labels=test_labels).read()
    train, test = dataset.splits["train"], dataset.splits["test"]
    assert dataset.classes == ["a", "b", "c"]
    assert (train.origins, train.labels.tolist()) == (["a/1.jpg", "b/1.jpg", "c/1.jpg"], [0, 1, 2])
    assert (test.origins, test.labels.tolist()) == (["a/2.jpg", "test/1.jpg"], [0, 2])
    assert ("test/2.jpg", "its class 'aa' occurs only in the test set") in dataset.rejected
    assert dataset.warnings == ["Classes that occur only in the test set are left out of it: 'aa'."]


def test_training_names_class_folders_without_images(root, reader):
    photos(root, "a/1.jpg", "b/1.jpg", "test/1.jpg")
    write(root / "c/notes.txt", "text")
    dataset = reader("mine", path=root, test_labels=label_list(root, "test/1.jpg,a")).read()
    assert (dataset.classes, dataset.warnings) == (["a", "b"], ["Class folders that hold no images: 'c'."])


def test_three_bad_files_have_three_reasons_and_the_rest_go_on(miniature):
    copy = miniature("folder")
    first, second, third = (copy.paths["path"] / origin for origin in copy.read().splits["train"].origins[:3])
    write(first, first.read_bytes()[:-300]), write(second, b""), write(third, "<html>Not found</html>")
    train = copy.read().splits["train"]
    for index, reason in enumerate(("truncated", "empty", "HTML")):
        with pytest.raises(UnreadableImage, match=reason):
            train.image(index)
    assert train.image(3).shape[2] == 3


def test_a_label_counts_but_the_form_of_the_list_does_not(miniature):
    copy = miniature("folder")
    before = copy.content()
    header, *rows = copy.paths["labels"].read_text().splitlines()
    write(copy.paths["labels"], "\r\n".join([header, *reversed(rows)]).replace(",", ";").encode("utf-16"))
    assert copy.content() == copy.at(labels=None).content() == before
    for key in ("labels", "test_labels"):
        text = "\n".join([header, *rows]) if key == "labels" else copy.paths[key].read_text()
        write(copy.paths[key], text.replace(",bag", ",boot", 1))
        assert copy.content() != before
        before = copy.content()


def test_a_dataset_that_cannot_be_trained_or_tested(root, reader):
    photos(root, "a/1.jpg", "a/2.jpg", "b/1.jpg")
    with pytest.raises(NoisylabError, match=r"datasets\.mine\.test_labels is not set"):
        reader("mine", path=root).content()
    with pytest.raises(NoisylabError, match=r"datasets\.mine\.path is not set"):
        reader("mine", test_labels=label_list(root)).content()
    for rows, message in (
        (["b/1.jpg,b"], "at least two classes"),
        (["a/1.jpg,0"], "none is among the training classes 'a', 'b'"),
        (["a/1.jpg,a", "a/2.jpg,a", "b/1.jpg,b"], "all are in the test list"),
    ):
        with pytest.raises(NoisylabError, match=message):
            reader("mine", path=root, test_labels=label_list(root, *rows)).content()


@pytest.mark.parametrize(("row", "about_paths"), [("1.jpg,", False), ("gone.jpg,a", True)])
def test_a_list_with_nothing_usable_blames_the_paths_only_if_they_are_wrong(root, row, about_paths):
    photos(root, "1.jpg")
    with pytest.raises(NoisylabError, match="lists no usable image") as caught:
        list_images(root, label_list(root, row))
    assert ("must be relative" in str(caught.value)) == about_paths


@linux_only
def test_an_ascii_locale_is_named_as_the_cause(root):
    photos(root, "1.jpg", "café.jpg")
    code = "import sys, pathlib, noisylab.datasets.user.listing as f\n"
    code += "print(ascii(f.list_images(*map(pathlib.Path, sys.argv[1:]))))"
    command = [sys.executable, "-c", code, root, label_list(root, "1.jpg,a", "café.jpg,b")]
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert b"in this ASCII locale" in subprocess.check_output(command, env=os.environ | locale)
