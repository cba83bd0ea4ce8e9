"""Tables, figures and the report have fixed names, so each leaves a stamp that says what it was made from."""

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from noisylab.errors import NoisylabError
from noisylab.pipeline.store.specs import RenderJob
from noisylab.pipeline.store.workspace import RESULTS, Workspace
from noisylab.utils.files import digest_file, digest_value, read_json, write_json, writing

FORMAT = 1
EDITED = "edited"
"""The folder under results/ for a user's own version of a result that had to be made again."""


def run_paths(job: RenderJob) -> list[str]:
    return list(dict.fromkeys(run.path for table in job.settings.tables for cell in table.cells for run in cell.runs))


def _path(workspace: Workspace, name: str) -> Path:
    return workspace.root / RESULTS / f"{name}.key"


def _stamp(workspace: Workspace, job: RenderJob, runs: dict[str, str], files: Iterable[str]) -> dict[str, Any]:
    digests = {file: digest_file(workspace.root / RESULTS / file) for file in sorted(files)}
    shown = {} if job.settings.shared is None else {"shared": job.settings.shared}
    return {"format": FORMAT, "key": job.key, "runs": digest_value(runs), "files": digests, **shown}


def write_stamp(workspace: Workspace, job: RenderJob, runs: dict[str, str], files: Iterable[str]) -> None:
    """`runs` has the digest of each run that was read, since a run trained again on a GPU keeps only its key."""
    write_json(_path(workspace, job.settings.name), _stamp(workspace, job, runs, files))


def is_fresh(workspace: Workspace, job: RenderJob, runs: dict[str, str]) -> bool:
    try:
        stamp = read_json(_path(workspace, job.settings.name))
        return bool(stamp == _stamp(workspace, job, runs, stamp["files"]))
    except (NoisylabError, OSError, KeyError, TypeError, ValueError):
        return False


def stamped_files(workspace: Workspace, name: str) -> list[Path]:
    """The files that the last rendering of `name` left, its stamp included."""
    folder, files = workspace.root / RESULTS, []
    with suppress(NoisylabError, KeyError, TypeError):
        files = [folder / file for file in read_json(_path(workspace, name))["files"]]
    inside = [file for file in files if file.is_relative_to(folder) and ".." not in file.relative_to(folder).parts]
    return [file for file in [*inside, _path(workspace, name)] if file.is_file()]


def shown_datasets(workspace: Workspace, name: str) -> list[str] | None:
    """The datasets whose images and class names the report `name` may show, or None if that is not known."""
    with suppress(NoisylabError, KeyError, TypeError):
        stamp = read_json(_path(workspace, name))
        # The stamps of 0.1.0 and 0.2.0 do not say, but the spec of the job that wrote the report does.
        told = stamp if "shared" in stamp else read_json(workspace.spec(f"{RESULTS}/{name}-{stamp['key']}"))["settings"]
        return list(told["shared"])
    return None


def move_into(folder: Path, file: Path) -> Path:
    """Move the file into `folder`, with a number in its name if that is taken. Gives its new path."""
    first, dot, rest = file.name.partition(".")
    names = (file.name if number == 1 else f"{first}-{number}{dot}{rest}" for number in count(1))
    new = next(folder / name for name in names if not os.path.lexists(folder / name))
    with writing(new):
        shutil.move(file, new)
    return new


def set_aside_edits(workspace: Workspace, name: str, outputs: Iterable[str]) -> list[str]:
    """Move to results/edited/ each file that making `name` would replace or delete, unless it is as noisylab wrote it.

    `outputs` are the files that will be written. Gives a message for each file that was moved.
    """
    folder, stamp, written, messages = workspace.root / RESULTS, _path(workspace, name), None, []
    with suppress(NoisylabError, KeyError, TypeError, ValueError):
        written = dict(read_json(stamp)["files"])
    for file in sorted({*stamped_files(workspace, name), *(folder / output for output in outputs)}):
        relative = file.relative_to(folder)
        with suppress(FileNotFoundError, IsADirectoryError):
            digest = digest_file(file)
            if written is None or (file != stamp and digest != written.get(relative.as_posix())):
                new = move_into(folder / EDITED / relative.parent, file).relative_to(workspace.root)
                messages.append(
                    f"{RESULTS}/{relative} was edited or not written by noisylab, so it was moved to {new}."
                )
    return messages
