"""Disks that ignore letter case and the encoding of accents, forbid some names, or hold no links."""

import errno
import os
import tarfile
import unicodedata
import zipfile
from pathlib import Path, PurePosixPath

import pytest

from noisylab.audit.outcome.cleaned_folder import fill_folder, is_filled, places_in_folder
from noisylab.audit.record import Photo
from noisylab.datasets.fetch import digests
from noisylab.datasets.fetch.archives import unpack
from noisylab.datasets.user.packed.unpacking import open_photos
from noisylab.datasets.user.walk import OUTSIDE, Finder
from noisylab.errors import NoisylabError
from noisylab.outputs import refuse_class_folder
from noisylab.utils.files import write_file, write_files


@pytest.fixture
def windows(monkeypatch):
    monkeypatch.setattr("noisylab.utils.system.on_windows", lambda: True)


@pytest.fixture
def caseless_disk(monkeypatch, tmp_path):
    """`stat` and `mkdir` find a name under tmp_path in any spelling, as they do on a Mac."""

    def folded(name):
        return unicodedata.normalize("NFD", name).lower()

    def as_stored(path):
        if not isinstance(path, Path) or not path.is_relative_to(tmp_path):
            return path
        found = tmp_path
        for part in path.relative_to(tmp_path).parts:
            names = os.listdir(found) if os.access(found, os.X_OK) else []  # noqa: PTH208
            found /= next((name for name in names if folded(name) == folded(part)), part)
        return found

    for name in ("stat", "mkdir"):
        real = getattr(os, name)
        monkeypatch.setattr(os, name, lambda path, *rest, real=real, **named: real(as_stored(path), *rest, **named))


def zipped(file, *names):
    with zipfile.ZipFile(file, "w") as archive:
        for name in names:
            archive.writestr(name, name)
    return file


def clean_into(out, *labels):
    (root := out.parent / "photos").mkdir(exist_ok=True)
    for number in range(len(labels)):
        (root / f"{number}.png").write_bytes(bytes([number]))
    places = places_in_folder([Photo(f"{number}.png", label) for number, label in enumerate(labels)])
    fill_folder(out, root, places, copy=True)
    return root, places


def test_classes_that_the_disk_cannot_tell_apart_are_never_merged(caseless_disk, tmp_path):
    with pytest.raises(NoisylabError, match=r"takes 'A' and 'a' for one folder\. Write a list"):
        clean_into(tmp_path / "out", "A", "a")
    assert not (tmp_path / "out").exists()
    with pytest.raises(NoisylabError, match="takes 'A' and 'a' for one folder"):
        unpack(zipped(tmp_path / "letters.zip", "A/1.png", "a/2.png"), tmp_path / "cache")
    (tmp_path / "parts").mkdir()
    for number, name in enumerate(("A/1.png", "a/2.png")):
        zipped(tmp_path / "parts" / f"part-{number}.zip", name)
    with pytest.raises(NoisylabError, match="takes 'A' and 'a' for one folder"):
        open_photos(tmp_path / "parts" / "*.zip", tmp_path / "cache")


def test_files_that_the_disk_cannot_tell_apart_are_named(caseless_disk, tmp_path):
    with pytest.raises(NoisylabError, match=r"'x/a\.png' occurs twice for this disk, which cannot tell it from 'x/A"):
        unpack(zipped(tmp_path / "files.zip", "x/A.png", "x/a.png"), tmp_path / "cache")


def test_names_that_differ_in_the_encoding_of_an_accent_get_two_places():
    places = places_in_folder([Photo("x/\u00e9.png", "cat"), Photo("y/e\u0301.png", "cat")])
    assert list(places.values()) == [PurePosixPath("cat/\u00e9.png"), PurePosixPath("cat/e\u0301-2.png")]


def test_an_output_in_a_class_folder_is_refused_in_any_spelling(caseless_disk, tmp_path):
    (tmp_path / "photos" / "cat").mkdir(parents=True)
    with pytest.raises(NoisylabError, match="among the photos of the class 'cat'"):
        refuse_class_folder(tmp_path / "Photos" / "Cat" / "audit", tmp_path / "photos", ["cat/1.png"], ["cat"])
    refuse_class_folder(tmp_path / "Photos" / "Cats", tmp_path / "photos", ["cat/1.png"], ["cat"])


@pytest.mark.parametrize("name", ["aux", "NUL", "com1.x", "etc.", "what?", "12:30", 'a "b"', "a|b"])
def test_a_name_that_windows_forbids_is_named(name, windows, tmp_path):
    with pytest.raises(NoisylabError, match="Windows does not allow the name") as refusal:
        clean_into(tmp_path / "out", "cat", name)
    assert repr(name) in str(refusal.value) and not (tmp_path / "out").exists()
    with tarfile.open(tmp_path / "photos.tar", "w") as archive:
        archive.addfile(tarfile.TarInfo(f"photos/{name}/1.png"))
    with pytest.raises(NoisylabError, match=r"cannot unpack .* Windows does not allow the name"):
        unpack(tmp_path / "photos.tar", tmp_path / "cache")


def test_names_that_only_resemble_forbidden_ones_pass(windows, tmp_path):
    clean_into(tmp_path / "out", *(names := ["auxin", "com10", "console", "st. john"]))
    assert sorted(folder.name for folder in (tmp_path / "out").iterdir()) == names


def test_a_cleaned_folder_is_still_ours_after_the_finder_has_shown_it(tmp_path):
    root, places = clean_into(out := tmp_path / "out", "cat", "dog")
    (out / "cat" / ".DS_Store").write_bytes(b"x")
    assert is_filled(out, root, places, copy=True)
    (out / "cat" / "0.png").rename(out / "cat" / "mine.png")
    with pytest.raises(NoisylabError, match="is not empty"):
        is_filled(out, root, places, copy=True)


def test_a_path_with_a_drive_is_found_if_it_lies_in_the_image_folder(tmp_path):
    write_file(tmp_path / "cat" / "1.png", b"x")
    finder = Finder(tmp_path)
    finder._bases = ("D:/photos",) * 2
    assert finder.find(r"D:\photos\cat\1.png") == ("cat/1.png", None)
    assert finder.find(r"C:\photos\cat\1.png")[1] == OUTSIDE


def test_new_content_with_the_old_size_and_times_gets_a_new_digest(windows, monkeypatch, tmp_path):
    monkeypatch.setattr(digests, "SETTLE_NS", 0)
    monkeypatch.setattr(digests, "_signature", lambda status: digests._tag(b"%d" % status.st_size))
    found = set()
    for content in (b"one", b"two"):
        (tmp_path / "a.bmp").write_bytes(content)
        found.add(digests.file_digest(tmp_path / "a.bmp", tmp_path / "cache"))
    assert len(found) == 2


def test_a_file_that_excel_holds_is_named_and_nothing_is_replaced(windows, monkeypatch, tmp_path):
    write_files(tmp_path, old := {"report.html": b"old page", "issues.csv": b"old rows"})
    real = os.replace

    def replace(source, target):
        if Path(source).name == "issues.csv":
            raise PermissionError(errno.EACCES, "The file is being used by another process")
        real(source, target)

    monkeypatch.setattr(os, "replace", replace)
    with pytest.raises(NoisylabError, match=r"issues\.csv: .* such as Excel, has it open, close it"):
        write_files(tmp_path, dict.fromkeys(old, b"new"))
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == old
