"""Run noisylab commands on Linux under the limits of Windows. Each argument is one command, as a JSON list.

The libraries have their own code for Windows, so they are imported before anything is taken away.
"""

import builtins
import errno
import io
import json
import multiprocessing
import os
import sys
from pathlib import Path

LIBRARIES = "asyncio filelock onnxscript sklearn.linear_model subprocess timm torch._dynamo"
CALLS = "chown fchmod fork getgid geteuid getuid killpg mkfifo pread sched_getaffinity setsid statvfs uname"
MODULES = "fcntl grp pwd resource termios"
real_open = io.open


def held_files():
    """The files that this process has open or has mapped into memory."""
    with real_open("/proc/self/maps") as maps:
        mapped = {line.split(maxsplit=5)[-1].strip() for line in maps}
    return mapped | {os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()}


def refuse_held_files(event, arguments):
    if event in ("os.rename", "os.remove"):
        for path in map(os.path.abspath, arguments[: 2 if event == "os.rename" else 1]):
            # filelock has its own way of releasing a lock on Windows.
            if not path.endswith("lock") and any(f"{held}/".startswith(f"{path}/") for held in held_files()):
                raise PermissionError(errno.EACCES, "The file is being used by another process", path)
    if event == "os.rename" and Path(arguments[1]).is_dir():
        raise FileExistsError(errno.EEXIST, "Cannot create a file when that file already exists", arguments[1])


def open_as_windows(file, mode="r", buffering=-1, encoding=None, errors=None, newline=None, *rest, **options):
    if str(file).startswith(("/proc/", "/sys/")):
        raise FileNotFoundError(errno.ENOENT, "The system cannot find the path specified", file)
    if "b" not in mode:
        encoding = "cp1252" if encoding in (None, "locale") else encoding
        newline = "\r\n" if newline is None and "r" not in mode else newline
    return real_open(file, mode, buffering, encoding, errors, newline, *rest, **options)


def no_link(*_, **__):
    raise OSError(errno.EINVAL, "A required privilege is not held by the client")


def another_drive(*_, **__):
    raise ValueError("path is on mount 'D:', start on mount 'C:'")


def impose_limits():
    for library in LIBRARIES.split():
        __import__(library)
    for call in CALLS.split():
        delattr(os, call)
    sys.modules |= dict.fromkeys(MODULES.split())
    multiprocessing.set_start_method("spawn")
    io.open = builtins.open = open_as_windows
    os.symlink, os.path.relpath = no_link, another_drive
    sys.stdout.reconfigure(encoding="cp1252", errors="surrogateescape")
    sys.stderr.reconfigure(encoding="cp1252", errors="backslashreplace")
    sys.addaudithook(refuse_held_files)

    from noisylab.utils import system

    system.on_windows = lambda: True


if __name__ == "__main__":
    impose_limits()

    import noisylab.api  # noqa: F401
    from noisylab.cli import main

    for command in sys.argv[1:]:
        sys.argv[1:] = json.loads(command)
        try:
            main()
        except SystemExit as end:
            if end.code:
                raise
