"""Tiny-ImageNet, WebVision, Clothing1M and Food-101N."""

import hashlib
import shutil
from dataclasses import replace

import numpy as np
import pytest
from miniatures import TEST, TRAIN, VALIDATION, pack, write, write_lines, write_photo

from noisylab.datasets.images.image_files import ImageFiles
from noisylab.datasets.published import food101n, tiny_imagenet
from noisylab.datasets.published.webvision import WNIDS
from noisylab.datasets.source import UnreadableImage
from noisylab.errors import DamagedError, NoisylabError


def assert_same(copy, other):
    assert other.content() == copy.content()
    assert other.samples() == copy.samples()


def append(path, line):
    path.write_text(f"{path.read_text()}{line}\n")


def test_a_copy_is_partial_when_a_listed_file_is_missing(tmp_path):
    write(tmp_path / "a", "a"), write(tmp_path / "b", "b")
    files = ImageFiles("train", tmp_path, ["a", "b"], [0, 1], full_size=2)
    assert not files.content(tmp_path / "cache").partial
    (tmp_path / "a").unlink()
    assert files.content(tmp_path / "cache").partial
    split, rejected = files.split()
    assert (split.origins, split.labels.tolist(), rejected) == (["b"], [1], [("a", "the file does not exist")])
    with pytest.raises(UnreadableImage, match="not an image"):
        split.image(0)


def test_tiny_imagenet_numbers_classes_by_sorted_wnid_and_joins_by_name(miniature):
    dataset = miniature("tiny_imagenet").read()
    assert dataset.classes[:2] == ["n00000001 thing 1", "n00000002 thing 2"]
    assert dataset.splits["test"].origins == [f"val/images/val_{number}.JPEG" for number in range(TEST)]


def test_tiny_imagenet_packed_or_sorted_into_class_folders(miniature, tmp_path):
    copy = miniature("tiny_imagenet")
    root = copy.paths["path"]
    assert_same(copy, copy.at(path=pack(tmp_path / "tiny.zip", root.parent, root.name)))
    val = shutil.copytree(root, tmp_path / "sorted") / "val"
    for line in (val / "val_annotations.txt").read_text().splitlines():
        file, wnid = line.split()[:2]
        (val / wnid).mkdir(exist_ok=True)
        (val / "images" / file).rename(val / wnid / file)
    assert_same(copy, copy.at(path=val.parent))


@pytest.mark.parametrize(
    ("name", "key", "module", "constant"),
    [("tiny_imagenet", "path", tiny_imagenet, "_ARCHIVE"), ("food101n", "food101_path", food101n, "_FOOD101")],
)
def test_the_published_archive_counts_as_the_download(name, key, module, constant, miniature, monkeypatch):
    """The miniature stands in for the published data."""
    copy = miniature(name)
    downloaded = copy.at(**{key: None})
    [download] = downloaded.downloads()
    archive = pack(copy.location.downloads / download.name, copy.paths[key].parent, copy.paths[key].name)
    assert downloaded.samples() == copy.samples()

    data = archive.read_bytes()
    digest = hashlib.sha256(data).hexdigest()
    monkeypatch.setattr(module, constant, replace(download, size=len(data), sha256=digest))
    monkeypatch.setattr(module, "_SHA256", digest)
    assert copy.at(**{key: archive.parent}).content() == downloaded.content() != copy.content()
    write(archive, data[:-1] + b"\xff")
    with pytest.raises(NoisylabError, match=rf"{download.name} has the full size.*{name}\.{key}"):
        copy.at(**{key: archive}).content()


def test_real_tiny_imagenet(real_data, reader):
    copy = reader("tiny_imagenet", path=real_data)
    dataset = copy.read()
    assert copy.content().partial
    assert (len(dataset.classes), dataset.classes[0], dataset.rejected) == (10, "n01641577 bullfrog", [])
    train, test = dataset.splits["train"], dataset.splits["test"]
    assert (np.bincount(train.labels).tolist(), np.bincount(test.labels).tolist()) == ([60] * 10, [50] * 10)
    assert dataset.classes[test.labels[test.origins.index("val/images/val_1.JPEG")]].startswith("n04067472")
    assert {split.image(i).shape for split in (train, test) for i in range(len(split.labels))} == {(64, 64, 3)}


def test_webvision_from_its_archives_unpacks_only_the_fifty_classes(miniature):
    copy = miniature("webvision50")
    downloaded = copy.at(path=None)
    for download, folder in zip(downloaded.downloads(), ("info", "google", "val_images_256"), strict=True):
        pack(copy.location.downloads / download.name, copy.paths["path"], folder)
    assert downloaded.samples() == copy.samples()
    assert_same(copy, copy.at(path=copy.location.downloads))
    assert len(list(copy.location.cache.rglob("*.jpg"))) == TRAIN + TEST


