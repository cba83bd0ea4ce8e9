"""What is done, running, failed and to do; why a run is due; and the time left."""

import json
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from noisylab.durations import duration
from noisylab.errors import NoisylabError
from noisylab.files import read_json
from noisylab.jobs import stamps, store
from noisylab.jobs.hardware import job_slots
from noisylab.plan.job import DONE, Job
from noisylab.plan.plan import Plan
from noisylab.plan.workspace import Workspace
from noisylab.workflow.due import render_job

STATES = ("done", "running", "failed", "to do")
LINES_PER_TABLE = 12
TIMED_RUNS = 200


@dataclass(frozen=True)
class RunStatus:
    job: Job
    state: str
    detail: str = ""
    progress: dict[str, Any] | None = None


def earlier_specs(workspace: Workspace, job: Job) -> Iterator[dict[str, Any]]:
    """The specs of the finished runs of the same dataset, noise, method and seed."""
    folder = workspace.root / job.path
    for other in sorted(folder.parent.glob(f"{folder.name.rpartition('-')[0]}-*")):
        with suppress(NoisylabError):
            yield read_json(other / "spec.json")


def _change(name: str, before: Any, after: Any) -> str:
    kind, _, setting = name.partition(".")
    if kind == "code":
        return f"the code of {setting.removeprefix('noisylab.')} changed"
    if setting == "content":
        return "the data changed"
    setting = setting.removeprefix("method.settings.")
    prefix = {"pack": "dataset ", "corrupt": "corruption ", "relabel": "label noise "}.get(kind, "")
    return f"{prefix}{setting} changed from {json.dumps(before)} to {json.dumps(after)}"


def why_due(workspace: Workspace, job: Job) -> str:
    if (workspace.root / job.path / DONE).exists():
        return "its weights are asked for"

    def changes(old: dict[str, Any]) -> list[str]:
        names = sorted(name for name in old.keys() | job.identity.keys() if old.get(name) != job.identity.get(name))
        return [_change(name, old.get(name), job.identity.get(name)) for name in names]

    nearest = min((changes(spec["identity"]) for spec in earlier_specs(workspace, job)), key=len, default=None)
    if nearest is None:
        return "never run"
    return "; ".join(nearest[:3]) + (f"; and {len(nearest) - 3} more" if nearest[3:] else "") or "its inputs changed"


def run_status(workspace: Workspace, job: Job) -> RunStatus:
    if store.reconcile(workspace, job):
        return RunStatus(job, "done")
    work, progress, reached = workspace.work(job.path), None, ""
    with suppress(NoisylabError):
        progress = read_json(work / store.PROGRESS)
        reached = f"epoch {progress['epoch']} of {progress['epochs']}"
    if store.is_running(workspace, job):
        return RunStatus(job, "running", reached or "starting", progress)
    for path in (job.path, *job.inputs.values()):
        with suppress(FileNotFoundError):
            reason = (workspace.work(path) / store.FAILURE).read_text().partition("\n")[0]
            return RunStatus(job, "failed", f"{reason} (see logs/{path}.log)", progress)
    return RunStatus(job, "to do", f"stopped after {reached}" if reached else why_due(workspace, job), progress)


def _size(job: Job) -> int:
    return int(job.settings["recipe"]["epochs"] * job.settings["members"])


def _kinds(job: Job) -> list[tuple[str, ...]]:
    """The sets of runs whose pace says something about this one's, the most alike first."""
    alike = (job.inputs["clean"], job.settings["recipe"]["network"])
    return [(*alike, job.settings["method"]["name"]), alike]


def seconds_left(workspace: Workspace, runs: list[RunStatus]) -> list[float] | None:
    """For each unfinished run, from the pace of like ones. None while there is nothing to go by."""
    paces: dict[tuple[str, ...], list[float]] = defaultdict(list)
    done = [run for run in runs if run.state == "done"]
    for run in [*done[:: len(done) // TIMED_RUNS + 1], *(run for run in runs if run.progress)]:
        with suppress(NoisylabError):
            timed = run.progress or read_json(workspace.root / run.job.path / "provenance.json")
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


def describe(plan: Plan, name: str, *, every_run: bool) -> Iterator[str]:
    """The lines about one target."""
    workspace, render = plan.workspace, render_job(plan, name)
    runs = [run_status(workspace, job) for job in plan.runs(plan.tables_of([name]))]
    counts, file = Counter(run.state for run in runs), plan.target_file(name)
    fresh = counts["done"] == len(runs) and stamps.is_fresh(workspace, render)
    verdict = "up to date" if fresh else "stale" if (workspace.root / file).exists() else "not built"
    yield (
        f"{file} ({verdict})"
        + (": " if runs else "")
        + ", ".join(f"{counts[state]} {state}" for state in STATES if runs)
    )
    pending = sorted((run for run in runs if run.state != "done"), key=lambda run: STATES.index(run.state))
    shown = pending if every_run else pending[:LINES_PER_TABLE]
    yield from (f"  {run.state:<7}  {run.job.title}: {run.detail}" for run in shown)
    if len(shown) < len(pending):
        yield f"  and {len(pending) - len(shown)} more; `noisylab status {name}` lists them all"
    if pending:
        left = seconds_left(workspace, runs)
        params = plan.params
        at_once = counts["running"] or job_slots(params.device, params.threads, params.jobs_per_gpu)
        if left is None:
            yield "  time left: not known until a run on each dataset has trained an epoch"
        else:
            yield f"  time left: about {duration(max(sum(left) / at_once, *left))}, with {at_once} at a time"
