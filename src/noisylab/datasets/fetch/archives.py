"""Unpack tar and zip files into the cache. Only plain files are written, and none outside their folder."""

import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import IO

from noisylab.datasets.fetch.digests import file_digest
from noisylab.errors import DamagedError, NoisylabError
from noisylab.utils.files import digest_value


def unpack(archive: Path, cache: Path, *, keep: Callable[[str], bool] | None = None, part: str = "") -> Path:
    """The folder that holds the archive's files. It appears whole, once for each content. A folder stands for itself.

    `keep` chooses files by their path in the archive; `part` must then name that choice.
    """
    if archive.is_dir():
        return archive
    folder = cache / "unpacked" / digest_value([file_digest(archive, cache), part])[:20]
    if folder.is_dir():
        return folder

    from filelock import FileLock  # Slow to import, and planning rarely gets here.

    scratch = folder.with_suffix(".part")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if not folder.is_dir():
                shutil.rmtree(scratch, ignore_errors=True)
                try:
                    _extract(archive, scratch, keep)
                    scratch.rename(folder)
                finally:
                    shutil.rmtree(scratch, ignore_errors=True)
    except (tarfile.TarError, zipfile.BadZipFile, EOFError, zlib.error) as error:
        problem = str(error).splitlines()[0].rstrip(":")
        raise DamagedError(archive, f"it is not a complete tar or zip archive ({problem})") from error
    except (OSError, RuntimeError) as error:  # RuntimeError: a zip with a password or an unknown compression
        raise NoisylabError(f"cannot unpack {archive} into {folder.parent}: {error}") from error
    return folder


def _extract(archive: Path, folder: Path, keep: Callable[[str], bool] | None) -> None:
    folder.mkdir()
    with archive.open("rb") as file:
        members = _zip_members if file.read(2) == b"PK" else _tar_members
    for name, content in members(archive):
        path = PurePosixPath(name.replace("\\", "/"))
        if path.is_absolute() or ".." in path.parts or PureWindowsPath(name).drive:
            raise NoisylabError(f"{archive} is refused: its entry {name!r} points outside the archive")
        if keep and not keep(str(path)):
            continue
        if content is None:
            raise NoisylabError(
                f"{archive} is refused: its entry {name!r} is a link or a device. "
                "If you trust the archive, unpack it yourself and give the folder."
            )
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        with (folder / path).open("wb") as target:
            shutil.copyfileobj(content, target)


def _zip_members(archive: Path) -> Iterator[tuple[str, IO[bytes] | None]]:
    with zipfile.ZipFile(archive) as packed:
        for member in packed.infolist():
            if stat.S_ISLNK(member.external_attr >> 16):
                yield member.filename, None
            elif not member.is_dir():
                with packed.open(member) as content:
                    yield member.filename, content


def _tar_members(archive: Path) -> Iterator[tuple[str, IO[bytes] | None]]:
    with tarfile.open(archive, tarinfo=_StrictHeader) as packed:
        for member in packed:
            if not member.isdir():
                yield member.name, packed.extractfile(member) if member.isfile() else None
        # A compressed stream's checksum is tested only at its end.
        while packed.fileobj and packed.fileobj.read(1 << 20):
            pass


class _StrictHeader(tarfile.TarInfo):
    """tarfile takes a missing or broken header for the end of the archive, and would hide a cut file."""

    @classmethod
    def fromtarfile(cls, packed: tarfile.TarFile) -> "_StrictHeader":
        try:
            return super().fromtarfile(packed)
        except tarfile.HeaderError as error:
            if type(error).__name__ == "EOFHeaderError":
                raise
            raise tarfile.ReadError(str(error)) from error
