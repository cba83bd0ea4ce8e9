"""Food-101N (Lee et al., 2018). It has no test set, so it is tested on that of Food-101 (Bossard et al., 2014)."""

from collections.abc import Sequence
from pathlib import Path

from noisylab.datasets.fetch.archives import unpack
from noisylab.datasets.fetch.locate import find_copy, is_published, locate, not_found, read_lines, required_path
from noisylab.datasets.images.image_files import ImageFiles, files_content, files_dataset, join_contents
from noisylab.datasets.source import Content, Dataset, Download, Location, Role
from noisylab.errors import DamagedError, NoisylabError

_KEY = "food101_path"
_TERMS = "https://www.kaggle.com/datasets/kuanghueilee/food-101n"
_SHA256 = "d97d15e438b7f4498f96086a4f7e2fa42a32f2712e87d3295441b2b6314053a4"
_FOOD101 = Download("food-101.tar.gz", ("https://data.vision.ee.ethz.ch/cvl/food-101.tar.gz",), 4_996_278_331, _SHA256)
# Of 310,009 images, 4,741 are for validation. A few listed files are missing from every copy.
_FULL_TRAIN_SIZE = 305_000


def downloads(name: str, location: Location) -> list[Download]:
    return [] if _KEY in location.paths else [_FOOD101]


def content(name: str, location: Location) -> Content:
    root, keys = _read_keys(name, location)
    classes = sorted({_class_of(key) for key in keys["train"] + keys["validation"]})
    own = files_content(classes, _label(root, keys, classes), location.cache)
    published = is_published(name, location, _FOOD101, _KEY)
    test = Content(_SHA256) if published else files_content(*_open_food101(name, location), location.cache)
    return join_contents((), {"food101n": own, "food101": test})


def read(name: str, location: Location) -> Dataset:
    root, keys = _read_keys(name, location)
    classes, test = _open_food101(name, location)
    return files_dataset(classes, _label(root, keys, classes) | test)


def _read_keys(name: str, location: Location) -> tuple[Path, dict[Role, list[str]]]:
    """Validation is the verified validation images whose label is right. None of the verified ones is trained on."""
    advice = f"Food-101N needs a login: accept its terms and download it at {_TERMS} ."
    given = required_path(name, location, "path", advice)
    root = locate(unpack(given, location.cache), "meta/imagelist.tsv")
    if root is None:
        raise not_found(name, "path", given, "Food-101N_release/meta/imagelist.tsv")
    listed = [line for _, line in read_lines(root / "meta" / "imagelist.tsv") if line != "class_name/key"]
    verified = _read_flags(root / "meta" / "verified_val.tsv")
    # A verified image can be listed under another class.
    moved = {key.rpartition("/")[2] for key in verified.keys() - set(listed)}
    train = [key for key in listed if key not in verified and key.rpartition("/")[2] not in moved]
    return root, {"train": train, "validation": [key for key, right in verified.items() if right]}


def _read_flags(path: Path) -> dict[str, bool]:
    flags = {}
    for place, (number, line) in enumerate(read_lines(path)):
        key, _, flag = line.partition("\t")
        if flag in ("0", "1"):
            flags[key] = flag == "1"
        elif place:  # The first line is a header.
            raise DamagedError(path, f"line {number} is not a key, a tab and 0 or 1: {line[:200]!r}")
    return flags


def _label(root: Path, keys: dict[Role, list[str]], classes: Sequence[str]) -> dict[str, ImageFiles]:
    numbers = {label: number for number, label in enumerate(classes)}
    splits: dict[str, ImageFiles] = {}
    for role, names in keys.items():
        try:
            labels = [numbers[_class_of(key)] for key in names]
        except KeyError as error:
            raise NoisylabError(f"{root / 'meta'} lists the class {error}, which Food-101 does not have.") from None
        full_size = {"train": _FULL_TRAIN_SIZE, "test": 25_250}.get(role, 0)
        origins = [f"food-101/{key}" for key in names] if role == "test" else ()
        splits[role] = ImageFiles(role, root / "images", names, labels, origins, full_size)
    return splits


def _class_of(key: str) -> str:
    return key.partition("/")[0]


def _open_food101(name: str, location: Location) -> tuple[list[str], dict[str, ImageFiles]]:
    copy = find_copy(name, location, _FOOD101, _KEY)
    root = locate(unpack(copy, location.cache), "meta/test.txt")
    if root is None:
        raise not_found(name, _KEY, copy, f"{_FOOD101.name} or food-101/meta/test.txt")
    # The file is not quite sorted: it has cheesecake before cheese_plate.
    classes = sorted(line for _, line in read_lines(root / "meta" / "classes.txt"))
    keys = [f"{line}.jpg" for _, line in read_lines(root / "meta" / "test.txt")]
    return classes, _label(root, {"test": keys}, classes)
