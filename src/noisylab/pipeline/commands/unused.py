"""Artefacts that no table and no photo target needs."""

import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from noisylab.config.params import PRESETS
from noisylab.config.reading import read_params
from noisylab.errors import NoisylabError
from noisylab.pipeline.keys.units import KEY_LENGTH
from noisylab.pipeline.photos.planner import PhotoPlanner
from noisylab.pipeline.plan.graph import seeds_of
from noisylab.pipeline.plan.pending import WorkspaceState
from noisylab.pipeline.plan.photo_targets import photo_targets
from noisylab.pipeline.plan.plan import Plan, graph_of_fitting_tables, input_paths
from noisylab.pipeline.store import artefacts
from noisylab.pipeline.store.curves import curve_folders
from noisylab.pipeline.store.workspace import PRIVATE, RUNS, SHARDS, Workspace
from noisylab.shards.manifest import NAME
from noisylab.utils.files import read_json

_KEYED = re.compile(rf"[^.].*-[0-9a-f]{{{KEY_LENGTH}}}")


def _artefacts(root: Path) -> Iterator[str]:
    for pattern in (f"{RUNS}/*/*/*/*", *(f"{area}/*/{depth}" for area in (SHARDS, PRIVATE) for depth in ("*", "*/*"))):
        folders = (path for path in root.glob(pattern) if _KEYED.fullmatch(path.name) and path.is_dir())
        yield from (folder.relative_to(root).as_posix() for folder in folders)


def _is_ours(folder: Path) -> bool:
    """A user's folder may have such a name too. Snakemake leaves an empty one for a job that failed."""
    if folder.parent.name == "photos" and folder.name.startswith(("setup-", "chunk-")):  # They hold only a marker.
        return True
    try:
        return not any(folder.iterdir()) or folder.name.endswith(f"-{read_json(folder / NAME)['key']}")
    except (NoisylabError, KeyError, TypeError):
        return False


def find_unused(workspace: Workspace) -> list[str]:
    """Paths that no table needs in any preset, so that a look at the demo does not put a paper's runs at risk.

    Nothing can be said about a dataset that cannot be read here, so all of its artefacts count as needed. So
    does a run whose weights a recipe starts from.
    """
    needed: set[str] = set()
    unknown: set[str] = set()
    inputs: set[Path] = set()
    plan = Plan(workspace)  # A mistake under the user's own preset is an error, so a typo makes no run look unused.
    for preset in PRESETS:
        try:
            graph = graph_of_fitting_tables(workspace, read_params(workspace, {"preset": preset}))
        except NoisylabError as error:
            raise NoisylabError(f"cannot tell which runs the preset {preset} needs, since under it: {error}") from None
        for table in graph.compiled["tables"].values():
            for cell in table["cells"]:
                try:
                    if cell["dataset"] not in unknown:
                        graph.runs(cell, seeds_of(cell, table["seeds"]))
                except NoisylabError:
                    unknown.add(cell["dataset"])
        needed.update(graph.jobs)
        inputs |= input_paths(graph)
    planner, unplanned = PhotoPlanner(WorkspaceState(plan)), []
    for target in photo_targets(plan.params):
        folders = [f"{area}/{target.dataset}/photos" for area in (SHARDS, PRIVATE)]
        try:
            if any((workspace.root / folder).exists() or workspace.work(folder).exists() for folder in folders):
                planner.files_job(target)
        except NoisylabError:
            unplanned += folders
    needed.update(plan.graph.jobs)
    spared = tuple(f"{area}/{dataset}/" for area in (RUNS, SHARDS, PRIVATE) for dataset in unknown)
    spared += tuple(f"{folder}/" for folder in unplanned)
    published = (path for path in _artefacts(workspace.root) if _is_ours(workspace.root / path))
    found = {*published, *_artefacts(workspace.work(""))} - needed
    read = inputs | {parent for path in inputs for parent in path.parents}
    return sorted(
        path for path in found if not path.startswith(spared) and (workspace.root / path).resolve() not in read
    )


def size_of(workspace: Workspace, path: str) -> int:
    folders = workspace.root / path, workspace.work(path), workspace.scratch(path)
    files = (file for folder in folders for file in folder.rglob("*"))
    return sum({file.stat().st_ino: file.stat().st_size for file in files if file.is_file()}.values())


def delete(workspace: Workspace, path: str) -> bool:
    """False if a job is at work on it. A user's own files in its folder stay."""
    with artefacts.lock_if_free(workspace, path) as free:
        if free:
            artefacts.remove(workspace.root / path)
            curves = curve_folders(workspace, path) if path.startswith(f"{RUNS}/") else []
            for folder in (workspace.work(path), workspace.scratch(path), *curves):
                shutil.rmtree(folder, ignore_errors=True)
            workspace.spec(path).unlink(missing_ok=True)
            for log in (workspace.log(path), *workspace.root.glob(f"logs/rules/{path}.*")):
                log.unlink(missing_ok=True)
            with suppress(OSError):
                for parent in Path(path).parents[:-3]:
                    (workspace.root / parent).rmdir()
        return free
