"""The first 50 classes of WebVision 1.0's Google images (Li et al., 2017), with both usual test sets."""

from collections.abc import Callable
from pathlib import Path

from noisylab.datasets.fetch.archives import unpack
from noisylab.datasets.fetch.locate import first_existing, locate, not_found, read_lines, read_pairs, user_path
from noisylab.datasets.images.image_files import ImageFiles, files_content, files_dataset, join_contents
from noisylab.datasets.published import ilsvrc12
from noisylab.datasets.source import Content, Dataset, Download, Location, Role
from noisylab.errors import DamagedError, NoisylabError
from noisylab.utils.files import digest_value

WNIDS = tuple(
    """
    n01440764 n01443537 n01484850 n01491361 n01494475 n01496331 n01498041 n01514668 n01514859 n01518878
    n01530575 n01531178 n01532829 n01534433 n01537544 n01558993 n01560419 n01580077 n01582220 n01592084
    n01601694 n01608432 n01614925 n01616318 n01622779 n01629819 n01630670 n01631663 n01632458 n01632777
    n01641577 n01644373 n01644900 n01664065 n01665541 n01667114 n01667778 n01669191 n01675722 n01677366
    n01682714 n01685808 n01687978 n01688243 n01689811 n01692333 n01693334 n01694178 n01695060 n01697457
    """.split()  # noqa: SIM905
)
"""The first lines of `info/synsets.txt`. Planning needs them before that file is downloaded."""

_BASE = "https://data.vision.ee.ethz.ch/cvl/webvision"
_ARCHIVES = {
    folder: Download(name, (f"{_BASE}/{name}",), size)
    for folder, name, size in (
        ("info", "info.tar", 190_914_560),
        ("google", "google_resized_256.tar", 16_980_316_160),
        ("val_images_256", "val_images_256.tar", 873_574_400),
    )
}
_LISTS = ("synsets.txt", "train_filelist_google.txt", "val_filelist.txt")
_ALL_CLASSES = 1000


def downloads(name: str, location: Location) -> list[Download]:
    return [] if "path" in location.paths else list(_ARCHIVES.values())


def content(name: str, location: Location) -> Content:
    imagenet = ilsvrc12.subset(name, location, WNIDS).content(location.cache)
    if "path" in location.paths:
        own = files_content(*_open(name, location), location.cache)
    else:  # No hashes are published.
        own = Content(digest_value({archive.name: archive.size for archive in _ARCHIVES.values()}))
    return join_contents(WNIDS, {"webvision": own, "ilsvrc12": imagenet})


def read(name: str, location: Location) -> Dataset:
    imagenet = ilsvrc12.subset(name, location, WNIDS)
    classes, splits = _open(name, location)
    return files_dataset(classes, {**splits, "ilsvrc12": imagenet})


def _open(name: str, location: Location) -> tuple[list[str], dict[str, ImageFiles]]:
    given = user_path(name, location) or location.downloads
    root = locate(given, f"info/{_LISTS[0]}") or given

    def find(folder: str, keep: Callable[[str], bool], part: str) -> Path:
        """Of an archive, only the files that are needed are unpacked: a fifteenth of the largest."""
        if (root / folder).is_dir():
            return root / folder
        archive = first_existing(root, [_ARCHIVES[folder].name])
        if archive is None:
            raise not_found(name, "path", given, f"{_ARCHIVES[folder].name} or the folder {folder}")
        unpacked = unpack(archive, location.cache, keep=keep, part=part)
        while len(inside := list(unpacked.iterdir())) == 1 and _is_wrapper(inside[0]):
            unpacked = inside[0]
        return unpacked

    def images(role: Role, folder: str, listed: Path, full_size: int) -> ImageFiles:
        # The `q0001` folders are search queries and reuse file names, so only the list gives labels.
        pairs = [pair for pair in read_pairs(listed, _ALL_CLASSES) if pair[1] < len(WNIDS)]
        if not pairs:
            raise DamagedError(listed, f"it lists no image of the first {len(WNIDS)} classes")
        names = [path.removeprefix(f"{folder}/") for path, _ in pairs]
        wanted, depth = set(names), names[0].count("/") + 1
        found = find(folder, lambda path: "/".join(path.split("/")[-depth:]) in wanted, digest_value(names))
        origins = [f"{folder}/{path}" for path in names]
        return ImageFiles(role, found, names, [label for _, label in pairs], origins, full_size)

    info = find("info", lambda path: path.rpartition("/")[2] in _LISTS, "lists")
    return _read_classes(info / "synsets.txt"), {
        "train": images("train", "google", info / "train_filelist_google.txt", 65_944),
        "webvision": images("test", "val_images_256", info / "val_filelist.txt", 2_500),
    }


def _is_wrapper(path: Path) -> bool:
    return path.is_dir() and not (path.name.startswith("q") and path.name[1:].isdigit())


def _read_classes(synsets: Path) -> list[str]:
    classes = [line.partition(",")[0] for _, line in read_lines(synsets)][: len(WNIDS)]
    if tuple(name.partition(" ")[0] for name in classes) != WNIDS:
        raise NoisylabError(
            f"{synsets} does not begin with the 50 classes of WebVision 1.0, {WNIDS[0]} to {WNIDS[-1]}."
        )
    return classes
