"""What is done, running, failed and to do; why a run must be trained; and the time left."""

import json
import statistics
from collections import Counter, defaultdict
from collections.abc import Container, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from noisylab.errors import NoisylabError
from noisylab.pipeline.jobs.hardware import job_slots
from noisylab.pipeline.keys.corrections import CORRECTIONS, PREFIX
from noisylab.pipeline.keys.units import short_id
from noisylab.pipeline.photos.prerequisites import require_prerequisites
from noisylab.pipeline.plan.pending import WorkspaceState, render_job
from noisylab.pipeline.plan.photo_targets import PhotoTarget, photo_targets
from noisylab.pipeline.store import artefacts
from noisylab.pipeline.store.specs import DONE, TrainJob
from noisylab.pipeline.store.workspace import Workspace
from noisylab.results.run import Run
from noisylab.utils.files import read_json
from noisylab.utils.text import duration

STATES = ("done", "running", "failed", "to do")
LINES_PER_TABLE = 12
TIMED_RUNS = 200


@dataclass(frozen=True)
class RunStatus:
    job: TrainJob
    state: str
    detail: str = ""
    progress: dict[str, Any] | None = None


def earlier_identities(workspace: Workspace, job: TrainJob, planned: Container[str] = ()) -> Iterator[dict[str, Any]]:
    """Of the finished runs of the same dataset, noise, method and seed.

    The `planned` runs, such as the others of a sweep, stand beside this one, so they are not earlier versions of it.
    """
    folder = workspace.root / job.path
    for other in sorted(folder.parent.glob(f"{folder.name.rpartition('-')[0]}-*")):
        if other.relative_to(workspace.root).as_posix() not in planned:
            with suppress(NoisylabError):
                yield Run(other).spec["identity"]


def _change(name: str, before: Any, after: Any) -> str:
    kind, _, setting = name.partition(".")
    if kind == "code":
        return f"the code of {short_id(setting)} changed"
    if setting == "content":
        return "the data changed"
    setting = setting.removeprefix("method.settings.")
    prefix = {"pack": "dataset ", "corrupt": "corruption ", "relabel": "label noise "}.get(kind, "")
    return f"{prefix}{setting} changed from {json.dumps(before)} to {json.dumps(after)}"


def changes(old: dict[str, Any], job: TrainJob) -> list[str]:
    """What sets a run apart from an earlier one with the identity `old`."""
    new, reasons, others = job.identity, [], []
    for name in sorted(name for name in old.keys() | new.keys() if old.get(name) != new.get(name)):
        change = name, old.get(name), new.get(name)
        if mended := [value for value in job.options.corrected if (value.name, value.before, value.after) == change]:
            reasons.append(mended[0].reason)
        elif not name.startswith(PREFIX):
            others.append(_change(*change))
    # Another change may be what brought the run within a correction's scope, and then the earlier one was not wrong.
    if not others:
        reasons += [one.reason for name, one in CORRECTIONS.items() if PREFIX + name in new.keys() - old.keys()]
    return [f"corrected: {reason}" for reason in dict.fromkeys(reasons)] + others


def why_pending(state: WorkspaceState, job: TrainJob) -> str:
    workspace = state.workspace
    if state.is_retrained(job):
        return "--forcerun asked for it"
    if state.find(job).damage:
        return "it is damaged"
    if (folder := state.find(job).folder) and job.lacks_predictions(folder):
        how = (
            "they are computed from its weights"
            if (workspace.root / job.path / artefacts.WEIGHTS).exists()
            else "it trains again"
        )
        return f"a column needs test predictions that this run did not store, so {how}"
    if (folder := state.find(job).folder) and job.lacks_tests(folder):
        has_weights = (folder / artefacts.WEIGHTS).exists()
        return "corrupted test sets are asked for" + ", and it kept no weights to evaluate" * (not has_weights)
    if (workspace.root / job.path / DONE).exists():
        return "its weights are asked for"
    if (workspace.work(job.path) / artefacts.PROGRESS).exists():
        return "it was stopped before the end"
    earlier = earlier_identities(workspace, job, state.plan.graph.jobs)
    nearest = min((changes(old, job) for old in earlier), key=len, default=None)
    if nearest is None:
        return "never run"
    return "; ".join(nearest[:3]) + (f"; and {len(nearest) - 3} more" if nearest[3:] else "") or "its inputs changed"


