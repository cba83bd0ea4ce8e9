"""The command line that starts a job in a process of its own."""

import sys

from noisylab.pipeline.store.workspace import Workspace

NOISYLAB = (sys.executable, "-P", "-m", "noisylab")


def foreground_command(path: str, *, scratch: bool = False) -> list[str]:
    return [*NOISYLAB, "job", *["--scratch"] * scratch, Workspace.spec_name(path)]
