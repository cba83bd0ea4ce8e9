"""What every reader promises."""

import shutil
import subprocess
import sys

import numpy as np
import pytest
from miniatures import NAMES, TEST, TRAIN, VALIDATION, shown_class

from noisylab.datasets.registry import FOLDER, SOURCES
from noisylab.datasets.source import AbsentError
from noisylab.errors import NoisylabError
from noisylab.pipeline.keys.units import module_of


def imported_by(*modules):
    code = f"import sys, {', '.join(modules)}; print(*sys.modules)"
    return set(subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split())


def test_every_source_has_a_miniature():
    assert {*NAMES} == {*SOURCES, "folder"} - {"fashion_sample"}


def test_planning_imports_nothing_heavy():
    readers = {module_of(source.unit) for source in (*SOURCES.values(), FOLDER)}
    assert not imported_by("noisylab.datasets.registry") & {"numpy", "PIL", *readers}
    heavy = {"torch", "pandas", "scipy", "requests", "noisylab.datasets.fetch.download"}
    assert not imported_by(*readers, "noisylab.datasets.published.cifar_n") & heavy


def test_class_maps():
    assert SOURCES["cifar10"].class_map == {9: 1, 2: 0, 4: 7, 3: 5, 5: 3}
    assert [SOURCES["cifar100"].class_map[label] for label in (0, 3, 4, 5, 9, 99)] == [1, 4, 0, 6, 5, 95]
    for source in SOURCES.values():
        assert all(old != new and max(old, new) < source.class_count for old, new in source.class_map.items())


@pytest.mark.parametrize("name", NAMES)
def test_miniature_is_read_as_the_registry_describes_it(name, miniature, tmp_path):
    copy = miniature(name)
    before = sorted((tmp_path / "copies").rglob("*"))
    source, dataset = copy.source, copy.read()

    expected = {"train": ("train", TRAIN)} | dict.fromkeys(source.test_sets, ("test", TEST))
    if source.has_validation:
        expected["validation"] = ("validation", VALIDATION)
    assert {key: (split.role, len(split.labels)) for key, split in dataset.splits.items()} == expected
    assert len(set(dataset.classes)) == (source.class_count or 3)
    assert not dataset.rejected
    origins = [origin for split in dataset.splits.values() for origin in split.origins]
    assert len(set(origins)) == len(origins)
    for split in dataset.splits.values():
        images = [split.image(index) for index in range(len(split.labels))]
        assert split.labels.dtype == np.int64
        assert [shown_class(image) for image in images] == split.labels.tolist()
        assert {(image.dtype.name, image.shape[2]) for image in images} == {("uint8", 1 if "fashion" in name else 3)}
        if source.side:
            assert {image.shape[:2] for image in images} == {(source.side, source.side)}
    assert copy.paths.keys() == set(source.keys) - {"decisions"}
    assert copy.downloads() == []
    assert copy.content().partial == (name != "folder")
    assert sorted((tmp_path / "copies").rglob("*")) == before


@pytest.mark.parametrize("name", NAMES)
def test_content_follows_the_bytes_and_not_the_place(name, miniature, tmp_path):
    copy = miniature(name)
    before = copy.content()
    shutil.move(tmp_path / "copies", tmp_path / "moved here")
    with pytest.raises(AbsentError, match=rf"datasets\.{name}\.\w*path is .* does not exist"):
        copy.content()
    moved = copy.at(**{k: tmp_path / "moved here" / v.relative_to(tmp_path / "copies") for k, v in copy.paths.items()})
    assert moved.content() == before

    root = moved.paths["path"]
    if name == "fashion_mnist":
        (root / "t10k-labels-idx1-ubyte.gz").write_bytes(b"\0\0\x08\x01\0\0\0\x12" + bytes(TEST))
    else:
        origin = moved.read().splits["train"].origins[0]
        file = min(root.glob("*.bin")) if "cifar" in name else next(root.glob(f"**/{origin}"))
        data = file.read_bytes()
        file.write_bytes(data[:-1] + bytes([data[-1] ^ 1]))
    assert moved.content().digest != before.digest


@pytest.mark.parametrize("name", NAMES)
def test_a_folder_with_other_data_is_named(name, miniature, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    with pytest.raises(NoisylabError, match="elsewhere") as caught:
        miniature(name).at(path=tmp_path / "elsewhere").content()
    assert not isinstance(caught.value, AbsentError)


@pytest.mark.parametrize("name", ["fashion_sample", "fashion_mnist", "cifar10", "cifar100", "tiny_imagenet"])
def test_open_data_has_an_identity_before_it_is_downloaded(name, reader):
    absent = reader(name)
    assert (len(absent.content().digest), absent.content().partial) == (64, False)
    assert not absent.workspace.exists()
    assert len(absent.downloads()) == {"fashion_sample": 0, "fashion_mnist": 4}.get(name, 1)
    for download in absent.downloads():
        assert len(download.sha256) == 64
        assert all(url.endswith(f"/{download.name}") for url in download.urls)


@pytest.mark.parametrize(
    ("name", "site", "key"),
    [
        ("clothing1m", "github.com/Cysu/noisy_label", "path"),
        ("food101n", "kaggle.com", "path"),
        ("webvision50", "image-net.org", "ilsvrc12_path"),
    ],
)
def test_data_behind_a_request_says_where_to_get_it(name, site, key, reader):
    with pytest.raises(AbsentError, match=rf"{site}.*datasets\.{name}\.{key} in params"):
        reader(name).content()
    assert SOURCES[name].private
