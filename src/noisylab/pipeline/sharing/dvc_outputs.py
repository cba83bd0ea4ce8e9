"""Keeping `dvc repro` from dropping shards and runs that are merely absent here.

DVC locks a folder as it finds it, and `dvc pull` then deletes from every other clone whatever that lock lacks. So a
stage first brings back all that dvc.lock lists. `dvc pull` will not do for that: it deletes the files that the lock
does not list, and the whole folder if one file cannot be fetched.
"""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePosixPath

from noisylab.errors import NoisylabError
from noisylab.pipeline.jobs.process import NOISYLAB
from noisylab.pipeline.plan.pending import say
from noisylab.pipeline.store import artefacts, dvc_lock
from noisylab.pipeline.store.specs import DONE, DONE_WITH_WEIGHTS
from noisylab.pipeline.store.workspace import Workspace
from noisylab.shards.manifest import Manifest
from noisylab.utils.files import read_json
from noisylab.utils.text import one_line


def _is_superseded(file: Path) -> bool:
    """Whether the run is here, trained without the weights that the locked one has."""
    if file.name in (artefacts.WEIGHTS, artefacts.SELECTED_WEIGHTS, DONE_WITH_WEIGHTS):
        with suppress(NoisylabError):
            return (artefacts.WEIGHTS if file.name == DONE_WITH_WEIGHTS else file.name) not in Manifest(
                file.parent
            ).files
    return False


def _missing(workspace: Workspace, files: Iterable[str], unwanted: Iterable[str]) -> list[str]:
    skipped = {*unwanted, *dvc_lock.deleted_on_purpose(workspace)}
    absent = (file for file in files if not os.path.lexists(f"{workspace.root}/{file}"))
    wanted = (file for file in absent if skipped.isdisjoint(map(str, PurePosixPath(file).parents)))
    return [file for file in wanted if not _is_superseded(workspace.root / file)]


def _is_whole(workspace: Workspace, output: str, md5: str, unwanted: list[str]) -> bool:
    """Judged by the listing in DVC's usual cache, which spares the usual case a start of DVC."""
    try:
        listing = read_json(workspace.home / ".dvc" / "cache" / "files" / "md5" / md5[:2] / md5[2:])
    except NoisylabError:
        return False
    return not _missing(workspace, (f"{output}/{entry['relpath']}" for entry in listing), unwanted)


def restore_locked(workspace: Workspace, unwanted: list[str]) -> None:
    """Bring back what dvc.lock lists, but for the `unwanted` folders, or stop before DVC can drop it."""
    for output, md5 in dvc_lock.locked_outputs(workspace).items():
        if not _is_whole(workspace, output, md5, unwanted):
            # In a process of its own, since importing DVC would take over Snakemake's logging.
            done = subprocess.run([*NOISYLAB, "fetch-locked", output, *unwanted], cwd=workspace.root)
            if done.returncode:
                raise NoisylabError(
                    f"the command was stopped, so that dvc.lock keeps the files that it lists under {output}."
                )


def fetch_locked(workspace: Workspace, output: str, unwanted: list[str]) -> None:
    """Copy the missing files of `output` from DVC's cache or its remote. Nothing that is here is changed."""
    from dvc.api import DVCFileSystem
    from dvc.repo import Repo

    project = Repo(str(workspace.root))  # Its root may lie above the workspace.
    locked, top = DVCFileSystem(repo=project), PurePosixPath("/", os.path.relpath(workspace.root, project.root_dir))
    try:
        listed = locked.find(str(top / output), dvc_only=True)
        if not listed:  # The lock counts files here, so DVC could not get their listing.
            raise FileNotFoundError("the list of its files is neither in DVC's cache nor in its default remote")
        if missing := _missing(workspace, (os.path.relpath(file, top) for file in listed), unwanted):
            say(f"fetching {len(missing):,} files that dvc.lock lists under {output}, so that the new lock keeps them.")
            workspace.state.mkdir(exist_ok=True)
            with tempfile.TemporaryDirectory(dir=workspace.state) as staging:
                locked.get([str(top / file) for file in missing], [f"{staging}/{file}" for file in missing])
                for file in sorted(missing, key=lambda file: Path(file).name in (DONE, DONE_WITH_WEIGHTS)):
                    (workspace.root / file).parent.mkdir(parents=True, exist_ok=True)
                    shutil.move(f"{staging}/{file}", workspace.root / file)
    except Exception as error:  # Each kind of remote raises its own.
        if not project.config["remote"]:
            say(f"DVC has no remote to fetch {output} from, so the new dvc.lock will list only what is made here.")
            return
        raise NoisylabError(
            f"dvc.lock lists files under {output} that are not here and cannot be fetched ({one_line(str(error))})."
            " A new lock without them would make `dvc pull` delete them from other clones. Get them with `dvc pull`,"
            " or build with `snakemake`, which changes no lock. To give them up, delete dvc.lock."
        ) from error
