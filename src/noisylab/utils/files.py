"""Hashing and writing files so that no reader sees half of one."""

import hashlib
import json
import os
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from noisylab.errors import DamagedError, NoisylabError
from noisylab.utils import system


def default_cache() -> Path:
    """The folder in which the photo commands keep what they compute, unless the user names another."""
    if chosen := os.environ.get("NOISYLAB_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "noisylab"


def digest_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest_value(value: Any) -> str:
    """SHA-256 of a JSON value, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, allow_nan=False).encode()).hexdigest()


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Make the folder of `path`, and name `path` if the block fails to write."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise cannot_write(path, error) from error


def cannot_write(path: Path | str, error: OSError) -> NoisylabError:
    is_held = system.on_windows() and isinstance(error, PermissionError)
    advice = ". If another program, such as Excel, has it open, close it there and try again." if is_held else ""
    return NoisylabError(f"cannot write {path}: {error.strerror or error}{advice}")


def _scratch(folder: Path) -> Path:
    return folder / f".{uuid.uuid4().hex[:12]}.part"


def _discard(path: Path) -> None:
    if path.exists():  # On a read-only disk, `missing_ok` does not keep `unlink` from failing.
        path.unlink()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a scratch path that becomes `path` when the block ends well."""
    scratch = _scratch(path.parent)
    with writing(path):
        try:
            yield scratch
            scratch.replace(path)
        finally:
            _discard(scratch)


def write_file(path: Path, content: str | bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)


def encoded(content: str | bytes) -> bytes:
    # Text may hold a file's name that is not valid Unicode.
    return content.encode(errors="backslashreplace") if isinstance(content, str) else content


def write_files(
    folder: Path, contents: Mapping[str, str | bytes], before_replacing: Callable[[], None] = lambda: None
) -> None:
    """Write all or none. After a failure or an interruption, the earlier files of these names are as they were.

    `before_replacing` is called when the new files are ready and the earlier ones are still in place. It may raise.
    """
    new, old = ({name: _scratch(folder) for name in contents} for _ in range(2))
    with ExitStack() as undo:

        def move(name: str, source: Path, target: Path) -> None:
            undo.callback(lambda: source.exists() or target.replace(source))
            with writing(folder / name):
                source.replace(target)

        for name, content in contents.items():
            undo.callback(_discard, new[name])
            with writing(folder / name):
                new[name].write_bytes(encoded(content))
        before_replacing()
        # All earlier files make way first, so that not even a killed process leaves one beside a new one.
        for name in contents:
            if (folder / name).is_file():
                move(name, folder / name, old[name])
        for name in contents:
            move(name, new[name], folder / name)
        undo.pop_all()
    for path in old.values():
        with suppress(PermissionError):  # Windows can rename a file that is mapped into memory, but not delete it.
            _discard(path)


def json_text(value: Any) -> str:
    return json.dumps(value, indent=1, allow_nan=False) + "\n"


def write_json(path: Path, value: Any) -> None:
    write_file(path, json_text(value))


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except FileNotFoundError:
        raise DamagedError(path, "it is missing") from None
    except ValueError as error:
        raise DamagedError(path, f"it is not valid JSON ({error})") from None


def check_format(path: Path, found: object, newest: int) -> None:
    """Refuse a stored format that a later release wrote."""
    if not isinstance(found, int):
        raise DamagedError(path, "it has no format version")
    if found > newest:
        raise NoisylabError(f"{path} has format {found}, but this noisylab reads up to {newest}. Upgrade noisylab.")


def read_versioned(path: Path, newest: int) -> Any:
    stored = read_json(path)
    check_format(path, stored.get("format") if isinstance(stored, dict) else None, newest)
    return stored
