"""Clothing1M (Xiao et al., 2015): the noisy training set, and the clean validation and test sets."""

from pathlib import Path

from noisylab.datasets.fetch.archives import unpack
from noisylab.datasets.fetch.locate import first_existing, locate, not_found, read_lines, read_pairs, required_path
from noisylab.datasets.images.image_files import ImageFiles, files_content, files_dataset
from noisylab.datasets.source import Content, Dataset, Download, Location, Role
from noisylab.errors import NoisylabError

CLASSES = (
    *("T-shirt", "Shirt", "Knitwear", "Chiffon", "Sweater", "Hoodie", "Windbreaker"),
    *("Jacket", "Down coat", "Suit", "Shawl", "Dress", "Vest", "Underwear"),
)

_NOISY, _CLEAN = "noisy_label_kv.txt", "clean_label_kv.txt"
# An image can have both kinds of label, so the key lists alone define the splits.
_SPLITS: dict[Role, tuple[str, str, int]] = {
    "train": ("noisy_train_key_list.txt", _NOISY, 1_000_000),
    "validation": ("clean_val_key_list.txt", _CLEAN, 14_313),
    "test": ("clean_test_key_list.txt", _CLEAN, 10_526),
}


def downloads(name: str, location: Location) -> list[Download]:
    return []


def content(name: str, location: Location) -> Content:
    return files_content(CLASSES, _open(name, location)[0], location.cache)


def read(name: str, location: Location) -> Dataset:
    return files_dataset(CLASSES, *_open(name, location))


def _open(name: str, location: Location) -> tuple[dict[str, ImageFiles], list[tuple[str, str]]]:
    advice = "Clothing1M is given out on request only: https://github.com/Cysu/noisy_label says whom to ask."
    given = required_path(name, location, "path", advice)
    folder = unpack(given, location.cache)
    lists = locate(folder, _NOISY)
    if lists is None and (archive := first_existing(folder, ["annotations.zip"])):
        lists = locate(unpack(archive, location.cache), _NOISY)
    if lists is None:
        raise not_found(name, "path", given, f"{_NOISY}, from the dataset's annotations,")
    images = _find_images(name, [folder, *(path for path in (lists, lists.parent) if path.is_relative_to(folder))])

    labels = {file: dict(read_pairs(lists / file, len(CLASSES))) for file in (_NOISY, _CLEAN)}
    splits: dict[str, ImageFiles] = {}
    rejected = []
    for role, (key_list, label_file, full_size) in _SPLITS.items():
        known = labels[label_file]
        listed = [line for _, line in read_lines(lists / key_list)]
        rejected += [(key, f"{label_file} has no label for it") for key in listed if key not in known]
        keys = [key for key in listed if key in known]
        names = [key.removeprefix("images/") for key in keys]
        splits[role] = ImageFiles(role, images, names, [known[key] for key in keys], keys, full_size)
    return splits, rejected


def _find_images(name: str, roots: list[Path]) -> Path:
    """The folder that holds `0` to `9`. Some copies leave out the level `images`."""
    for folder in (root / level for root in roots for level in ("images", ".")):
        if packed := [path for path in sorted(folder.glob("[0-9].tar")) if not path.with_suffix("").is_dir()]:
            raise NoisylabError(f"{packed[0]} is still packed. Unpack 0.tar to 9.tar where they are.")
        if any((folder / str(digit)).is_dir() for digit in range(10)):
            return folder
    raise not_found(name, "path", roots[0], "images/0 to images/9")
