"""A job's own process: the command line that starts it, and tuning it. Nothing here imports torch."""

import atexit
import ctypes
import gc
import os
import platform
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from noisylab.errors import NoisylabError
from noisylab.pipeline.store.workspace import Workspace
from noisylab.utils.system import NEEDS_WSL, require_workflow_support

NOISYLAB = (sys.executable, "-P", "-m", "noisylab")

COMPILE_CACHE, TORCHS_DEFAULT = "TORCHINDUCTOR_CACHE_DIR", "torchinductor_"
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
RETAINED_BYTES = 2**28


def foreground_command(path: str, *, scratch: bool = False) -> list[str]:
    return [*NOISYLAB, "job", *["--scratch"] * scratch, Workspace.spec_name(path)]


def compile_cache(parent: Path) -> Path:
    """A folder for this user on this node, even if `parent` is on a shared file system, where nodes would race."""
    if sys.platform == "win32":
        raise NoisylabError(NEEDS_WSL)
    folder = parent / f"noisylab-compiled-{os.getuid()}-{platform.node()}"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if folder.lstat().st_uid != os.getuid():  # torch runs the code that it finds there.
        raise NoisylabError(f"{folder} belongs to another user. Name a folder of your own in {COMPILE_CACHE}.")
    return folder


def prepare_process(threads: int, cache: Path | None = None) -> None:
    """Set a job's process up, before numpy and torch load. Kernels go under `cache`, or else the node's $TMPDIR."""
    require_workflow_support()
    for name in ("OMP", "OPENBLAS", "MKL"):  # Snakemake would derive these from --cores.
        os.environ[f"{name}_NUM_THREADS"] = str(threads)
    # Importing torch exports its default, so a job may inherit the login node's, which nobody chose.
    if Path(os.environ.get(COMPILE_CACHE, TORCHS_DEFAULT)).name.startswith(TORCHS_DEFAULT):
        with suppress(OSError):  # Most jobs compile nothing, and need no such folder.
            os.environ[COMPILE_CACHE] = str(compile_cache(cache or Path(tempfile.gettempdir())))
    # Collecting among the objects that importing torch makes, which all live to the end, is a fifth of the start-up.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # glibc hands each freed activation back to the system, and the next step pays a page fault for every page of it.
    with suppress(AttributeError, OSError, TypeError):
        for option in (M_TRIM_THRESHOLD, M_MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(option, RETAINED_BYTES)
