"""Keeping a private dataset's images, class names and file names out of what Git and DVC pass on."""

import os
import shlex
import shutil
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from noisylab.config.datasets import lineage
from noisylab.config.params import DatasetParams
from noisylab.config.preset import REPORT
from noisylab.datasets.registry import FOLDER, SOURCES
from noisylab.datasets.user.packed import packed_files
from noisylab.errors import NoisylabError
from noisylab.pipeline.plan.pending import say
from noisylab.pipeline.plan.photo_targets import PhotoTarget, photo_targets
from noisylab.pipeline.plan.plan import Plan
from noisylab.pipeline.sharing import git_ignore
from noisylab.pipeline.store import artefacts, dvc_lock, stamps, weights
from noisylab.pipeline.store.workspace import PRIVATE, RESULTS, RUNS, SHARDS, Workspace
from noisylab.utils.files import read_json, writing

STAYS_IN_DVC = "Run `dvc repro` before the next push. What DVC has cached or pushed stays until `dvc gc`."


def _datasets(plan: Plan) -> tuple[dict[str, DatasetParams], set[str]]:
    """The private datasets, and the names of the shared ones."""
    names = dict.fromkeys([*SOURCES, *plan.params.datasets, *plan.graph.compiled["datasets"]])
    lineages = {name: lineage(name, plan.params.datasets) for name in names}
    private = {
        name: own for name, (root, own) in lineages.items() if SOURCES.get(root, FOLDER).private and not own.share
    }
    return private, names.keys() - private.keys()


def private_shards(plan: Plan) -> list[str]:
    """The folders under data/shards/ that must not be there."""
    return [f"{SHARDS}/{name}" for name in _datasets(plan)[0]]


def protect_private_data(plan: Plan) -> None:
    """Every command that builds does this before it looks at any run, whatever its targets are."""
    workspace, (private, shared) = plan.workspace, _datasets(plan)
    _ignore_in_git(workspace, private, photo_targets(plan.params))
    folders = private_shards(plan)
    moved = [path for path in [*_with_outliers_from(workspace, folders), *folders] if (workspace.root / path).exists()]
    # The report goes first, since the shards would no longer tell of it after an interruption.
    if moved or _report_may_show(workspace, private):
        _withdraw_report(workspace)
    for path in moved:
        _withdraw_shards(workspace, path)
    _withdraw_class_names(workspace, private, shared)


def _ignore_in_git(workspace: Workspace, private: dict[str, DatasetParams], targets: list[PhotoTarget]) -> None:
    if workspace.root != workspace.home:  # An experiment's copy takes only what Git tracks.
        return
    paths = [workspace.locate(path) for params in private.values() for path in params.paths().values()]
    # A pattern such as train-{0..9}.tar means nothing to Git, so its files are named one by one.
    for pattern in [workspace.locate(one.path) for one in private.values() if one.kind and one.path]:
        with suppress(NoisylabError):
            paths += [] if pattern.exists() else packed_files.find(pattern).values()
    paths += [workspace.root / target.folder for target in targets if target.dataset in private]
    # A shared model is too large for Git, and DVC has it under data/shards/.
    git_ignore.ignore(workspace.root, [workspace.root / one.folder for one in targets if one.step == "classifier"])
    for path in git_ignore.ignore(workspace.root, paths):
        command = shlex.join(["git", "rm", "-r", "--cached", "--", os.path.relpath(path, workspace.root.resolve())])
        say(f"{path} is private, but Git tracks it already. To keep it out of later commits, run: {command}")


def _with_outliers_from(workspace: Workspace, folders: list[str]) -> Iterator[str]:
    """Other datasets' open-set images and their features, where the outliers came from one of these folders."""
    sources = [f"{folder}/" for folder in folders]
    for kind in ("images", "features"):
        for folder in sorted(workspace.root.glob(f"{SHARDS}/*/open-*/{kind}*")):
            path = folder.relative_to(workspace.root).as_posix()
            with suppress(NoisylabError):
                inputs = read_json(workspace.spec(path))["inputs"]
                if inputs.get("outliers", inputs.get("shards", "")).startswith(tuple(sources)):
                    sources.append(path)
                    yield path


def _withdraw_shards(workspace: Workspace, path: str) -> None:
    """Shards keep their key when `share` changes, so they are moved, and nothing has to be made again."""
    source, destination = workspace.root / path, workspace.root / PRIVATE / path.removeprefix(f"{SHARDS}/")
    workspace.restrict_access(PRIVATE)
    dvc_lock.note_deleted(workspace, path)
    with writing(destination):
        shutil.copytree(source, destination, copy_function=shutil.move, dirs_exist_ok=True)
    artefacts.discard(source)
    say(f"{path} holds private images, so it was moved to {PRIVATE}/. {STAYS_IN_DVC}")


def _report_may_show(workspace: Workspace, private: Collection[str]) -> bool:
    if not (workspace.root / RESULTS / f"{REPORT}.key").exists():
        return False
    shown = stamps.shown_datasets(workspace, REPORT)
    if shown is None:  # Nothing says what it shows, so it may show any dataset that has runs.
        return any((workspace.root / RUNS / name).exists() for name in private)
    return any(name in private for name in shown)


def _withdraw_report(workspace: Workspace) -> None:
    results = workspace.root / RESULTS
    if (results / f"{REPORT}.key").exists():
        stamps.set_aside_edits(workspace, REPORT, [])
        for file in stamps.stamped_files(workspace, REPORT):
            file.unlink(missing_ok=True)
        say(f"{RESULTS}/{REPORT}.html could show private images, so it was deleted. Ask for it again to get a new one.")
    folder = results / stamps.EDITED
    for edited in [*folder.glob(f"{REPORT}*.html"), *folder.glob(f"{REPORT}/*")]:
        workspace.restrict_access(PRIVATE)
        moved = stamps.move_into(workspace.home / PRIVATE, edited)
        say(f"your edited report could show private images, so it was moved to {moved}.")


def _runs_with_weights(workspace: Workspace, shared: Collection[str]) -> dict[str, Path]:
    """A copy of each, by its path. A dataset that params.yaml no longer has may have been private, so it counts."""
    found = {}
    for place, copy in ((workspace.work(""), "result/"), (workspace.root, "")):
        for dataset in (folder for folder in place.glob(f"{RUNS}/*") if folder.name not in shared):
            for file in dataset.glob(f"*/*/seed*/{copy}{artefacts.WEIGHTS}"):
                found["/".join(file.relative_to(place).parts[:5])] = file.parent
    return found


def _withdraw_class_names(workspace: Workspace, private: Collection[str], shared: Collection[str]) -> None:
    withdrawn = False
    for path, folder in _runs_with_weights(workspace, shared).items():
        try:
            shards = read_json(folder / "spec.json")["inputs"]["clean"]
        except (NoisylabError, KeyError, TypeError):
            continue
        if path.split("/")[1] in private or shards.startswith(f"{PRIVATE}/"):
            withdrawn |= weights.withdraw_names(workspace, path, shards)
    if withdrawn:
        say(f"stored weights held private class names, which were moved to {PRIVATE}/. {STAYS_IN_DVC}")
