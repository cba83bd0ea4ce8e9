"""From the user's IMAGES to a folder. Packed images are unpacked once into the cache, keyed by their content."""

import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path, PurePosixPath

from noisylab.datasets.fetch.archives import Budget, NamesNotText, filled_once
from noisylab.datasets.fetch.digests import file_digest
from noisylab.datasets.fetch.locate import read_lines
from noisylab.datasets.source import Reading
from noisylab.datasets.user import split_names
from noisylab.datasets.user.label_lists import matches, plain
from noisylab.datasets.user.packed import archive, packed_files, parquet_images
from noisylab.datasets.user.packed.samples import LABELS_FOLDER, Sample
from noisylab.datasets.user.walk import is_image, walk
from noisylab.errors import NoisylabError
from noisylab.utils.file_names import NewFolder, caseless
from noisylab.utils.files import digest_value
from noisylab.utils.permissions import private_folder

LAYOUT = 2
"""Part of the digest. Raise it when the same files would unpack differently."""
_CLASS_LISTS = ("classes.txt", "classnames.txt")
_COUNT = "count"
"""Beside the unpacked files, this holds their number."""


@dataclass(frozen=True)
class Photos:
    """Where the user's images are."""

    given: Path
    """What the user named: a folder, a packed file, or a pattern for several packed files."""
    root: Path
    """The folder to read. It is `given` itself unless the images were packed."""
    files: tuple[Path, ...] = ()
    """The packed files."""

    def inside(self, file: Path | None) -> Path | None:
        """Where to read a list that the user may have named as `photos.zip/labels.csv`."""
        if file is None or not self.files or file.exists() or self.given.absolute() not in file.absolute().parents:
            return file
        return self.root / file.absolute().relative_to(self.given.absolute())

    def label_list(self, file: Path) -> Path:
        """As `inside`, but for a list that is missing while the archive holds one of its name, the error names that."""
        if not (found := self.inside(file) or file).exists() and self.files:
            like = (path for path, _ in walk(self.root) if path.rpartition("/")[2] == file.name)
            if path := next(like, None):
                raise NoisylabError(f"{file} does not exist. To read the one in the archive, give {self.given / path}.")
        return found

    def shown(self, message: str) -> str:
        """A message that speaks of what the user named, and not of the cache."""
        if not self.files:
            return message
        return message.replace(str(self.root / LABELS_FOLDER / _list_name(self.files)), str(self.given)).replace(
            str(self.root), str(self.given)
        )

    @contextmanager
    def in_messages(self) -> Iterator[None]:
        """Makes errors speak of what the user named."""
        try:
            yield
        except NoisylabError as error:
            if (message := self.shown(str(error))) == str(error):
                raise
            raise NoisylabError(message) from error


def open_photos(images: Path, cache: Path, reading: Reading | None = None) -> Photos:
    """The folder for `images`. Only packed images touch the `cache`, and nothing is written anywhere else."""
    if not (files := packed_files.find(images)):
        return Photos(images, images)
    reading = reading or Reading()
    with suppress(OSError):  # The next lines say why a folder cannot be made.
        cache.mkdir(mode=0o700, parents=True, exist_ok=True)
    for folder in (cache / "digests", cache / "photos"):
        private_folder(folder)
    splits, classes = packed_files.splits_of(images, list(files)), _class_list(list(files.values()))
    column = reading.path_column if any(map(packed_files.is_parquet, files.values())) else None
    has_shards = not all(archive.is_zip(file) or packed_files.is_parquet(file) for file in files.values())
    label = reading.label_column if has_shards else None
    content = [LAYOUT, {name: file_digest(file, cache) for name, file in files.items()}, classes, column, label]

    def unpacked(encoding: str | None) -> Photos:
        folder = cache.absolute() / "photos" / digest_value([*content, encoding])[:20]
        filled_once(folder, images, partial(_unpack, files, splits, classes, column, label, encoding), _is_whole)
        return Photos(images, folder / "images", tuple(files.values()))

    try:
        return unpacked(None)
    except NamesNotText:  # The encoding may have been named for a list, so it is kept from names that are UTF-8.
        if not reading.encoding:
            raise
        return unpacked(reading.encoding)


def _count_files(root: Path) -> int:
    return sum(len(names) for *_, names in os.walk(root))


def _is_whole(folder: Path) -> bool:
    """Files go missing if deleting the cache is interrupted, or if a cluster purges old files from its scratch disk."""
    try:
        return _count_files(folder / "images") >= int((folder / _COUNT).read_bytes())
    except (OSError, ValueError):
        return False


