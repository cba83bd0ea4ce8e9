"""Fashion-MNIST, its sample, and the CIFARs."""

import csv
import gzip
import hashlib
import pickle
import runpy
import shutil
import struct
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from miniatures import pack, write
from PIL import Image

from noisylab.datasets.published import cifar, fashion_sample
from noisylab.errors import DamagedError, NoisylabError


def test_the_sample_is_small_and_balanced_in_every_leading_part(reader):
    dataset = reader("fashion_sample").read()
    assert fashion_sample.FILE.stat().st_size < 4_000_000
    assert "Zalando" in (fashion_sample.FILE.parent / "LICENSE").read_text()
    for name, size in (("train", 4000), ("test", 2000)):
        split = dataset.splits[name]
        rounds = split.labels.reshape(-1, 10)
        assert len(set(split.origins)) == len(split.labels) == size
        assert (np.sort(rounds) == np.arange(10)).all()
        assert len(np.unique(rounds, axis=0)) > len(rounds) / 2
        assert split.image(size - 1).shape == (28, 28, 1)


def test_a_changed_sample_is_refused(reader, monkeypatch, tmp_path):
    with np.load(fashion_sample.FILE) as packed:
        arrays = dict(packed)
    arrays["train_labels"][0] ^= 1
    np.savez(tmp_path / "sample.npz", **arrays)
    monkeypatch.setattr(fashion_sample, "FILE", tmp_path / "sample.npz")
    with pytest.raises(DamagedError, match="Install noisylab again"):
        reader("fashion_sample").read()


def test_the_script_cuts_the_shipped_sample(full_fashion):
    script = runpy.run_path(str(Path(__file__).parents[3] / "scripts" / "cut_fashion_sample.py"))
    assert fashion_sample.digest_arrays(script["cut"](full_fashion)) == fashion_sample.DIGEST


def test_recompressed_fashion_counts_as_the_download(reader, full_fashion, tmp_path):
    copy = reader("fashion_mnist", path=shutil.copytree(full_fashion, tmp_path / "FashionMNIST" / "raw").parents[1])
    packed = tmp_path / "FashionMNIST" / "raw" / "t10k-labels-idx1-ubyte.gz"
    labels = gzip.decompress(packed.read_bytes())
    packed.unlink()
    write(packed.with_suffix(""), labels)
    assert copy.content() == reader("fashion_mnist").content()
    splits = copy.read().splits
    assert splits["train"].labels[:10].tolist() == [9, 0, 0, 3, 0, 2, 7, 2, 5, 5]
    assert splits["test"].labels[:10].tolist() == [9, 2, 1, 1, 6, 1, 4, 6, 5, 7]


@pytest.mark.parametrize(
    ("data", "problem"),
    [
        (struct.pack(">2I", 2049, 10_000) + bytes(10_000), "full size but not the published content"),
        (struct.pack(">2I", 2049, 18) + bytes(9), "promises 18 bytes, but it holds 9"),
        (struct.pack(">2I", 2049, 5) + bytes(5), "5 labels for 18 images"),
        (struct.pack(">2I", 2049, 18) + bytes([10]) * 18, "from 0 to 9"),
        (gzip.compress(bytes(100))[:-9], "damaged"),
        (b"<html>", "IDX header"),
        (b"", "IDX header"),
    ],
    ids=["other data", "cut", "too few", "out of range", "cut gzip", "page", "empty"],
)
def test_a_bad_fashion_file_is_named(miniature, data, problem):
    copy = miniature("fashion_mnist")
    write(copy.paths["path"] / "t10k-labels-idx1-ubyte.gz", data)
    with pytest.raises(NoisylabError, match=f"t10k-labels-idx1-ubyte.gz.*{problem}"):
        copy.content(), copy.read()


def test_fashion_is_read_from_the_download_or_an_archive(miniature, tmp_path):
    copy = miniature("fashion_mnist")
    shutil.copytree(copy.paths["path"], copy.location.downloads)
    assert copy.at(path=None).samples() == copy.samples()
    shutil.copytree(copy.paths["path"], tmp_path / "fashion")
    assert copy.at(path=pack(tmp_path / "f.zip", tmp_path, "fashion")).content() == copy.content()


