"""Keeping what is computed from a user's images away from the other users of the machine."""

import stat
from contextlib import suppress
from pathlib import Path

from noisylab.errors import NoisylabError
from noisylab.utils import system

_OTHERS = stat.S_IRWXG | stat.S_IRWXO


def make_private(path: Path) -> None:
    """Take away all access to a file or folder, if it exists, from everyone but its owner.

    Windows has no such modes. There a file has the access list of its folder, and the user's profile is private.
    """
    if system.on_windows():
        return
    try:
        with suppress(FileNotFoundError):
            if (mode := stat.S_IMODE(path.stat().st_mode)) & _OTHERS:
                path.chmod(mode & ~_OTHERS)
    except OSError as error:
        raise NoisylabError(f"other users can read {path}, and that cannot be changed: {error.strerror}.") from error


def private_folder(folder: Path) -> None:
    """Make a folder that only its owner can enter, or close an existing one."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise NoisylabError(f"cannot make the folder {folder}: {error.strerror}.") from error
    make_private(folder)
