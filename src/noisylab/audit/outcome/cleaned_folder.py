"""A cleaned set as class folders of links or copies."""

import filecmp
import os
import shutil
import tempfile
from collections import Counter
from pathlib import Path, PurePath, PurePosixPath

from noisylab.audit.record import Photo
from noisylab.datasets.user.walk import is_litter
from noisylab.errors import NoisylabError, abbreviate
from noisylab.utils.file_names import NewFolder, UnusableName, caseless
from noisylab.utils.files import writing

_LEFT_BY_FILE_MANAGERS = frozenset({".DS_Store", "Thumbs.db", "desktop.ini"})


def places_in_folder(photos: list[Photo]) -> dict[str, PurePosixPath]:
    """Each photo's path in the new folder. No two differ only in letter case, which some disks ignore."""
    if unfit := sorted(name for name in {photo.label for photo in photos} if _is_no_folder_name(name)):
        raise NoisylabError(f"the classes {abbreviate(unfit)} cannot be the names of folders. Write a list (.csv).")
    if groups := _groups_at_risk(photos):
        raise NoisylabError(
            f"a folder cannot hold your groups, so training on it would put {abbreviate(groups)} on both sides of a "
            "split. Write a list (.csv), which keeps them."
        )
    places, counts = {}, Counter[str]()
    for photo in photos:
        place = wanted = PurePosixPath(photo.split, photo.label, PurePosixPath(photo.path).name)
        while counts[caseless(place)]:
            counts[caseless(wanted)] += 1
            place = wanted.with_stem(f"{wanted.stem}-{counts[caseless(wanted)]}")
        places[photo.path], counts[caseless(place)] = place, 1
    return places


def _is_no_folder_name(name: str) -> bool:
    """Whether the class would be read back as another or not at all, or lead out of the folder."""
    return bool(name) and (PurePath(name).parts != (name,) or PurePath(name).anchor != "" or is_litter(name))


def _groups_at_risk(photos: list[Photo]) -> list[str]:
    """The groups that lie in several splits, or that a drawn validation set could divide."""
    splits: dict[str, list[str]] = {}
    for photo in photos:
        splits.setdefault(photo.group, []).append(photo.split or "train")
    drawn = all(photo.split != "validation" for photo in photos)
    return sorted(
        group for group, own in splits.items() if group and (len(set(own)) > 1 or (drawn and own.count("train") > 1))
    )


def is_empty(out: Path) -> bool:
    return not out.exists() or (out.is_dir() and not any(out.iterdir()))


def not_empty(out: Path) -> NoisylabError:
    return NoisylabError(f"{out} is not empty, and `clean` never replaces a folder. Choose another --out.")


def is_filled(out: Path, root: Path, places: dict[str, PurePosixPath], copy: bool) -> bool:
    """Whether `out` holds just these photos already. Any other content is refused, as it may be a photo's last copy."""
    if is_empty(out):
        return False

    def is_there(path: str, file: Path) -> bool:
        original = root.resolve() / path
        if file.is_symlink():
            return not copy and os.path.realpath(file) == os.path.realpath(original)
        return copy and file.is_file() and original.is_file() and filecmp.cmp(file, original, shallow=False)

    files = (file for file in out.rglob("*") if file.is_symlink() or not file.is_dir())
    found = [file for file in files if file.name not in _LEFT_BY_FILE_MANAGERS]
    wanted = {path: out / place for path, place in places.items()}
    if len(found) != len(wanted) or not all(is_there(path, file) for path, file in wanted.items()):
        raise not_empty(out)
    return True


def can_link(folder: Path) -> bool:
    """Windows allows links only to administrators and in Developer Mode, and most memory cards hold none."""
    with writing(folder / "link"), tempfile.TemporaryDirectory(prefix=".", dir=folder) as scratch:
        try:
            Path(scratch, "link").symlink_to("nothing")
        except OSError:
            return False
    return True


def fill_folder(out: Path, root: Path, places: dict[str, PurePosixPath], copy: bool) -> None:
    """It appears whole or not at all."""
    out = out.resolve()
    with writing(out), tempfile.TemporaryDirectory(prefix=".", dir=out.parent) as scratch:
        (folder := Path(scratch, "new")).mkdir()
        new = NewFolder(folder)
        try:
            for path, place in places.items():
                (shutil.copyfile if copy else os.symlink)(root.resolve() / path, new.place(place))
        except UnusableName as error:
            raise NoisylabError(f"{out} cannot hold these classes, since {error}. Write a list (.csv).") from error
        put_in_place(folder, out)


def put_in_place(folder: Path, out: Path) -> None:
    """This fails, and loses nothing, if anything has been put into `out` meanwhile."""
    if out.is_dir():
        out.rmdir()  # Windows renames nothing over a folder.
    folder.rename(out)