def _list_name(files: tuple[Path, ...]) -> str:
    """Messages about a row name the list, so it is named after the packed files."""
    return files[0].name if len(files) == 1 else f"{files[0].name} and {len(files) - 1:,} more"


def _class_list(files: list[Path]) -> list[str]:
    """The names of the class numbers, from a file beside the shards or beside their split folders."""
    folder = files[0].absolute().parent
    folders = [folder, folder.parent] if split_names.role_of(folder.name) else [folder]
    found = [folder / name for folder in folders for name in _CLASS_LISTS if (folder / name).is_file()]
    return [name for _, name in read_lines(found[0])] if found and ".tar" in files[0].suffixes else []


def _unpack(
    files: dict[str, Path],
    splits: dict[str, str],
    classes: list[str],
    column: str | None,
    label: str | None,
    encoding: str | None,
    scratch: Path,
) -> None:
    root, rows, taken = scratch / "images", [], set[str]()
    root.mkdir(parents=True)
    new = NewFolder(root)
    is_series = _is_series([packed_files.stem(name) for name in files])
    for number, (name, file) in enumerate(files.items()):
        is_table, own, stem = packed_files.is_parquet(file), scratch / str(number), packed_files.stem(name)
        budget = Budget(file, len(files))
        samples = (
            parquet_images.samples(budget, own, column) if is_table else archive.samples(budget, own, encoding, label)
        )
        is_labelled, split = any(sample.columns for sample in samples), splits.get(name, "")
        prefix = _prefix(samples, split, "" if is_table or is_labelled or is_series else stem)
        for sample in samples:
            path = _free_name(prefix + sample.name, stem, taken) if is_table or number else prefix + sample.name
            taken.add(caseless(path))
            sample.file.rename(new.place(PurePosixPath(path)))
            if is_labelled and (is_table or is_image(Path(), path, by_name=True)):
                rows.append(json.dumps(_row(path, sample.columns, split, classes, column)) + "\n")
        shutil.rmtree(own)
    if rows:
        (root / LABELS_FOLDER).mkdir()
        (root / LABELS_FOLDER / _list_name(tuple(files.values()))).write_bytes("".join(rows).encode())
    (scratch / _COUNT).write_bytes(b"%d" % _count_files(root))


def _is_series(stems: list[str]) -> bool:
    """Whether the files are the numbered parts of one set, and not, like `cats.zip` and `dogs.zip`, its classes."""
    numbers = {int(found[-1]) for stem in stems if (found := re.findall("[0-9]{1,9}", re.sub("-of-.*", "", stem)))}
    return len(stems) == 1 or (len(numbers) > 1 and max(numbers) - min(numbers) < len(numbers))


def _prefix(samples: list[Sample], split: str, otherwise: str) -> str:
    """The folder for one file's content: its split, or else its own name if its images are in no folder.

    Split folders within the file stand as they are, unless one would put images of a held-out file into training.
    """
    tops = {
        sample.name.partition("/")[0] if "/" in sample.name else ""
        for sample in samples
        if is_image(Path(), sample.name, by_name=True)
    }
    if split:
        roles = set(map(split_names.role_of, tops))
        return "" if roles == {split} or (split == "train" and None not in roles) else f"{split}/"
    return f"{otherwise}/" if otherwise and tops == {""} else ""


def _free_name(path: str, stem: str, taken: set[str]) -> str:
    """The path, or where another image has it, one with the packed file's name and a number before the image's."""
    if caseless(path) not in taken:
        return path
    folder, slash, name = path.rpartition("/")
    names = (f"{folder}{slash}{stem}-{number}-{name}" for number in count(len(taken)))
    return next(name for name in names if caseless(name) not in taken)


def _row(path: str, columns: dict[str, str], split: str, classes: list[str], column: str | None) -> dict[str, str]:
    """A line of the list of labels. The stricter of the file's split and the row's own counts."""
    row = {name: cell for name, cell in columns.items() if plain(name) != "path"}
    if classes and row.get("cls") == "-1":
        row["cls"] = ""
    if classes and re.fullmatch("[0-9]{1,9}", number := row.get("cls", "")):
        if int(number) >= len(classes):
            raise NoisylabError(
                f"{path!r} has the class number {number}, but the list of classes beside the shards has only "
                f"{len(classes):,} names. Its first line must name the class 0."
            )
        row["cls"] = classes[int(number)]
    if "txt" in row and not matches(dict(enumerate(row)), "label"):
        row["label"] = row["txt"]
    if split:
        own = split_names.role_of(row.pop(next((name for name in row if plain(name) == "split"), ""), ""))
        row["split"] = split_names.most_held((own, role)) if own and (role := split_names.role_of(split)) else split
    return {"path": path, **row, column or "path": path}
