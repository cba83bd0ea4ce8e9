"""Unpack tar and zip files into the cache. Only plain files are written, and none outside their folder."""

import gzip
import hashlib
import lzma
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
from noisylab.utils.file_names import NewFolder, UnusableName, caseless
from noisylab.utils.files import digest_file, digest_value

FREE_BYTES, BYTES_PER_BYTE = 100_000_000, 100
FREE_ENTRIES, BYTES_PER_ENTRY = 20_000, 50
MAX_DEPTH = 50
_MAX_HEADER_BYTES = 1_000_000
_Members = Iterator[tuple[str, IO[bytes] | None]]


class NamesNotText(NoisylabError):
    """The names in a zip file are not in the expected encoding."""


class Budget:
    """What a file may still unpack to. Real images shrink far less than an archive bomb does."""

    def __init__(self, archive: Path, among: int = 1) -> None:
        """Files that are unpacked together share what any file may hold, so `among` is their number."""
        self.archive, self.among, self._size = archive, among, archive.stat().st_size
        self._bytes = self._entries = 0

    def spend(self, size: int, entries: int = 1) -> None:
        self._bytes, self._entries = self._bytes + size, self._entries + entries
        for spent, limit, what in (
            (self._bytes, FREE_BYTES // self.among + BYTES_PER_BYTE * self._size, "bytes"),
            (self._entries, FREE_ENTRIES // self.among + self._size // BYTES_PER_ENTRY, "entries"),
        ):
            if spent > limit:
                raise NoisylabError(
                    f"{self.archive} is refused: it unpacks to more than {limit:,} {what}, which is the limit for a "
                    f"file of {self._size:,} bytes. If you trust the file, unpack it yourself and give the folder."
                )


def unpack(archive: Path, cache: Path, *, keep: Callable[[str], bool] | None = None, part: str = "") -> Path:
    """The folder that holds the archive's files. It appears whole, once for each content. A folder stands for itself.

    `keep` chooses files by their path in the archive; `part` must then name that choice.
    """
    if archive.is_dir():
        return archive
    folder = cache / "unpacked" / digest_value([file_digest(archive, cache), part])[:20]
    # The files that a published dataset needs have ASCII names. ZIP's own default encoding accepts any other name.
    filled_once(folder, archive, lambda scratch: extract(Budget(archive), scratch, keep, "cp437"))
    return folder


def filled_once(
    folder: Path, source: Path, fill: Callable[[Path], object], is_whole: Callable[[Path], bool] = Path.is_dir
) -> None:
    """Unless `folder` is whole, `fill` makes a scratch folder from `source`, which then becomes `folder`."""
    if is_whole(folder):
        return

    from filelock import FileLock  # Slow to import, and planning rarely gets here.

    scratch = folder.with_suffix(".part")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if not is_whole(folder):
                for remains in (folder, scratch):
                    shutil.rmtree(remains, ignore_errors=True)
                try:
                    fill(scratch)
                    scratch.rename(folder)
                finally:
                    shutil.rmtree(scratch, ignore_errors=True)
    except (OSError, RuntimeError, UnusableName) as error:  # RuntimeError: a zip with an unknown compression
        raise NoisylabError(f"cannot unpack {source} into {folder.parent}: {error}") from error


def extract(budget: Budget, folder: Path, keep: Callable[[str], bool] | None, encoding: str | None = None) -> list[str]:
    """Writes an archive's files into a new folder, and returns their paths. `encoding` is that of a zip's names."""
    folder.mkdir()
    archive, written, new = budget.archive, set[str](), NewFolder(folder)
    with archive.open("rb") as file:
        is_zip = file.read(4) in (b"PK\x03\x04", b"PK\x05\x06")
    try:
        for name, content in _zip_members(archive, budget, encoding) if is_zip else _tar_members(archive, budget):
            path, refusal = PurePosixPath(name.replace("\\", "/")), f"{archive} is refused: its entry {name[:200]!r}"
            if path.is_absolute() or ".." in path.parts or PureWindowsPath(str(path)).drive:
                raise NoisylabError(f"{refusal} points outside the archive")
            if len(path.parts) > MAX_DEPTH or "\0" in name:
                raise NoisylabError(f"{refusal} is no file name within the limit of {MAX_DEPTH} folders")
            if keep and not keep(str(path)):
                continue
            if content is None:
                raise NoisylabError(
                    f"{refusal} is a link or a device. "
                    "If you trust the archive, unpack it yourself and give the folder."
                )
            budget.spend(0, len(new.missing_folders(path)))
            if str(path) in written and _has_content(folder / path, content):  # As after `tar --append`.
                continue
            if new.place(path).exists():
                twin = next((one for one in written if caseless(one) == caseless(path)), str(path))
                also = (
                    ""
                    if str(path) == twin or str(path) in written
                    else f" for this disk, which cannot tell it from {twin!r}"
                )
                raise NoisylabError(
                    f"{refusal} occurs twice{also}, so one of the two files would be lost. "
                    "Unpack the archive yourself and give the folder."
                )
            with (folder / path).open("wb") as target:
                shutil.copyfileobj(content, target)
            written.add(str(path))
    except (tarfile.TarError, zipfile.BadZipFile, EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile) as error:
        problem = str(error).partition("\n")[0].rstrip(":")
        raise DamagedError(archive, f"it is not a complete tar or zip archive ({problem})") from error
    return sorted(written)


def _has_content(file: Path, content: IO[bytes]) -> bool:
    return hashlib.file_digest(content, "sha256").hexdigest() == digest_file(file)  # type: ignore[call-overload]


def _zip_members(archive: Path, budget: Budget, encoding: str | None) -> _Members:
    try:
        packed = zipfile.ZipFile(archive, metadata_encoding=encoding or "utf-8")
    except (UnicodeDecodeError, LookupError) as error:
        raise NamesNotText(
            f"the file names in {archive} are not {encoding or 'UTF-8'} text. Name their encoding by --encoding "
            "(`encoding` in params.yaml), such as cp437, cp866 or shift_jis, or unpack the archive yourself."
        ) from error
    with packed:
        # zipfile never reads past the size that a member declares.
        budget.spend(sum(member.file_size for member in packed.infolist()), len(packed.infolist()))
        for member in packed.infolist():
            if stat.S_ISLNK(member.external_attr >> 16):
                yield member.filename, None
            elif member.flag_bits & 1:
                raise NoisylabError(f"{archive} needs a password. Unpack it yourself and give the folder.")
            elif not member.filename.endswith(("/", "\\")):
                with packed.open(member) as content:
                    yield member.filename, content


def _tar_members(archive: Path, budget: Budget) -> _Members:
    with tarfile.open(archive, tarinfo=_StrictHeader) as packed:
        for member in packed:
            budget.spend(member.size + member.offset_data - member.offset)
            if not member.isdir():
                yield member.name, packed.extractfile(member) if member.isfile() else None
        # A compressed stream's checksum is tested only at its end.
        while packed.fileobj and (block := packed.fileobj.read(1 << 20)):
            budget.spend(len(block), 0)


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

    def _proc_member(self, packed: tarfile.TarFile) -> tarfile.TarInfo:
        """tarfile's hook for subclasses. It reads a long name or an extended header into memory, whatever its size."""
        if self.size < 0 or (self.type in b"xXgLK" and self.size > _MAX_HEADER_BYTES):
            raise tarfile.ReadError(f"a header declares {self.size:,} bytes")
        return super()._proc_member(packed)  # type: ignore[misc]
