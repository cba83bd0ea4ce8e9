"""Creating files under names that the user chose, on disks that ignore letter case or forbid some names."""

import os
import re
import unicodedata
from pathlib import Path, PurePosixPath

from noisylab.errors import NoisylabError
from noisylab.utils import system

_FORBIDDEN_ON_WINDOWS = re.compile(
    r'[<>:"\\|?*\x00-\x1f]|[. ]$|^(con|conin\$|conout\$|prn|aux|nul|(com|lpt)[0-9¹²³]) *(\.|$)', re.IGNORECASE
)


class UnusableName(NoisylabError):
    """This system or disk cannot hold a name. The message is a clause, which the caller puts into its own sentence."""


def caseless(path: object) -> str:
    """The same text for two paths that a disk of macOS or Windows may take for one."""
    return unicodedata.normalize("NFC", str(path)).casefold()


def lies_in(path: Path, folder: Path) -> bool:
    """Whether `path`, which need not exist, is `folder` or inside it. On macOS, `Photos` may be `photos`."""
    real, around = Path(os.path.realpath(path)), Path(os.path.realpath(folder))
    start = Path(*real.parts[: len(around.parts)])
    return start == around or (caseless(start) == caseless(around) and start.exists() and start.samefile(around))


class NewFolder:
    """An empty folder that is being filled. Two subfolders that the disk cannot tell apart are never merged."""

    def __init__(self, root: Path) -> None:
        self._root, self._made = root, {PurePosixPath()}

    def missing_folders(self, path: PurePosixPath) -> list[PurePosixPath]:
        """The folders that `path` still needs, the outermost first."""
        return [] if path.parent in self._made else [one for one in reversed(path.parents) if one not in self._made]

    def place(self, path: PurePosixPath) -> Path:
        """Make the folders for the file `path`, and return where to write it."""
        if system.on_windows() and (name := next(filter(_FORBIDDEN_ON_WINDOWS.search, path.parts), None)):
            raise UnusableName(f"Windows does not allow the name {name!r}")
        for folder in self.missing_folders(path):
            try:
                (self._root / folder).mkdir()
            except FileExistsError:
                if twin := next((one for one in self._made if caseless(one) == caseless(folder)), None):
                    raise UnusableName(f"this disk takes {str(twin)!r} and {str(folder)!r} for one folder") from None
                raise
            self._made.add(folder)
        return self._root / path