def run_status(state: WorkspaceState, job: TrainJob) -> RunStatus:
    workspace = state.workspace
    if state.is_finished(job):
        return RunStatus(job, "done")
    work, progress, reached = workspace.work(job.path), None, ""
    with suppress(NoisylabError):
        progress = read_json(work / artefacts.PROGRESS)
        reached = f"epoch {progress['epoch']} of {progress['epochs']}"
    if artefacts.is_running(workspace, job):
        left = f", about {duration(progress['left'])} left" if progress and progress.get("left") else ""
        return RunStatus(job, "running", reached + left or "starting", progress)
    for path in (job.path, *job.inputs.values()):
        if (reason := artefacts.failure(workspace, path)) is not None:
            return RunStatus(job, "failed", f"{reason} (see logs/{path}.log)", progress)
    return RunStatus(job, "to do", f"stopped after {reached}" if reached else why_pending(state, job), progress)


def _size(job: TrainJob) -> int:
    return int(job.settings.recipe["epochs"] * job.settings.members)


def _kinds(job: TrainJob) -> list[tuple[str, ...]]:
    """The sets of runs whose pace says something about this one's, the most alike first."""
    alike = (job.inputs["clean"], job.settings.recipe["network"])
    return [(*alike, job.settings.method.name), alike]


def seconds_left(workspace: Workspace, runs: list[RunStatus]) -> list[float] | None:
    """For each unfinished run, from the pace of like ones. None while there is nothing to go by."""
    paces: dict[tuple[str, ...], list[float]] = defaultdict(list)
    done = [run for run in runs if run.state == "done"]
    for run in [*done[:: len(done) // TIMED_RUNS + 1], *(run for run in runs if run.progress)]:
        with suppress(NoisylabError):
            timed = run.progress or Run(workspace.root / run.job.path).provenance
            whole = timed["seconds"] * timed.get("epochs", 1) / timed.get("epoch", 1)
            for kind in _kinds(run.job):
                paces[kind].append(whole / _size(run.job))
    left = []
    for run in (run for run in runs if run.state != "done"):
        known = next((paces[kind] for kind in _kinds(run.job) if paces[kind]), None)
        if known is None:
            return None
        share = 1 - run.progress["epoch"] / run.progress["epochs"] if run.progress else 1
        left.append(statistics.median(known) * _size(run.job) * share)
    return left


def describe(state: WorkspaceState, name: str, *, every_run: bool) -> Iterator[str]:
    """The lines about one target."""
    require_prerequisites(state.plan, [name])
    plan, workspace, render = state.plan, state.workspace, render_job(state.plan, name)
    runs = [run_status(state, job) for job in plan.runs(plan.tables_of([name]))]
    counts, file = Counter(run.state for run in runs), plan.target_file(name)
    fresh = counts["done"] == len(runs) and state.is_fresh(render)
    verdict = "up to date" if fresh else "stale" if (workspace.root / file).exists() else "not built"
    yield f"{file} ({verdict})" + (": " if runs else "") + ", ".join(f"{counts[one]} {one}" for one in STATES if runs)
    pending = sorted((run for run in runs if run.state != "done"), key=lambda run: STATES.index(run.state))
    shown = pending if every_run else pending[:LINES_PER_TABLE]
    yield from (f"  {run.state:<7}  {run.job.title}: {run.detail}" for run in shown)
    if len(shown) < len(pending):
        yield f"  and {len(pending) - len(shown)} more; `noisylab status {name}` lists them all"
    if pending:
        left = seconds_left(workspace, runs)
        params = plan.params
        at_once = counts["running"] or job_slots(params.device, params.threads, params.jobs_per_gpu, params.cores)
        if left is None:
            yield "  time left: not known until a run on each dataset has trained an epoch"
        else:
            yield f"  time left: about {duration(max(sum(left) / at_once, *left))}, with {at_once} at a time"


def describe_targets(
    state: WorkspaceState, names: list[str], photos: list[PhotoTarget], *, named: bool
) -> Iterator[tuple[str, Iterator[str]]]:
    """Each target's file, and the lines about it. Unless the user has `named` some, all that are built are added."""
    plan = state.plan
    for name in names if named else dict.fromkeys([*names, *plan.built()]):
        yield plan.target_file(name), describe(state, name, every_run=named)
    built = [one for one in photo_targets(plan.params) if (state.workspace.root / one.file).exists()]
    if photos := photos if named else list(dict.fromkeys([*photos, *built])):
        from noisylab.pipeline.commands.photo_status import describe_photos  # Most workspaces have no photo target.
        from noisylab.pipeline.photos.planner import PhotoPlanner

        planner = PhotoPlanner(state)
        yield from ((target.file, describe_photos(planner, target)) for target in photos)
