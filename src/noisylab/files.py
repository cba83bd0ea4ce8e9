"""Hashing and writing files so that no reader sees half of one."""

import hashlib
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from noisylab.errors import DamagedError, NoisylabError


def digest_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest_value(value: Any) -> str:
    """SHA-256 of a JSON value, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, allow_nan=False).encode()).hexdigest()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a scratch path that becomes `path` when the block ends well. A failed write names `path`."""
    scratch = path.with_name(f".{uuid.uuid4().hex[:12]}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        os.replace(scratch, path)  # noqa: PTH105
    except OSError as error:
        raise NoisylabError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        if scratch.exists():
            scratch.unlink()


def write_file(path: Path, content: str | bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)


def write_json(path: Path, value: Any) -> None:
    write_file(path, json.dumps(value, indent=1, allow_nan=False) + "\n")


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
