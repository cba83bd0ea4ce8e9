"""Running a bundle. Its runs are forked from one process that has imported torch, which takes longer than some runs."""

import gc
import importlib
import multiprocessing
import os
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from noisylab.errors import NoisylabError
from noisylab.pipeline.jobs.context import Context
from noisylab.pipeline.jobs.process import prepare_process
from noisylab.pipeline.jobs.runner import import_worker
from noisylab.pipeline.store import curves
from noisylab.pipeline.store.specs import Bundle, load_job
from noisylab.pipeline.store.workspace import Workspace
from noisylab.utils.system import NEEDS_WSL


def _alone(train: Callable[[Path, str], None], spec: Path, marker: str) -> NoReturn:
    """A normal exit would deadlock: the process waits for its decoding workers, and they wait for it to exit."""
    status = 1
    try:
        train(spec, marker)
        status = 0
    except NoisylabError as error:
        print(f"noisylab: {error}", file=sys.stderr)
    except Exception:
        traceback.print_exc()
    finally:
        with suppress(OSError):
            sys.stdout.flush()
        os._exit(status)


def _last_tried(workspace: Workspace, path: str) -> float:
    log = workspace.log(path)
    return log.stat().st_mtime if log.exists() else 0


def run_bundle(bundle: Bundle, workspace: Workspace, train: Callable[[Path, str], None]) -> None:
    """`train` takes a run's spec and marker. A process for each gives it the bytes that it has alone."""
    runs = [target.rpartition("/") for target in bundle.targets]
    first = load_job(workspace.spec(runs[0][0]))
    prepare_process(first.options.threads)
    import_worker(first)
    with suppress(Exception):  # Each run then says why it has no curves.
        importlib.import_module(curves.LIBRARY)
    Context(first, workspace).check_code()  # Each run checks the files, which say nothing of what was imported before.
    gc.freeze()
    failed = 0
    # A retry starts with the runs that have waited longest, so one that hangs cannot keep the others from their turn.
    for path, _, marker in sorted(runs, key=lambda run: _last_tried(workspace, run[0])):
        if sys.platform == "win32":
            raise NoisylabError(NEEDS_WSL)
        process = multiprocessing.get_context("fork").Process(target=_alone, args=(train, workspace.spec(path), marker))
        process.start()
        process.join()
        if process.exitcode:
            failed += 1
            print(
                f"{path} ended with status {process.exitcode}. The other runs of this job continue.",
                file=sys.stderr,
                flush=True,
            )
    if failed:
        raise NoisylabError(f"{failed} of the {len(runs)} runs in this job failed. The others are stored.")
