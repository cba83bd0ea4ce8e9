"""The workflow's own files: making a new workspace from them, and keeping an older workspace's copies safe."""

import os
import subprocess
import sys
from pathlib import Path

from configobj import ConfigObj, ConfigObjError

from noisylab.errors import NoisylabError
from noisylab.pipeline.keys.sources import PACKAGE
from noisylab.pipeline.store.workspace import RUNS, SHARDS, Workspace
from noisylab.shards.manifest import NAME
from noisylab.utils.files import digest_file, write_file, writing
from noisylab.utils.telemetry import DVC_CONFIG

# They exist once, at the root of the repository. A wheel carries them inside the package.
SOURCE = PACKAGE / "template" if (PACKAGE / "template").is_dir() else PACKAGE.parents[1]
RULES = SOURCE / "workflow" / "rules"
"""Workspaces include the rules from here, so that they follow an upgrade."""
PROFILE = "profiles/default/config.yaml"
COPIED = (
    "Snakefile",
    "params.yaml",
    "dvc.yaml",
    ".dvcignore",
    ".gitignore",
    PROFILE,
    "profiles/slurm/config.yaml",
    "workflow/curves.json",
)
_FIRST_PROFILE = "14f879fa7a5e0e884c5d7a1a6681d6d12960bab6f2dadc8db3d29fd678c7ecfb"
"""The digest of 0.1.0's default profile, with which an edit to a user's own rule left that rule's output stale."""
_STAGE_PARAMS, _TOP_LEVEL_PARAMS = b"    params:\n      - params.yaml:\n", b"params:\n  - params.yaml\n"


def _run(folder: Path, *command: str) -> str | None:
    """Why the command failed, if it did."""
    try:
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    except OSError as error:
        return f"{command[0]}: {error.strerror}"
    return (done.stderr.strip() or f"{command[0]} failed") if done.returncode else None


def _holds_other_files(folder: Path) -> bool:
    """Whether it has a file that lies in no artefact's folder."""
    return folder.is_file() or any(
        NAME not in files and any(not name.startswith(".") for name in files) for _, _, files in os.walk(folder)
    )


def _turn_off_dvc_telemetry(folder: Path) -> None:
    """A value that the user has set in the workspace's own configuration stays."""
    if not (path := folder / ".dvc" / "config").parent.is_dir():
        return
    try:
        config = ConfigObj(str(path), encoding="utf-8", interpolation=False)
    except (ConfigObjError, UnicodeError) as error:
        raise NoisylabError(f"cannot read {path}: {error}") from None
    before = config.dict()
    for section, values in DVC_CONFIG.items():
        for name, value in values.items():
            config.setdefault(section, {}).setdefault(name, value)
    if config.dict() != before:
        with writing(path):
            config.write()


def update_workspace(workspace: Workspace) -> list[str]:
    """Mend what earlier releases copied into a workspace, and leave the user's edits. Gives the rewritten files."""
    root, rewritten = workspace.root, {}
    if root != workspace.home:  # An experiment would count the changes as its own.
        return []
    _turn_off_dvc_telemetry(root)
    if (root / PROFILE).is_file() and digest_file(root / PROFILE) == _FIRST_PROFILE:
        rewritten[PROFILE] = (SOURCE / PROFILE).read_bytes()
    # As a stage's `params`, all of params.yaml is copied into dvc.lock, with any absolute path that it holds.
    stages = (root / "dvc.yaml").read_bytes() if (root / "dvc.yaml").is_file() else b""
    usual = b"    always_changed: true\n    deps: [data/shards]\n"
    if usual + _STAGE_PARAMS + b"    outs:" in stages and b"\nparams:" not in b"\n" + stages:
        rewritten["dvc.yaml"] = stages.replace(usual + _STAGE_PARAMS, usual).rstrip(b"\n") + b"\n" + _TOP_LEVEL_PARAMS
    for name, content in rewritten.items():
        write_file(root / name, content)
    return list(rewritten)


def create_workspace(folder: Path) -> list[str]:
    """Copy the workflow to `folder`, and set DVC up in the Git repository around it or a new one. Gives warnings."""
    if folder.exists() and not folder.is_dir():
        raise NoisylabError(f"{folder} is a file")
    for name in COPIED:
        if os.path.lexists(folder / name) and not name.endswith("ignore"):
            raise NoisylabError(f"{folder / name} exists already, and nothing was changed. Choose a new folder.")
    for name in (RUNS, SHARDS):
        if _holds_other_files(folder / name):
            raise NoisylabError(
                f"{folder / name} holds files that noisylab did not write, and DVC would push and delete them as its"
                " own. Nothing was changed. Move them, or choose a new folder."
            )
    for name in COPIED:  # The two ignore files may be there already, and are added to.
        with writing(folder / name), (folder / name).open("ab") as file:
            file.write(b"\n" * bool(file.tell()) + (SOURCE / name).read_bytes())
    # A folder that the outer repository ignores is no part of it, and DVC would refuse to join.
    joins = not (folder / ".git").exists() and _run(folder, "git", "rev-parse", "--show-toplevel") is None
    joins = joins and _run(folder, "git", "check-ignore", "--quiet", "params.yaml") is not None
    failure = None if joins or (folder / ".git").exists() else _run(folder, "git", "init", "--quiet")
    if not failure and not (folder / ".dvc").exists():
        failure = _run(folder, sys.executable, "-m", "dvc", "init", "--quiet", *(["--subdir"] if joins else []))
    _turn_off_dvc_telemetry(folder)
    steps = "`dvc init --subdir`" if joins else "`git init` and `dvc init`"
    return [f"snakemake works here, but DVC is not set up ({failure}). Run {steps}."] if failure else []
