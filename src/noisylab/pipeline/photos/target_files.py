"""A photo target's files under their fixed names: whether they show its stored result, and making them do so."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from noisylab.datasets.fetch.digests import file_digests
from noisylab.errors import DamagedError, NoisylabError
from noisylab.migrations.unmarked_outputs import Command
from noisylab.outputs import Output
from noisylab.pipeline.plan.photo_targets import PhotoTarget
from noisylab.pipeline.store.specs import Job
from noisylab.pipeline.store.stamps import EDITED, move_into
from noisylab.pipeline.store.workspace import PRIVATE, Workspace
from noisylab.shards.manifest import Manifest
from noisylab.utils.files import digest_file, write_file
from noisylab.utils.progress import Reporter

METRICS = "dvc_metrics.json"
"""In a stored result, the file that is copied to results/metrics/."""


class CommandFiles(NamedTuple):
    """The files that one photo command may write into a folder. The fields are arguments of `Output`."""

    command: Command
    names: Sequence[str]
    stem: str = ""


def differing_files(workspace: Workspace, target: PhotoTarget, result: Job) -> list[str]:
    """The target's files that are missing, or that are not as in the finished `result`."""
    try:
        stored = Manifest(workspace.root / result.path).files
    except DamagedError:
        return target.files
    wanted = {target.metrics if name == METRICS else f"{target.folder}/{name}": name for name in stored}
    found = file_digests(workspace.root, list(wanted), workspace.cache)
    return [file for file, digest in zip(wanted, found, strict=True) if digest != stored[wanted[file]]["sha256"]]


def set_aside_edits(folder: Path, files: CommandFiles, reporter: Reporter, new: Mapping[str, str] = {}) -> None:
    """Move to edited/ each file that the command would refuse to replace, since it is the user's.

    `new` has the digests of the files that will be written. A file that already has its new content is no edit.
    """
    for name in files.names:
        try:
            Output(files.command, folder, [name], (), reporter, files.stem)
        except NoisylabError:
            file = folder / name
            if file.is_file() and not file.is_symlink() and digest_file(file) == new.get(name):
                file.unlink()
            elif file.is_symlink() or file.exists():
                moved = move_into(folder / EDITED, file)
                reporter.say(f"{file} was edited or not written by noisylab, so it was moved to {moved}.")


def close_if_private(workspace: Workspace, target: PhotoTarget, result: Path) -> None:
    """The target's files name photos and classes, so other users may read them no more than the stored `result`."""
    if result.is_relative_to(workspace.root / PRIVATE):
        workspace.restrict_access(target.folder.partition("/")[0])


def write_target(workspace: Workspace, target: PhotoTarget, result: Path, reporter: Reporter) -> None:
    """Copy the stored `result` to the target's files, with the receipts that the photo commands would leave."""
    close_if_private(workspace, target, result)
    stored, folder = Manifest(result), workspace.root / target.folder
    digests = {name: facts["sha256"] for name, facts in stored.files.items()}
    for files in (CommandFiles(*fields) for fields in stored.facts["outputs"]):
        present = {name: digest_file(folder / name) for name in files.names if (folder / name).is_file()}
        if present != (wanted := {name: digests[name] for name in files.names if name in digests}):
            contents = {name: stored.read(name) for name in wanted}
            set_aside_edits(folder, files, reporter, wanted)
            output = Output(files.command, folder, files.names, (), reporter, files.stem)
            output.write(contents, private=[name for name in contents if name.endswith(".html")])
            for name in present.keys() - wanted.keys():  # They belong to another result.
                (folder / name).unlink(missing_ok=True)
    write_file(workspace.root / target.metrics, stored.read(METRICS))
