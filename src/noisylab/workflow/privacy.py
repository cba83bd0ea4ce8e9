"""Keeping a private dataset's images out of what Git and DVC pass on."""

import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from noisylab.jobs import store
from noisylab.plan.graph import PlannedData
from noisylab.plan.workspace import SHARDS, Workspace


def _git_would_add(root: Path, path: Path) -> bool:
    with suppress(OSError):
        command = ["git", "check-ignore", "--quiet", "--no-index", "--", str(path)]
        return subprocess.run(command, cwd=root, capture_output=True).returncode == 1
    return False


def guard(workspace: Workspace, data: PlannedData) -> None:
    if data.shared:
        return
    if (workspace.root / SHARDS / data.name).exists():
        store.discard(workspace.root / SHARDS / data.name)
        print(
            f"noisylab: {data.name} is private, so its shards were removed from {SHARDS}. Copies that DVC has cached or"
            " pushed stay until `dvc gc`.",
            file=sys.stderr,
        )
    given = data.params.path
    if (
        given
        and (path := workspace.locate(given)).is_relative_to(workspace.root)
        and _git_would_add(workspace.root, path)
    ):
        print(
            f"noisylab: {data.name} is private, but Git does not ignore {given}. Add it to .gitignore.", file=sys.stderr
        )
