"""Tiny-ImageNet-200. Its `test` folder has no labels, so `val` is the test set."""

from pathlib import Path

from noisylab.datasets.fetch.archives import unpack
from noisylab.datasets.fetch.locate import find_copy, is_published, locate, not_found, read_lines
from noisylab.datasets.images.image_files import ImageFiles, files_content, files_dataset
from noisylab.datasets.source import Content, Dataset, Download, Location
from noisylab.errors import DamagedError

_SHA256 = "6198c8ae015e2b3e007c7841da39ec069199b9aa3bfa943a462022fe5e43c821"
_ARCHIVE = Download(
    "tiny-imagenet-200.zip", ("https://cs231n.stanford.edu/tiny-imagenet-200.zip",), 248_100_043, _SHA256
)


def downloads(name: str, location: Location) -> list[Download]:
    return [] if "path" in location.paths else [_ARCHIVE]


def content(name: str, location: Location) -> Content:
    if is_published(name, location, _ARCHIVE):
        return Content(_SHA256)
    return files_content(*_open(name, location), location.cache)


def read(name: str, location: Location) -> Dataset:
    return files_dataset(*_open(name, location))


def _open(name: str, location: Location) -> tuple[list[str], dict[str, ImageFiles]]:
    copy = find_copy(name, location, _ARCHIVE)
    folder = unpack(copy, location.cache, keep=lambda path: "/test/images/" not in path, part="labelled")
    root = locate(folder, "wnids.txt")
    if root is None:
        raise not_found(name, "path", copy, f"{_ARCHIVE.name} or a folder with wnids.txt")
    wnids = sorted({line for _, line in read_lines(root / "wnids.txt")})
    words = dict(line.partition("\t")[::2] for _, line in read_lines(root / "words.txt"))
    classes = [f"{wnid} {words.get(wnid, '').partition(',')[0]}".strip() for wnid in wnids]
    return classes, {"train": _train(root, wnids), "test": _validation(root, wnids)}


def _train(root: Path, wnids: list[str]) -> ImageFiles:
    names, labels, origins = [], [], []
    for label, wnid in enumerate(wnids):
        folder, files = _images(root, f"train/{wnid}")
        names += [f"{folder}/{file}" for file in files]
        origins += [f"train/{wnid}/images/{file}" for file in files]
        labels += [label] * len(files)
    return ImageFiles("train", root, names, labels, origins, full_size=100_000)


def _validation(root: Path, wnids: list[str]) -> ImageFiles:
    numbers = {wnid: label for label, wnid in enumerate(wnids)}
    annotations = root / "val" / "val_annotations.txt"
    labelled = {}
    for number, line in read_lines(annotations):
        file, wnid, *_box = (*line.split(), "")
        if wnid not in numbers:
            raise DamagedError(annotations, f"line {number} does not name a class of wnids.txt: {line[:200]!r}")
        labelled[file] = numbers[wnid]
    # Many copies have been sorted into class folders, to suit a folder-per-class loader.
    places = {}
    for parent in ("val", *(f"val/{wnid}" for wnid in wnids)):
        folder, files = _images(root, parent)
        places.update({file: f"{folder}/{file}" for file in files})
    files = sorted(labelled, key=_by_number)
    origins = [f"val/images/{file}" for file in files]
    names = [places.get(file, origin) for file, origin in zip(files, origins, strict=True)]
    return ImageFiles("test", root, names, [labelled[file] for file in files], origins, full_size=10_000)


def _images(root: Path, parent: str) -> tuple[str, list[str]]:
    folder = f"{parent}/images" if (root / parent / "images").is_dir() else parent
    files = [path.name for path in (root / folder).iterdir()] if (root / folder).is_dir() else []
    return folder, sorted((file for file in files if file.upper().endswith(".JPEG") and file[0] != "."), key=_by_number)


def _by_number(file: str) -> tuple[int, str]:
    """`val_2` before `val_10`."""
    return len(file), file
