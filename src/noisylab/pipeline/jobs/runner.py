"""Running one job: lock, reuse what is finished, check the code, work, publish."""

import importlib
import logging
import sys
import time
import traceback
from bdb import BdbQuit
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from types import ModuleType

from filelock import FileLock

from noisylab.errors import DamagedError, NoisylabError
from noisylab.pipeline.jobs.context import Context, Paused
from noisylab.pipeline.jobs.hardware import claim_gpu, decoding_workers
from noisylab.pipeline.jobs.pinning import check_fetched
from noisylab.pipeline.keys.units import library_id, module_of
from noisylab.pipeline.store import artefacts, stamps
from noisylab.pipeline.store.specs import PHOTO_KIND, UNSTORED_KINDS, Job, load_job
from noisylab.pipeline.store.workspace import LOGS, PRIVATE, STATE, Workspace
from noisylab.shards.manifest import write_manifest
from noisylab.utils.files import write_file

log = logging.getLogger("noisylab")
GPU_KINDS = ("train", "features", "photo_chunk", "photo_audit", "photo_classifier")


def import_worker(job: Job) -> ModuleType:
    """The module whose `run(context)` does the job. That of a run with corrupted test sets trains it if need be."""
    if job.kind.startswith(PHOTO_KIND):
        return importlib.import_module(f"{__package__}.photos.{job.kind.removeprefix(PHOTO_KIND)}")
    kind = "evaluate" if job.corrupted_tests else job.kind
    return importlib.import_module(module_of(library_id(f"jobs.{kind}")))


def run_job(job: Job, workspace: Workspace, max_seconds: float | None = None, *, verbose: bool = False) -> None:
    """Do the job unless it is done. Inputs that are missing or damaged are built first."""
    context = Context(job, workspace, None if max_seconds is None else time.monotonic() + max_seconds)
    workspace.restrict_access(STATE, LOGS, *[PRIVATE] * job.path.startswith(f"{PRIVATE}/"))
    failure = context.work / artefacts.FAILURE
    with _naming_the_file(context), _logging_to(workspace.log(job.path), job.title, verbose), _exclusive(context):
        failure.unlink(missing_ok=True)
        try:
            _complete(context)
        except (Paused, BdbQuit):  # Leaving the debugger is no failure.
            raise
        except Exception as error:
            expected = isinstance(error, NoisylabError | OSError)
            log.debug("failed: %s", error if expected else traceback.format_exc())
            with suppress(NoisylabError):
                write_file(failure, str(error) if expected else f"{type(error).__name__}: {error}")
            raise


def run_in_scratch(job: Job, workspace: Workspace) -> Path:
    """Train a run from its first epoch, and give the folder of the result. The stored one is left alone."""
    context = Context(job, workspace, scratch=True)
    workspace.restrict_access(STATE, LOGS)
    with _naming_the_file(context), _holding(FileLock(context.work / "lock")):
        _clear(context)
        artefacts.remove(context.work / "result")
        with _logging_to(context.work / "log", job.title, verbose=True):
            _build(context)
        artefacts.move(context.out, context.work / "result")
        _clear(context, "log")
    return context.work / "result"


@contextmanager
def _naming_the_file(context: Context) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise NoisylabError(f"cannot use {error.filename or context.work}: {error.strerror or error}") from error


@contextmanager
def _logging_to(path: Path, title: str, verbose: bool) -> Iterator[None]:
    """Everything goes to the job's log, and warnings and a long run's progress to the terminal too."""
    path.parent.mkdir(parents=True, exist_ok=True)
    file, terminal = logging.FileHandler(path, encoding="utf-8", errors="replace"), logging.StreamHandler(sys.stderr)
    file.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    terminal.setFormatter(logging.Formatter("%(title)s: %(message)s", defaults={"title": title}))
    least = logging.INFO if verbose else logging.WARNING
    terminal.addFilter(lambda record: record.levelno >= least or getattr(record, "even_if_quiet", False))
    logging.raiseExceptions = False  # A log that a full disk refuses must not bury the message about that disk.
    outer, log.handlers = log.handlers, [file, terminal]
    log.setLevel(logging.DEBUG)
    try:
        yield
    finally:
        log.handlers = outer
        with suppress(OSError):
            file.close()


