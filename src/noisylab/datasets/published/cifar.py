"""CIFAR-10 and CIFAR-100 (Krizhevsky, 2009), in the binary layout or the Python one that torchvision leaves."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from noisylab.datasets.arrays import array_split, check_labels
from noisylab.datasets.fetch.archives import unpack
from noisylab.datasets.fetch.digests import Algorithm, file_digest
from noisylab.datasets.fetch.locate import first_existing, mismatch, not_found, read_lines, user_path
from noisylab.datasets.published.pickles import load_arrays
from noisylab.datasets.source import Content, Dataset, Download, Location, Role, Split
from noisylab.errors import DamagedError
from noisylab.utils.files import digest_value

_BASES = ("https://www.cs.toronto.edu/~kriz", "https://cave.cs.toronto.edu/kriz")
_PIXELS = 3 * 32 * 32
_TRAIN_SIZE, _TEST_SIZE = 50_000, 10_000


@dataclass(frozen=True)
class _Layout:
    archive: str
    size: int
    sha256: str
    folder: str
    names: str
    """The file of class names."""
    algorithm: Algorithm
    batches: Mapping[str, str]
    """The published digest of each file of samples. The last is the test set."""


@dataclass(frozen=True)
class _Cifar:
    class_count: int
    label_bytes: int
    """A binary record starts with this many labels, and ours is the last of them."""
    prefix: str
    """Of the pickles' keys."""
    binary: _Layout
    python: _Layout


# The SHA-1 of the binary files are those that MXNet lists, and the MD5 of the pickles those that torchvision lists.
_CIFARS = {
    "cifar10": _Cifar(
        class_count=10,
        label_bytes=1,
        prefix="",
        binary=_Layout(
            "cifar-10-binary.tar.gz",
            170_052_171,
            "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd",
            "cifar-10-batches-bin",
            "batches.meta.txt",
            "sha1",
            {
                "data_batch_1.bin": "aadd24acce27caa71bf4b10992e9e7b2d74c2540",
                "data_batch_2.bin": "c0ba65cce70568cd57b4e03e9ac8d2a5367c1795",
                "data_batch_3.bin": "1dd00a74ab1d17a6e7d73e185b69dbf31242f295",
                "data_batch_4.bin": "aab85764eb3584312d3c7f65fd2fd016e36a258e",
                "data_batch_5.bin": "26e2849e66a845b7f1e4614ae70f4889ae604628",
                "test_batch.bin": "67eb016db431130d61cd03c7ad570b013799c88c",
            },
        ),
        python=_Layout(
            "cifar-10-python.tar.gz",
            170_498_071,
            "6d958be074577803d12ecdefd02955f39262c83c16fe9348329d7fe0b5c001ce",
            "cifar-10-batches-py",
            "batches.meta",
            "md5",
            {
                "data_batch_1": "c99cafc152244af753f735de768cd75f",
                "data_batch_2": "d4bba439e000b95fd0a9bffe97cbabec",
                "data_batch_3": "54ebc095f3ab1f0389bbae665268c751",
                "data_batch_4": "634d18415352ddfa80567beed471001a",
                "data_batch_5": "482c414d41f54cd18b22e5b47cb7c3cb",
                "test_batch": "40351d587109b95175f43aff81a1287e",
            },
        ),
    ),
    "cifar100": _Cifar(
        class_count=100,
        label_bytes=2,
        prefix="fine_",
        binary=_Layout(
            "cifar-100-binary.tar.gz",
            168_513_733,
            "58a81ae192c23a4be8b1804d68e518ed807d710a4eb253b1f2a199162a40d8ec",
            "cifar-100-binary",
            "fine_label_names.txt",
            "sha1",
            {
                "train.bin": "e207cd2e05b73b1393c74c7f5e7bea451d63e08e",
                "test.bin": "8fb6623e830365ff53cf14adec797474f5478006",
            },
        ),
        python=_Layout(
            "cifar-100-python.tar.gz",
            169_001_437,
            "85cd44d02ba6437773c5bbd22e183051d648de2e7d6b014e1ef29b855ba677a7",
            "cifar-100-python",
            "meta",
            "md5",
            {"train": "16019d7e3df5f24257cddd939b257f8d", "test": "f0ef6b0ae62326f3e7ffdfab6717acfc"},
        ),
    ),
}


def downloads(name: str, location: Location) -> list[Download]:
    if "path" in location.paths:
        return []
    layout = _CIFARS[name].binary
    return [Download(layout.archive, tuple(f"{base}/{layout.archive}" for base in _BASES), layout.size, layout.sha256)]


