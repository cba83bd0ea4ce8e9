"""The command line that starts a job in a process of its own."""

import sys
from collections.abc import Sequence

from noisylab.pipeline.store.specs import DONE, DONE_WITH_WEIGHTS
from noisylab.pipeline.store.workspace import Workspace

NOISYLAB = (sys.executable, "-P", "-m", "noisylab")
ALONE, COLLECT, NEED_GPU = "--alone", "--collect", "--need-gpu"


def job_command(path: str, marker: str = DONE, flags: Sequence[str] = ()) -> list[str]:
    """A later plan may have rewritten the spec, but the marker says what was asked for."""
    weights = ["--keep-weights"] if marker == DONE_WITH_WEIGHTS else []
    return [*NOISYLAB, "job", "--quiet", *weights, *flags, Workspace.spec_name(path)]


def foreground_command(path: str, *, scratch: bool = False) -> list[str]:
    return [*NOISYLAB, "job", *["--scratch"] * scratch, Workspace.spec_name(path)]


def mark_command(target: str, digest: str) -> list[str]:
    """Collects a run that is published whole, by writing back the marker that Snakemake deletes before a job.

    Starting Python for that would add a tenth to the time of a head.
    """
    return ["sh", "-c", 'echo "$1" > "$2"', COLLECT, digest, target]