def _exclusive(context: Context) -> AbstractContextManager[object]:
    job = context.job
    # What a dataset downloads, and what a table renders, goes to the same files whatever the key.
    path = job.path.rpartition("-")[0] if job.kind in ("download", "render") else job.path
    return _holding(artefacts.lock(context.workspace, path))


def _holding(lock: FileLock) -> AbstractContextManager[object]:
    return artefacts.wait_for(lock, 2, lambda: log.warning("another process is doing this job; waiting for it"))


def _usable(folder: Path, job: Job) -> bool:
    try:
        return artefacts.is_complete(folder, job)
    except DamagedError as error:
        log.warning("%s. Rebuilding it.", error)
        artefacts.remove(folder)
        return False


def _complete(context: Context) -> None:
    job, workspace = context.job, context.workspace
    published, kept = workspace.root / job.path, artefacts.kept_copy(workspace, job.path)
    reuse = not (context.work / artefacts.RETRAIN).exists()
    if job.kind in UNSTORED_KINDS:
        _work(context)
    elif reuse and _usable(published, job):
        artefacts.mark(published)
    elif reuse and job.kind == "train" and _usable(kept, job):
        artefacts.copy(kept, published)
    else:
        _build(context)
        if job.kind == "train":
            artefacts.move(context.out, kept)
            artefacts.copy(kept, published)
        else:
            artefacts.move(context.out, published)
        _clear(context)


def _build(context: Context) -> None:
    context.out.mkdir(parents=True, exist_ok=True)
    facts = _work(context)
    for leftover in [*context.out.glob(".*"), *context.out.glob("done*")]:
        leftover.unlink()
    write_manifest(context.out, {"kind": context.job.kind, "key": context.job.key, **facts})


def _clear(context: Context, *spared: str) -> None:
    for leftover in context.work.iterdir():
        if leftover.is_file() and leftover.name not in ("lock", *spared):
            leftover.unlink()


def _work(context: Context) -> dict:
    job, workspace = context.job, context.workspace
    if job.options.absent:
        raise NoisylabError(job.options.absent)
    context.check_code()
    inputs = {path: load_job(workspace.spec(path)) for path in job.inputs.values()}
    for needed in inputs.values():
        if needed.kind == "download" or not artefacts.is_finished(workspace, needed):
            run_job(needed, workspace)
    with ExitStack() as stack:
        if job.kind in GPU_KINDS:
            device, sharing = job.options.device, job.options.jobs_per_gpu
            if job.kind == "train":
                workers = decoding_workers(job.options.workers, device, job.options.threads, sharing)
                context = replace(context, workers=workers)
            card = stack.enter_context(claim_gpu(workspace.state / "gpus", device, sharing))
            log.info("started%s", f" on GPU {card}" if card else "")
        for fetched in _fetched_weights(inputs.values(), workspace):
            check_fetched(workspace, fetched)
        worker = import_worker(job)
        while True:
            try:
                facts: dict = worker.run(context)
            except DamagedError as error:
                path = next((path for path in inputs if error.path.is_relative_to(workspace.root / path)), None)
                if path is None:
                    raise
                run_job(inputs.pop(path), workspace)
            else:
                if job.kind != "train":  # Training checks before its first step, so that edits may go on meanwhile.
                    _check_code_or_discard(context)
                return facts


def _fetched_weights(inputs: Iterable[Job], workspace: Workspace) -> Iterator[Job]:
    """The jobs that fetched a backbone for these inputs, or for the frozen features among them."""
    for needed in inputs:
        if needed.kind == "backbone":
            yield needed
        elif needed.kind == "features" and "backbone" in needed.inputs:
            yield load_job(workspace.spec(needed.inputs["backbone"]))


def _check_code_or_discard(context: Context) -> None:
    try:
        context.check_code()
    except NoisylabError:
        artefacts.discard(context.out)
        if context.job.kind == "render":
            for file in stamps.stamped_files(context.workspace, context.job.settings.name):
                file.unlink(missing_ok=True)
        raise