def content(name: str, location: Location) -> Content:
    cifar = _CIFARS[name]
    published = Content(cifar.binary.sha256)
    if "path" not in location.paths:
        return published
    copy = _find_copy(name, location)
    if copy.is_file() and file_digest(copy, location.cache) in (cifar.binary.sha256, cifar.python.sha256):
        return published

    layout, folder = _open(name, copy, location)
    digests = {batch: file_digest(folder / batch, location.cache, layout.algorithm) for batch in layout.batches}
    if digests == layout.batches:
        return published
    *train, _test = layout.batches
    for batch, digest in digests.items():
        full = _TRAIN_SIZE // len(train) if batch in train else _TEST_SIZE
        if digest != layout.batches[batch] and _is_full(folder / batch, cifar, layout, full):
            raise mismatch(name, copy if copy.is_file() else folder / batch)
    return Content(digest_value([digests, _read_names(folder, cifar, layout)]), partial=True)


def read(name: str, location: Location) -> Dataset:
    cifar = _CIFARS[name]
    layout, folder = _open(name, _find_copy(name, location), location)

    def split(role: Role, batches: list[str]) -> Split:
        rows, labels = zip(*(_read_batch(folder / batch, cifar, layout) for batch in batches), strict=True)
        planes = (rows[0] if len(rows) == 1 else np.concatenate(rows)).reshape(-1, 3, 32, 32)
        return array_split(role, planes.transpose(0, 2, 3, 1), np.concatenate(labels))

    *train, test = layout.batches
    return Dataset(_read_names(folder, cifar, layout), {"train": split("train", train), "test": split("test", [test])})


def _find_copy(name: str, location: Location) -> Path:
    """An archive, or a folder that is already unpacked."""
    cifar = _CIFARS[name]
    given = user_path(name, location) or location.downloads / cifar.binary.archive
    archive = first_existing(given, (cifar.binary.archive, cifar.python.archive))
    return archive if archive and not _find_layout(cifar, given) else given


def _find_layout(cifar: _Cifar, root: Path) -> tuple[_Layout, Path] | None:
    for layout in (cifar.binary, cifar.python):
        for folder in (root, root / layout.folder):
            if any((folder / batch).is_file() for batch in layout.batches):
                return layout, folder
    return None


def _open(name: str, copy: Path, location: Location) -> tuple[_Layout, Path]:
    cifar = _CIFARS[name]
    found = _find_layout(cifar, unpack(copy, location.cache))
    if found is None:
        raise not_found(name, "path", copy, f"{cifar.binary.folder}, {cifar.python.folder} or an archive of either")
    layout, folder = found
    for file in (*layout.batches, layout.names):
        if not (folder / file).is_file():
            raise not_found(name, "path", copy, f"its file {file}")
    return found


def _is_full(path: Path, cifar: _Cifar, layout: _Layout, full: int) -> bool:
    """Whether a batch holds as many samples as the published one. A file that was cut off is an error."""
    size = path.stat().st_size
    if layout is cifar.binary:
        return _count_records(path, size, cifar) >= full
    with path.open("rb") as file:
        file.seek(max(size - 1, 0))
        if file.read() != b".":  # Every pickle ends so.
            raise DamagedError(path, "it is cut short")
    return size >= full * _PIXELS and len(_read_batch(path, cifar, layout)[1]) >= full


def _count_records(path: Path, size: int, cifar: _Cifar) -> int:
    count, rest = divmod(size, cifar.label_bytes + _PIXELS)
    if rest or not count:
        raise DamagedError(path, f"it is cut short ({size:,} bytes, in records of {cifar.label_bytes + _PIXELS:,})")
    return count


def _read_batch(path: Path, cifar: _Cifar, layout: _Layout) -> tuple[np.ndarray, np.ndarray]:
    """Pixels (N, 3072), as red, green and blue planes, and labels (N,)."""
    if layout is cifar.binary:
        data = np.fromfile(path, np.uint8)
        records = data.reshape(_count_records(path, data.size, cifar), -1)
        rows, labels = records[:, cifar.label_bytes :], records[:, cifar.label_bytes - 1]
    else:
        with path.open("rb") as file:
            batch = load_arrays(file, path)
        rows, labels = np.asarray(batch.get("data", ())), np.asarray(batch.get(f"{cifar.prefix}labels", ()))
        if rows.dtype != np.uint8 or rows.shape[1:] != (_PIXELS,):
            raise DamagedError(path, f"its 'data' is not an array of {_PIXELS:,} bytes for each image")
    check_labels(path, labels, len(rows), cifar.class_count)
    return rows, labels


def _read_names(folder: Path, cifar: _Cifar, layout: _Layout) -> list[str]:
    path = folder / layout.names
    if layout is cifar.binary:
        names = [line for _, line in read_lines(path)]
    else:
        with path.open("rb") as file:
            stored = load_arrays(file, path).get(f"{cifar.prefix}label_names", ())
        names = [name.decode() if isinstance(name, bytes) else str(name) for name in stored]
    if len(names) != cifar.class_count:
        raise DamagedError(path, f"it names {len(names)} classes instead of {cifar.class_count}")
    return names
