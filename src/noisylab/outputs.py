"""The one rule for the files of the photo commands: a command replaces only what it wrote itself.

A hidden receipt beside each output holds the SHA-256 of the files that the command wrote. A file that the receipt does
not list, or that no longer matches it, is the user's.
"""

import hashlib
import itertools
import os
import tempfile
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path, PurePosixPath

from pydantic import BaseModel, ValidationError

from noisylab.datasets.user.class_names import spell
from noisylab.errors import DamagedError, NoisylabError
from noisylab.migrations.unmarked_outputs import Command, recognise
from noisylab.utils.file_names import lies_in
from noisylab.utils.files import (
    cannot_write,
    digest_file,
    encoded,
    read_versioned,
    write_file,
    write_files,
    write_json,
    writing,
)
from noisylab.utils.permissions import make_private
from noisylab.utils.progress import Reporter

FORMAT = 1
_WAY_OUT = "Rename or delete it, or choose another --out."


class Receipt(BaseModel):
    format: int = FORMAT
    written: dict[str, list[str]] = {}
    """The digests of each file before and after the last write, since a killed process may leave either."""
    unverified: dict[str, str] = {}
    """The digest of each file that was found without a receipt, and looks like the command's but may hold edits."""


class Output:
    """The files `names` in `folder`, which `command` may write. Creating it already refuses what `write` would.

    `stem` is the name of an `--out` that is not the folder itself, without its suffix. `inputs` are the files that
    the command reads.
    """

    def __init__(
        self,
        command: Command,
        folder: Path,
        names: Collection[str],
        inputs: Iterable[Path | None],
        reporter: Reporter,
        stem: str = "",
    ) -> None:
        self._command, self._folder, self._names, self._reporter = command, folder, names, reporter
        self._inputs = [path for path in inputs if path is not None]
        self._receipt = folder / (f".noisylab-{command}-{stem}" if stem else f".noisylab-{command}")
        self._check()

    def require_writable(self) -> None:
        """Make the folder and try it, so that hours of work do not end in a write that cannot succeed."""
        with writing(self._folder / next(iter(self._names))):
            tempfile.TemporaryFile(dir=self._folder).close()

    def write(self, contents: Mapping[str, str | bytes], private: Collection[str] = ()) -> None:
        """Write all of these files or none. It checks again at the last moment, as the user may have edited one.

        Only their owner can read the files that are named in `private`.
        """
        if unclaimed := contents.keys() - set(self._names):
            raise ValueError(f"{sorted(unclaimed)} are not among the files of `noisylab {self._command}`")
        files = {name: encoded(content) for name, content in contents.items()}
        digests = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
        write_files(self._folder, files, before_replacing=lambda: self._record(digests))
        for name in private:
            try:
                make_private(self._folder / name)
            except NoisylabError as error:  # Some drives have no permissions, and the work is done.
                self._reporter.warn(str(error))

    def _record(self, new: Mapping[str, str]) -> None:
        receipt, present = self._check()
        for name, digest in new.items():
            if receipt.unverified.pop(name, None) and present.get(name, digest) != digest:
                self._keep_copy(self._folder / name, present[name])
            receipt.written[name] = sorted({present.get(name, digest), digest})
        write_json(self._receipt, receipt.model_dump())

    def _check(self) -> tuple[Receipt, dict[str, str]]:
        """Raise unless every file may be replaced. Gives the receipt, and the digests of the files that are there."""
        paths = [self._folder / name for name in self._names]
        try:
            for path in paths:
                self._require_plain_output(path)
            # An empty file, such as `mktemp` makes, holds nothing that could be lost.
            present = {path.name: digest_file(path) for path in paths if path.is_file() and path.stat().st_size}
            receipt = self._read_receipt() or self._receipt_from_content(present)
        except OSError as error:
            raise cannot_write(error.filename or self._folder, error) from error
        command = f"`noisylab {self._command}`"
        for name, digest in present.items():
            known = [*receipt.written.get(name, ()), *filter(None, [receipt.unverified.get(name)])]
            if digest not in known:
                foreign = f"{command} did not write it, or it has been edited"
                why = f"it has changed since {command} wrote it" if known else foreign
                raise NoisylabError(f"{self._folder / name} would be overwritten, and {why}. {_WAY_OUT}")
        return receipt, present

    def _require_plain_output(self, path: Path) -> None:
        if any(_same_file(path, one) for one in self._inputs):
            raise NoisylabError(f"{path} would be overwritten, and it is an input. Rename it, or choose another --out.")
        if path.is_symlink() or (path.exists() and not path.is_file()):
            kind = "a link" if path.is_symlink() else "a folder" if path.is_dir() else "not a regular file"
            raise NoisylabError(f"{path} would be overwritten, and it is {kind}. Choose another --out.")

    def _read_receipt(self) -> Receipt | None:
        try:
            return Receipt.model_validate(read_versioned(self._receipt, FORMAT))
        except (DamagedError, NotADirectoryError, ValidationError):
            return None

    def _receipt_from_content(self, present: Mapping[str, str]) -> Receipt:
        verified, plausible = recognise(self._command, [self._folder / name for name in present])
        return Receipt(
            written={path.name: [present[path.name]] for path in verified},
            unverified={path.name: present[path.name] for path in plausible},
        )

    def _keep_copy(self, path: Path, digest: str) -> None:
        for number in itertools.count(1):
            copy = path.with_stem(f"{path.stem}.earlier{number if number > 1 else ''}")
            if not os.path.lexists(copy):
                write_file(copy, path.read_bytes())
            if copy.is_file() and not copy.is_symlink() and digest_file(copy) == digest:
                self._reporter.say(f"You may have edited {path}, so its old content is kept in {copy}.")
                return


def _same_file(one: Path, other: Path) -> bool:
    if one.exists() and other.exists():
        return one.samefile(other)
    return os.path.realpath(one) == os.path.realpath(other)


def refuse_class_folder(out: Path, root: Path, photos: Iterable[str], classes: Collection[str]) -> None:
    """Refuse an `out` in a folder under `root` that holds some of the `photos` and is named after a class."""
    names = set(classes)
    parents = map(PurePosixPath, {photo.rpartition("/")[0] for photo in photos})
    for folder in {folder for parent in parents for folder in (parent, *parent.parents) if folder.name}:
        if (spell(folder.name) or folder.name) in names and lies_in(out, root / folder):
            raise NoisylabError(f"{out} lies among the photos of the class {folder.name!r}. Choose another --out.")