def test_every_form_of_ilsvrc12_is_the_same(miniature, tmp_path):
    copy = miniature("webvision50")
    unpacked = copy.paths["path"].parent / "ilsvrc12-unpacked"
    assert_same(copy, copy.at(ilsvrc12_path=unpacked))
    assert_same(copy, copy.at(ilsvrc12_path=copy.paths["ilsvrc12_path"] / "ILSVRC2012_img_val.tar"))

    test = copy.read().splits["ilsvrc12"]
    for origin, label in zip(test.origins, test.labels, strict=True):
        file = origin.removeprefix("ilsvrc12/")
        write(tmp_path / "torchvision" / "val" / WNIDS[label] / file, (unpacked / "val" / file).read_bytes())
    assert_same(copy, copy.at(ilsvrc12_path=tmp_path / "torchvision"))


@pytest.mark.parametrize("missing", ["ILSVRC2012_img_val.tar", "ILSVRC2012_devkit_t12.tar.gz"])
def test_a_missing_part_of_ilsvrc12_is_named(miniature, missing):
    copy = miniature("webvision50")
    (copy.paths["ilsvrc12_path"] / missing).unlink()
    with pytest.raises(NoisylabError, match=rf"ilsvrc12_path is .*{missing}"):
        copy.content()


def test_webvision_with_other_classes_is_refused(miniature):
    copy = miniature("webvision50")
    write_lines(copy.paths["path"] / "info" / "synsets.txt", reversed(WNIDS))
    with pytest.raises(NoisylabError, match=r"synsets\.txt does not begin with the 50 classes"):
        copy.content()


def test_real_webvision_lists(real_data, miniature, tmp_path):
    root = shutil.copytree(real_data / "lists" / "webvision", tmp_path / "real", copy_function=shutil.copyfile)
    root.chmod(0o755)
    for path in ("google/q0001/fO-sCvBzZnJH5M.jpg", "val_images_256/val000001.jpg"):
        write_photo(root / path, 0, np.random.default_rng(0))
    dataset = miniature("webvision50").at(path=root).read()
    assert (dataset.classes[0], dataset.classes[49]) == ("n01440764 tench", "n01697457 African crocodile")
    assert dataset.splits["train"].origins == ["google/q0001/fO-sCvBzZnJH5M.jpg"]
    assert ("val_images_256/val000002.jpg", "the file does not exist") in dataset.rejected


def test_clothing_lists_may_lie_apart_and_images_one_level_up(miniature, tmp_path):
    copy = miniature("clothing1m")
    other = shutil.copytree(copy.paths["path"] / "images", tmp_path / "other")
    lists = [path.name for path in copy.paths["path"].glob("*.txt")]
    archive = pack(other / "annotations.zip", copy.paths["path"], *lists)
    assert_same(copy, copy.at(path=other))
    shutil.unpack_archive(archive, other / "annotations")
    archive.unlink()
    assert_same(copy, copy.at(path=other))


def test_clothing_reports_bad_lines_and_packed_images(miniature):
    copy = miniature("clothing1m")
    root = copy.paths["path"]
    append(root / "clean_test_key_list.txt", "images/0/00/0,0.jpg")
    assert copy.read().rejected == [("images/0/00/0,0.jpg", "clean_label_kv.txt has no label for it")]
    append(root / "clean_label_kv.txt", "images/0/00/0,0.jpg 14")
    with pytest.raises(DamagedError, match=r"clean_label_kv\.txt is damaged: line 34 .* from 0 to 13"):
        copy.content()
    pack(root / "images" / "3.tar", root / "images", "3")
    shutil.rmtree(root / "images" / "3")
    with pytest.raises(NoisylabError, match=r"3\.tar is still packed"):
        copy.content()


def test_food_never_trains_on_a_verified_validation_image(miniature):
    copy = miniature("food101n")
    train = copy.read().splits["train"].origins
    moved = train[0].replace("dish_000", "dish_001")
    append(copy.paths["path"] / "meta" / "verified_val.tsv", f"{moved}\t1")
    dataset = copy.read()
    assert dataset.splits["train"].origins == train[1:]
    assert len(dataset.splits["validation"].labels) == VALIDATION
    assert dataset.rejected == [(moved, "the file does not exist")]


def test_food_classes_must_be_those_of_food101(miniature):
    copy = miniature("food101n")
    append(copy.paths["path"] / "meta" / "imagelist.tsv", "gruel/1.jpg")
    with pytest.raises(NoisylabError, match="'gruel', which Food-101 does not have"):
        copy.read()


def test_real_food101_lists(real_data, reader, tmp_path):
    for file in ("classes.txt", "test.txt"):
        write(tmp_path / "food-101/meta" / file, (real_data / "lists/food-101/meta" / file).read_bytes())
    for path in ("food-101/images/apple_pie/101251.jpg", "n/images/cheesecake/a.jpg", "n/images/cheese_plate/b.jpg"):
        write_photo(tmp_path / path, 0, np.random.default_rng(0))
    write_lines(tmp_path / "n/meta/imagelist.tsv", ["class_name/key", "cheesecake/a.jpg", "cheese_plate/b.jpg"])
    write_lines(tmp_path / "n/meta/verified_val.tsv", ["key\tflag", "cheese_plate/b.jpg\t1"])
    dataset = reader("food101n", path=tmp_path / "n", food101_path=tmp_path).read()
    assert (len(dataset.classes), len(dataset.rejected)) == (101, 199)
    labels = {name: split.labels.tolist() for name, split in dataset.splits.items()}
    assert labels == {"train": [17], "validation": [16], "test": [0]}
