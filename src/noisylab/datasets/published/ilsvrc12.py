"""The images of chosen classes in a user's copy of the ILSVRC12 validation set."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from noisylab.datasets.fetch.archives import unpack
from noisylab.datasets.fetch.digests import file_digest
from noisylab.datasets.fetch.locate import first_existing, locate, not_found, read_lines, required_path
from noisylab.datasets.images.image_files import ImageFiles
from noisylab.datasets.source import Location
from noisylab.errors import DamagedError
from noisylab.utils.files import digest_value, read_json, write_json

_KEY = "ilsvrc12_path"
_IMAGES, _DEVKIT = "ILSVRC2012_img_val.tar", "ILSVRC2012_devkit_t12.tar.gz"
_TRUTH = "data/ILSVRC2012_validation_ground_truth.txt"
_FOLDERS = ("val", "ILSVRC2012_img_val", ".")
_PER_CLASS = 50
_Places = tuple[Path, dict[str, tuple[str, int]]]
"""A root, and by each image's official name its path there and its label."""


def subset(name: str, location: Location, wnids: Sequence[str]) -> ImageFiles:
    """Labelled by their place in `wnids`. Every form of the copy gives the same origins in the same order."""
    advice = (
        f"{name} is also tested on the ILSVRC12 validation set, which needs a login. "
        f"Get {_IMAGES} and {_DEVKIT} from https://image-net.org/download.php and put them in one folder."
    )
    given = required_path(name, location, _KEY, advice)
    if given.is_file():
        given = given.parent
    numbers = {wnid: label for label, wnid in enumerate(wnids)}
    root, places = _from_class_folders(given, numbers) or _from_devkit(name, given, numbers, location.cache)
    files = sorted(places)
    names, labels = [places[file][0] for file in files], [places[file][1] for file in files]
    return ImageFiles("test", root, names, labels, [f"ilsvrc12/{file}" for file in files], _PER_CLASS * len(wnids))


def _from_class_folders(given: Path, numbers: dict[str, int]) -> _Places | None:
    """As torchvision leaves it. The pattern keeps a training set out, whose folders have the same names."""
    for folder in _FOLDERS:
        places = {
            path.name: (f"{wnid}/{path.name}", label)
            for wnid, label in numbers.items()
            for path in (given / folder / wnid).glob("ILSVRC2012_val_*.JPEG")
        }
        if places:
            return given / folder, places
    return None


def _from_devkit(name: str, given: Path, numbers: dict[str, int], cache: Path) -> _Places:
    devkit = locate(unpack(given / _DEVKIT, cache) if (given / _DEVKIT).is_file() else given, _TRUTH)
    if devkit is None:
        raise not_found(name, _KEY, given, f"{_DEVKIT} (or validation images in a folder for each class)")
    wnids = _wnids_by_id(devkit / "data" / "meta.mat", cache)
    places = {}
    for number, line in read_lines(devkit / _TRUTH):
        if line not in wnids:
            raise DamagedError(devkit / _TRUTH, f"line {number} is not a class of meta.mat: {line[:200]!r}")
        if wnids[line] in numbers:
            file = f"ILSVRC2012_val_{number:08d}.JPEG"
            places[file] = file, numbers[wnids[line]]

    if found := first_existing(given, (f"{folder}/{file}" for file in places for folder in _FOLDERS)):
        return found.parent, places
    if not (given / _IMAGES).is_file():
        raise not_found(name, _KEY, given, f"{_IMAGES} (or its images of these classes)")
    return unpack(given / _IMAGES, cache, keep=places.__contains__, part=digest_value(sorted(places))), places


def _wnids_by_id(meta: Path, cache: Path) -> dict[str, str]:
    """The devkit's class numbers do not follow the order of the wnids. Cached, as SciPy is slow to import."""
    store = cache / f"ilsvrc12-classes-{file_digest(meta, cache)[:20]}.json"
    with suppress(DamagedError):
        return read_json(store)

    from scipy.io import loadmat

    try:
        synsets = loadmat(meta, squeeze_me=True)["synsets"]
        wnids = {str(int(synset["ILSVRC2012_ID"])): str(synset["WNID"]) for synset in synsets}
    except Exception as error:  # SciPy reports broken files with errors of many types.
        raise DamagedError(meta, f"it does not hold the devkit's synsets ({error})") from error
    write_json(store, wnids)
    return wnids