def as_python(copy, root):
    """The same samples as torchvision leaves them."""
    ten = copy.name == "cifar10"
    folder, prefix = root / ("cifar-10-batches-py" if ten else "cifar-100-python"), "" if ten else "fine_"
    for path in copy.paths["path"].glob("*.bin"):
        records = np.fromfile(path, np.uint8).reshape(-1, 3073 if ten else 3074)
        batch = {"data": records[:, -3072:].copy(), f"{prefix}labels": records[:, -3073].tolist()}
        write(folder / path.stem, pickle.dumps(batch, protocol=2))
    names = {f"{prefix}label_names": list(copy.read().classes)}
    write(folder / ("batches.meta" if ten else "meta"), pickle.dumps(names, protocol=2))
    return folder


def test_cifar_pixels_are_planes_of_rows(miniature):
    copy = miniature("cifar100")
    pixels = bytearray(3072)
    pixels[1024 + 2 * 32 + 5] = 255
    write(copy.paths["path"] / "test.bin", bytes([4, 77]) + pixels)
    test = copy.read().splits["test"]
    assert test.labels.tolist() == [77]
    assert np.argwhere(test.image(0)).tolist() == [[2, 5, 1]]


@pytest.mark.parametrize("name", ["cifar10", "cifar100"])
def test_every_form_of_a_complete_cifar_counts_as_the_download(name, miniature, tmp_path, monkeypatch):
    """The miniature stands in for the published data."""
    copy = miniature(name)
    folders = {"binary": copy.paths["path"], "python": as_python(copy, tmp_path / "torchvision")}
    layouts, forms = {}, []
    for kind, folder in folders.items():
        layout = getattr(cifar._CIFARS[name], kind)
        archive = pack(tmp_path / kind / layout.archive, folder.parent, folder.name)
        digests = {b: hashlib.new(layout.algorithm, (folder / b).read_bytes()).hexdigest() for b in layout.batches}
        layouts[kind] = replace(layout, sha256=hashlib.sha256(archive.read_bytes()).hexdigest(), batches=digests)
        forms += [
            folder,
            folder.parent,
            archive,
            archive.parent,
            pack(tmp_path / f"{kind}.zip", folder.parent, folder.name),
        ]
    monkeypatch.setitem(cifar._CIFARS, name, replace(cifar._CIFARS[name], **layouts))

    downloaded = copy.at(path=None)
    shutil.copytree(tmp_path / "binary", copy.location.downloads)
    expected = downloaded.content(), downloaded.samples()
    for form in forms:
        assert (copy.at(path=form).content(), copy.at(path=form).samples()) == expected


def test_a_full_cifar_batch_with_other_content_is_refused(miniature, tmp_path, monkeypatch):
    copy = miniature("cifar10")
    monkeypatch.setattr(cifar, "_TEST_SIZE", 18)
    for folder in (copy.paths["path"], as_python(copy, tmp_path)):
        with pytest.raises(NoisylabError, match=r"test_batch(\.bin)? has the full size but not the published"):
            copy.at(path=folder).content()


def test_a_cut_or_missing_cifar_batch_is_refused(miniature, tmp_path):
    copy = miniature("cifar10")
    for batch in (as_python(copy, tmp_path) / "data_batch_3", copy.paths["path"] / "data_batch_3.bin"):
        write(batch, batch.read_bytes()[:5000])
        with pytest.raises(DamagedError, match=r"data_batch_3.* is cut short"):
            copy.at(path=batch.parent).content()
        batch.unlink()
        with pytest.raises(NoisylabError, match=r"data_batch_3.* is not there"):
            copy.at(path=batch.parent).content()


@pytest.mark.slow
def test_real_cifar100_counts_as_the_download(real_data, reader, tmp_path):
    source = real_data / "cifar100"
    for split in ("train", "test"):
        with (source / f"{split}.csv").open() as file:
            labels = np.array([(row["coarse"], row["fine"]) for row in csv.DictReader(file)], np.uint8)
        sheets = [np.asarray(Image.open(path).convert("RGB")) for path in sorted(source.glob(f"{split}-*.webp"))]
        planes = np.concatenate(sheets).reshape(-1, 32, 50, 32, 3).transpose(0, 2, 4, 1, 3)
        np.hstack([labels, planes.reshape(len(labels), -1)]).tofile(tmp_path / f"{split}.bin")
    shutil.copy(source / "fine_label_names.txt", tmp_path)

    copy = reader("cifar100", path=tmp_path)
    assert copy.content() == reader("cifar100").content()
    dataset = copy.read()
    assert dataset.splits["train"].labels[:10].tolist() == [19, 29, 0, 11, 1, 86, 90, 28, 23, 31]
    assert dataset.classes[19] == "cattle"
    assert (dataset.splits["test"].image(0) == sheets[0][:32, :32]).all()
