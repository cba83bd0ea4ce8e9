"""Datasets that read another dataset's photo target, such as its cleaned list.

Keys cover the content of such a file, so it must be up to date before the jobs that use it can be planned.
"""

from collections.abc import Iterable

from noisylab.errors import NoisylabError
from noisylab.pipeline.plan.pending import WorkspaceState
from noisylab.pipeline.plan.photo_targets import PhotoTarget, folder_datasets, photo_targets
from noisylab.pipeline.plan.plan import Plan


def stale_prerequisites(plan: Plan, names: Iterable[str], photos: Iterable[PhotoTarget] = ()) -> list[PhotoTarget]:
    """The photo targets to build next, before the tables and figures in `names` and the `photos` can be planned."""
    if len(folder_datasets(plan.params)) < 2:
        return []
    tables = plan.graph.compiled["tables"]
    datasets = {cell["dataset"] for name in plan.tables_of(names) for cell in tables[name]["cells"]}
    datasets.update(target.dataset for target in photos)
    return list(dict.fromkeys(target for name in sorted(datasets) for target in _stale(plan, [name])))


def require_prerequisites(plan: Plan, names: Iterable[str], photos: Iterable[PhotoTarget] = ()) -> None:
    if stale := stale_prerequisites(plan, names, photos):
        files = " ".join(target.file for target in stale)
        raise NoisylabError(f"a dataset reads a file that is not up to date. First run: snakemake --cores all {files}")


def _stale(plan: Plan, readers: list[str]) -> list[PhotoTarget]:
    """Those that the last of the `readers` needs. Each of these datasets reads a file of the next one."""
    found = []
    for target in _read_by(plan, readers[-1]):
        if target.dataset in readers:
            circle = " and ".join(readers[readers.index(target.dataset) :])
            raise NoisylabError(f"the datasets {circle} read each other's results, so none of them can be built first.")
        found += _stale(plan, [*readers, target.dataset]) or [target] * _is_stale(plan, target)
    return found


def _read_by(plan: Plan, name: str) -> list[PhotoTarget]:
    given, workspace = folder_datasets(plan.params).get(name), plan.workspace
    paths = {workspace.locate(path).resolve() for path in given.paths().values()} if given else set()
    others = (target for target in photo_targets(plan.params) if target.dataset != name)
    return [one for one in others if any((workspace.root / file).resolve() in paths for file in one.files)]


def _is_stale(plan: Plan, target: PhotoTarget) -> bool:
    """Without the photos nothing can be built, and data.lock says what the datasets held."""
    from noisylab.pipeline.photos.planner import PhotoPlanner  # It is slow to import, and most commands need none.

    planner = PhotoPlanner(WorkspaceState(plan))
    return not planner.result(target).options.absent and planner.schedule(target)
