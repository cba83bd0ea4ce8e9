"""The CIFAR-N labels, and the pickles that they and the CIFARs come in."""

import csv
import io
import os
import pickle
from pathlib import Path

import numpy as np
import pytest
from miniatures import labels, write, write_torch_file

from noisylab.datasets.published import cifar_n as human
from noisylab.datasets.published.pickles import load_arrays
from noisylab.errors import DamagedError, NoisylabError
from noisylab.noise.names import HUMAN_ENTRIES


@pytest.mark.parametrize("name", ["cifar10", "cifar100"])
def test_each_label_set_is_its_own(name, miniature):
    path = human.find(name, miniature(name).location)
    samples = np.array([41, 0, 3, 12, 59, 7])
    true = labels(60)[samples]
    for number, label_set in enumerate(HUMAN_ENTRIES[name]):
        noisy = human.read_human(name, label_set, path, true, samples)
        assert noisy.tolist() == ((true + (samples % 5 == number)) % 3).tolist()


def test_labels_that_do_not_fit_are_refused(miniature):
    path = miniature("cifar10").paths["human_labels"]
    with pytest.raises(NoisylabError, match="clean labels differ for 2 of 3 images"):
        human.read_human("cifar10", "worst", path, np.array([0, 2, 1]), np.arange(3))
    with pytest.raises(NoisylabError, match="has labels for 60 images"):
        human.read_human("cifar10", "worst", path, np.array([0]), np.array([60]))
    with pytest.raises(DamagedError, match="no 'noisy_label'"):
        human.read_human("cifar100", "fine", path, labels(3), np.arange(3))


def test_the_file_has_its_own_identity(miniature):
    copy = miniature("cifar100")
    without = copy.at(human_labels=None)
    assert copy.content() == without.content()
    assert human.content("cifar100", without.location) == human.download("cifar100").sha256
    assert human.find("cifar100", without.location) == copy.location.downloads / "CIFAR-100_human.pt"
    assert human.content("cifar100", copy.location) != human.download("cifar100").sha256

    path = write_torch_file(copy.paths["human_labels"], {"clean_label": labels(50_000), "noisy_label": labels(50_000)})
    with pytest.raises(NoisylabError, match="full size but not the published content"):
        human.content("cifar100", copy.location)
    with pytest.raises(NoisylabError, match="full size but not the published content"):
        human.read_human("cifar100", "fine", path, labels(3), np.arange(3))
    for data, problem in ((path.read_bytes()[:1000], "not a complete"), (b"", "empty")):
        write(path, data)
        with pytest.raises(DamagedError, match=rf"CIFAR-100_human\.pt is damaged: it is {problem}"):
            human.content("cifar100", copy.location)


def test_real_cifar100n(real_data, reader):
    folder = real_data / "cifar100"
    with (folder / "train.csv").open() as file:
        true = np.array([int(row["fine"]) for row in csv.DictReader(file)])
    location = reader("cifar100", human_labels=folder).location
    noisy = human.read_human("cifar100", "fine", human.find("cifar100", location), true, np.arange(50_000))
    assert human.content("cifar100", location) == human.download("cifar100").sha256
    assert (noisy[:5].tolist(), (noisy != true).sum()) == ([19, 63, 10, 11, 1], 20_100)


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_arrays_survive_every_protocol(protocol):
    grid = np.arange(200, 206).reshape(2, 3)
    stored = {"c": grid.astype(np.uint8), "f": np.asfortranarray(grid), "big": grid.astype(">i4"), "n": [np.int64(7)]}
    loaded = load_arrays(io.BytesIO(pickle.dumps(stored, protocol)), Path("file"))
    assert {key: np.asarray(value).tolist() for key, value in loaded.items()} == {
        **dict.fromkeys(("c", "f", "big"), grid.tolist()),
        "n": [7],
    }


def test_a_pickle_from_python_2():
    """As in the CIFAR archives, where keys and pixels are both byte strings."""
    data = (
        b"\x80\x02}U\x04datacnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\x00\x85U\x01b\x87R"
        b"(K\x01K\x01K\x02\x86cnumpy\ndtype\nU\x02u1K\x00K\x01\x87R(K\x03U\x01|NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xff"
        b"K\x00tb\x89U\x02\x05\xfetbs."
    )
    assert load_arrays(io.BytesIO(data), Path("file"))["data"].tolist() == [[5, 254]]


def test_a_pickle_runs_nothing(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    for value, problem in ((MakesAFolder(), "mkdir, which is not allowed"), (np.array([None]), "array of type O")):
        with pytest.raises(DamagedError, match=problem):
            load_arrays(io.BytesIO(pickle.dumps({"data": value})), Path("file"))
    assert not (tmp_path / "made").exists()
