"""Finished artefacts: whether they are there, and publishing them so that nothing partial is ever visible."""

import errno
import os
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from noisylab.errors import DamagedError, NoisylabError
from noisylab.pipeline.store.specs import DONE, DONE_WITH_WEIGHTS, Job
from noisylab.pipeline.store.workspace import Workspace
from noisylab.shards.manifest import NAME, Manifest
from noisylab.utils.files import read_json

WEIGHTS = "weights.safetensors"
SELECTED_WEIGHTS = f"selected-{WEIGHTS}"
FAILURE = "failure.txt"
PROGRESS = "progress.json"
RETRAIN = "retrain"
"""While this file is in a run's work folder, the run must train again, though its old result can still be read."""


def lock(workspace: Workspace, path: str) -> FileLock:
    """The system releases it when its holder dies, however that happens."""
    return FileLock(workspace.work(path) / "lock")


def wait_for(held: FileLock, patience: float, announce: Callable[[], object]) -> AbstractContextManager[object]:
    """Take the lock, which a `with` block then releases. After `patience` seconds, `announce` explains the wait."""
    try:
        return held.acquire(timeout=patience)
    except Timeout:
        announce()
        return held.acquire()


@contextmanager
def lock_if_free(workspace: Workspace, path: str) -> Iterator[bool]:
    held = lock(workspace, path)
    try:
        held.acquire(blocking=False)
    except Timeout:
        yield False
    else:
        try:
            yield True
        finally:
            held.release()


def is_running(workspace: Workspace, job: Job) -> bool:
    if not workspace.work(job.path).exists():
        return False
    with lock_if_free(workspace, job.path) as free:
        return not free


def failure(workspace: Workspace, path: str) -> str | None:
    """The first line of why the job failed when it last ran, if it did."""
    with suppress(OSError):
        return (workspace.work(path) / FAILURE).read_text().partition("\n")[0]
    return None


def is_finished(workspace: Workspace, job: Job) -> bool:
    return os.path.exists(f"{workspace.root}/{job.target}")  # noqa: PTH110 (thousands of Paths cost more than this)


def kept_copy(workspace: Workspace, path: str) -> Path:
    return workspace.work(path) / "result"


def whole_digest(folder: Path, key: str, *, weights: bool) -> str | None:
    """None if the folder is empty, or lacks `weights` that are asked for. Raises DamagedError if it is broken."""
    if not folder.is_dir() or not any(folder.iterdir()):
        return None
    manifest = Manifest(folder)
    if manifest.facts.get("key") != key:
        raise DamagedError(folder, "it holds the result of another job")
    manifest.verify(*(name for name in manifest.files if weights or not name.endswith(WEIGHTS)))
    return manifest.digest if WEIGHTS in manifest.files or not weights else None


def is_complete(folder: Path, job: Job) -> bool:
    """Whether `folder` holds all that the job is asked for."""
    whole = whole_digest(folder, job.key, weights=job.keeps_weights or job.kind == "backbone") is not None
    return whole and not job.lacks_predictions(folder) and not job.lacks_tests(folder)


def mark(folder: Path) -> None:
    manifest = Manifest(folder)
    for name in (DONE, DONE_WITH_WEIGHTS) if WEIGHTS in manifest.files else (DONE,):
        (folder / name).write_text(f"{manifest.digest}\n")


def discard(folder: Path) -> None:
    """Remove a folder in one step, as far as a reader can tell."""
    doomed = folder.with_name(f".{uuid.uuid4().hex[:12]}.part")
    with suppress(FileNotFoundError):
        folder.rename(doomed)
    shutil.rmtree(doomed, ignore_errors=True)


def _own_names(folder: Path) -> list[str]:
    """What noisylab wrote into an artefact's folder: the markers first, and the manifest last."""
    listed: list[str] = []
    with suppress(NoisylabError, OSError, KeyError, TypeError):  # A manifest that fails its checksum still tells.
        listed = list(read_json(folder / NAME)["files"])
    return [DONE, DONE_WITH_WEIGHTS, WEIGHTS, SELECTED_WEIGHTS, *listed, NAME]


def users_files(folder: Path) -> list[Path]:
    """What somebody else has put into an artefact's folder, such as notes or a plot."""
    own = _own_names(folder)
    return sorted(path for path in folder.iterdir() if path.name not in own) if folder.is_dir() else []


def remove(folder: Path) -> None:
    """Remove an artefact. A user's own files in its folder stay where they are."""
    if not users_files(folder):
        return discard(folder)
    present = {path.name for path in folder.iterdir()}
    for name in (name for name in _own_names(folder) if name in present):
        (folder / name).unlink(missing_ok=True)
    return None


def _replace(source: Path, destination: Path) -> None:
    """A user's own files in the old folder are carried over into the new one."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    own = _own_names(source)
    for file in (file for file in users_files(destination) if file.name not in own):
        if file.is_dir():
            shutil.copytree(file, source / file.name, dirs_exist_ok=True, ignore_dangling_symlinks=True)
        elif file.exists():
            shutil.copy2(file, source / file.name)
    if destination.is_dir() and any(destination.iterdir()):
        discard(destination)
    source.rename(destination)


def copy_file(source: str, destination: str) -> None:
    """Weights are too large to keep twice, so they are linked where that works."""
    with suppress(OSError):
        if source.endswith(WEIGHTS):
            return os.link(source, destination)
    shutil.copyfile(source, destination)
    return None


def copy(source: Path, destination: Path) -> None:
    staged = destination.with_name(f".{destination.name}.part")
    shutil.rmtree(staged, ignore_errors=True)
    try:
        others = [file.name for file in users_files(source)]
        shutil.copytree(source, staged, ignore=lambda *_: others, copy_function=copy_file)
        mark(staged)
        _replace(staged, destination)
    except OSError as error:
        shutil.rmtree(staged, ignore_errors=True)
        raise NoisylabError(f"cannot write {destination}: {error.strerror or error.args[0][0][2]}") from error


def move(source: Path, destination: Path) -> None:
    mark(source)
    try:
        _replace(source, destination)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        copy(source, destination)
        discard(source)
