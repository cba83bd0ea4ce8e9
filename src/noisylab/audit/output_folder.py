"""The --out folder of `audit`, `train` and `export`: its lock, and what else may lie in it."""

import hashlib
import os
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from noisylab.errors import NoisylabError
from noisylab.migrations.unmarked_outputs import Command
from noisylab.models.backbones.sources import CONFIG, WEIGHTS_FILES
from noisylab.outputs import Output
from noisylab.training.checkpoint import DIGEST_BYTES
from noisylab.utils.files import write_file
from noisylab.utils.progress import Reporter

LOCK, CHECKPOINTS = ".noisylab-lock", ".checkpoints"
GITIGNORE = ".gitignore"


@contextmanager
def lock_output_dir(
    command: Command, out: Path, names: Collection[str], inputs: Iterable[Path | None], reporter: Reporter
) -> Iterator[Output]:
    """Make the folder `out` and be its only writer. The files `names` must be the command's to replace."""
    output = Output(command, out, names, inputs, reporter)
    safetensors, older = WEIGHTS_FILES
    if safetensors in names and (out / CONFIG).is_file() and (out / older).is_file():
        raise NoisylabError(f"{out} holds a backbone, and a new {safetensors} would hide it. Choose another --out.")
    if command == "train" and (out / CHECKPOINTS).is_file():
        raise NoisylabError(f"{out / CHECKPOINTS} is a file, and `train` needs that name. Choose another --out.")
    lock = FileLock(out / LOCK, timeout=0)
    try:
        out.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise NoisylabError(f"another noisylab command is writing to {out}. Wait, or choose another --out.") from None
    except OSError as error:
        raise NoisylabError(f"cannot use {out} as the output folder: {error.strerror}") from error
    try:
        output.require_writable()
        yield output
    finally:
        lock.release()


def keep_out_of_git(out: Path, names: Collection[str], reporter: Reporter) -> None:
    """Give `out` a .gitignore, unless it has one. It lists only `names`, as `out` may hold the user's files too."""
    own = [f"/{one}" for name in names for one in (name, Path(name).with_stem(f"{Path(name).stem}.earlier*"))]
    lines = ["# These files name or show your photos.", *own, "/.noisylab-*", f"/{GITIGNORE}"]
    text, file = "\n".join(lines) + "\n", out / GITIGNORE
    if not os.path.lexists(file):
        write_file(file, text)
    elif not (file.is_file() and file.read_bytes() == text.encode()):
        reporter.say(
            f"{file} was not changed. Make sure that it lists {', '.join(names)}, because these files name or show"
            " your photos."
        )


def remove_checkpoints(out: Path) -> None:
    """Delete what `train` kept in order to resume. Any other file in that folder is the user's, and stays."""
    with suppress(OSError):
        for file in list((out / CHECKPOINTS).iterdir()):
            if file.is_file() and not file.is_symlink() and _is_for_resuming(file):
                file.unlink()
        (out / CHECKPOINTS).rmdir()


def _is_for_resuming(file: Path) -> bool:
    if re.fullmatch(r"[0-9a-f]{16}", file.name):
        with file.open("rb") as content:
            return content.read(DIGEST_BYTES) == hashlib.file_digest(content, "sha256").digest()
    return re.fullmatch(r"[0-9a-f]{16}\.suspects\.json|\.[0-9a-f]{12}\.part", file.name) is not None
