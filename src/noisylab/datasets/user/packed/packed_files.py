"""Which packed files the user means by IMAGES, and what their names say about the splits."""

import glob
import re
from collections import Counter
from itertools import islice
from pathlib import Path

from noisylab.datasets.source import AbsentError
from noisylab.datasets.user import split_names
from noisylab.datasets.user.packed import archive, parquet_images
from noisylab.datasets.user.walk import is_image, walk
from noisylab.errors import NoisylabError, abbreviate

_MAX_FILES = 100_000
_MAX_CARD_IMAGES = 5
"""A dataset card, README.md, may show a few images that are no part of the data."""
_STARTS = (b"PK\x03\x04", b"PAR1", b"\x1f\x8b")
_SUFFIX = re.compile("|".join(f"{re.escape(one)}$" for one in archive.SUFFIXES + parquet_images.SUFFIXES), re.I)


def _start(file: Path) -> bytes:
    try:
        with file.open("rb") as opened:
            return opened.read(4)
    except OSError as error:
        raise NoisylabError(f"cannot read {file}: {error.strerror}") from error


def is_parquet(file: Path) -> bool:
    return file.name.lower().endswith(parquet_images.SUFFIXES) or _start(file) == b"PAR1"


def is_packed_file(path: Path) -> bool:
    """Whether a single file is named as an archive, a shard or Parquet."""
    return bool(_SUFFIX.search(path.name))


def find(images: Path) -> dict[str, Path]:
    """The packed files by their names, which have the folders that tell them apart. A folder of images has none."""
    if images.is_file():
        is_named = is_packed_file(images) or is_image(Path(), images.name, by_name=True)
        is_packed = is_packed_file(images) if is_named else _start(images).startswith(_STARTS)
        return {images.name: images} if is_packed else {}
    if images.is_dir():
        return _within(images)
    files = sorted({Path(name) for pattern in _expanded(images) for name in glob.glob(pattern) or [pattern]})  # noqa: PTH207
    if files == [images] or not all(map(is_packed_file, files)):
        return {}
    if absent := [str(file) for file in files if not file.is_file()]:
        kind = AbsentError if len(absent) == len(files) else NoisylabError
        raise kind(f"{images} names files that do not exist: {abbreviate(absent)}.")
    base = next(
        folder for folder in files[0].absolute().parents if all(folder in file.absolute().parents for file in files)
    )
    return {file.absolute().relative_to(base).as_posix(): file for file in files}


def _expanded(pattern: Path) -> list[str]:
    """WebDataset names a series of shards as `train-{000..011}.tar`."""
    from braceexpand import braceexpand

    try:
        names = list(islice(braceexpand(str(pattern), escape=False), _MAX_FILES + 1))
    except ValueError:  # The braces are unbalanced.
        return [str(pattern)]
    if len(names) > _MAX_FILES:
        raise NoisylabError(f"{pattern} names more than the limit of {_MAX_FILES:,} files.")
    return names


def _within(folder: Path) -> dict[str, Path]:
    files, loose = {}, 0
    allowed = _MAX_CARD_IMAGES if (folder / "README.md").is_file() else 0
    for path, problem in walk(folder):
        if not problem and is_packed_file(Path(path)):
            files[path] = folder / path
        elif not problem and is_image(folder, path) and (loose := loose + 1) > allowed:
            return {}
    tables = {path for path, file in files.items() if is_parquet(file)}
    kept = {path for path in tables if parquet_images.holds_images(files[path])} or files.keys() - tables
    # Beside loose images, a single archive is more likely their backup than the data.
    return {} if loose and len(kept) == 1 and kept.isdisjoint(tables) else {path: files[path] for path in sorted(kept)}


def stem(name: str) -> str:
    return _SUFFIX.sub("", name.rpartition("/")[2])


def splits_of(images: Path, names: list[str]) -> dict[str, str]:
    """The split of each file, as in `test-00000-of-00002.parquet` or `test/0.tar`, if the files are in several.

    Beside a training file, one that is named for no split keeps its own name, which the listing then reports.
    """
    roles = {
        name: [role for word in split_names.words(_SUFFIX.sub("", name[-100:])) if (role := split_names.role_of(word))]
        for name in names
    }
    if shared := set.intersection(*map(set, roles.values())):  # As `eval` is in `eval_bench-train` and its neighbours.
        roles = {name: list((Counter(own) - Counter(shared)).elements()) or own for name, own in roles.items()}
    named = {name: split_names.most_held(own) for name, own in roles.items() if own}
    configs: dict[str, set[str]] = {}
    for name in filter(lambda name: name.endswith(parquet_images.SUFFIXES), named):
        folders = [part for part in name.split("/")[:-1] if not any(map(split_names.role_of, split_names.words(part)))]
        configs.setdefault(named[name], set()).add("/".join(folders))
    if several := next((own for own in configs.values() if len(own) > 1), None):
        raise NoisylabError(
            f"{images} holds several versions of a dataset, in {abbreviate(sorted(several))}. Give one such folder."
        )
    otherwise = {
        name: re.sub("-[0-9]+-of-.*", "", stem(name)) if "train" in named.values() else "train" for name in names
    }
    found = otherwise | named
    return found if len(set(found.values())) > 1 else {}
