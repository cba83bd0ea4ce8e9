"""Which jobs must run for a target. Only these are shown to Snakemake, so a finished artefact has no inputs."""

import os
import sys
from collections.abc import Iterable

from noisylab.config.preset import REPORT
from noisylab.errors import NoisylabError
from noisylab.pipeline.plan.plan import Plan
from noisylab.pipeline.store import artefacts, stamps
from noisylab.pipeline.store.runs import Found, Runs
from noisylab.pipeline.store.specs import Job, RenderJob
from noisylab.utils.files import digest_value, write_file
from noisylab.utils.text import one_line

NOTICES_SHOWN = 40


class WorkspaceState:
    """What a plan's jobs have left on disk. It only looks, unless it may `restore` a run from its other copy."""

    def __init__(self, plan: Plan, *, restore: bool = False) -> None:
        self.plan, self.workspace, self._restore = plan, plan.workspace, restore
        self.forced: set[str] = set()
        """The runs that must be trained again though they are finished."""
        self.pending: dict[str, Job] = {}
        """What has been scheduled, each job after its inputs."""
        self._runs = Runs(plan.workspace)
        self._found: dict[tuple[str, bool], Found] = {}

    def find(self, run: Job, *, weights: bool = True) -> Found:
        """A whole copy; with `weights`, one that has them if the run keeps any."""
        weights = weights and run.keeps_weights
        if (run.path, weights) not in self._found:
            found = self._runs.find(run.path, weights=weights)
            if found.folder and self._restore:
                self._runs.restore(run.path, found.folder, weights=weights)
            self._found[run.path, weights] = found
        return self._found[run.path, weights]

    def is_retrained(self, run: Job) -> bool:
        flag = f"{self.workspace.home}/state/work/{run.path}/{artefacts.RETRAIN}"
        return run.path in self.forced or os.path.exists(flag)  # noqa: PTH110

    def is_finished(self, job: Job) -> bool:
        if job.kind != "train":  # Shards are large, so only a job that reads them verifies them.
            return artefacts.is_finished(self.workspace, job)
        folder = self.find(job).folder
        if folder is None or self.is_retrained(job):
            return False
        return not job.lacks_predictions(folder) and not job.lacks_tests(folder)

    def schedule(self, jobs: Iterable[Job]) -> list[Job]:
        """Note all that must run to finish `jobs`, and give those of `jobs` that must."""
        unfinished = [job for job in jobs if job.path in self.pending or not self.is_finished(job)]
        for job in (job for job in unfinished if job.path not in self.pending):
            if job.options.absent:
                raise NoisylabError(f"{job.title} cannot be made on this machine: {job.options.absent}")
            self.schedule(self.plan.inputs(job))
            self.pending[job.path] = job
        return unfinished

    def is_fresh(self, render: RenderJob) -> bool:
        """Whether a table, figure or report shows the runs as they are now, and runs/ holds no damaged one."""
        found = {path: self.find(self.plan.graph.jobs[path], weights=False) for path in stamps.run_paths(render)}
        if not self._restore and any(one.folder and one.damage for one in found.values()):
            return False
        return stamps.is_fresh(self.workspace, render, {path: one.digest for path, one in found.items() if one.folder})

    def freeze(self, others: Iterable[Job]) -> None:
        """Store the specs of the jobs to run, and of all that they rest on, since a job rebuilds a damaged input."""
        jobs, frozen = [*self.pending.values(), *others], set()
        while jobs:
            if (job := jobs.pop()).path not in frozen:
                frozen.add(job.path)
                job.freeze(self.workspace.spec(job.path))
                jobs += self.plan.inputs(job)

    def report(self) -> None:
        """Save what was checked, and tell the user of damage and of notices."""
        self._runs.save()
        for name, notices in self.plan.graph.notices.items():
            lines = notices[:NOTICES_SHOWN]
            if len(notices) > NOTICES_SHOWN:
                listing = self.workspace.state / "notices" / f"{digest_value(name)[:16]}.txt"
                write_file(listing, "".join(f"{one_line(notice)}\n" for notice in notices))
                lines.append(f"and {len(notices) - NOTICES_SHOWN:,} more. All are in {listing}.")
            for line in lines:
                say(f"{name}: {line}")
        for found in dict.fromkeys(found for found in self._found.values() if found.damage):
            say(f"{found.damage}. {'Its other stored copy is used' if found.folder else 'The run counts as missing'}.")


def say(message: str) -> None:
    print(f"noisylab: {one_line(message)}", file=sys.stderr, flush=True)


def render_job(plan: Plan, name: str, alongside: Iterable[str] = ()) -> RenderJob:
    """The report covers the user's own tables, the targets, and every table or figure that has been built."""
    if name != REPORT:
        return plan.render(name, plan.tables_of([name]))
    wanted = plan.tables_of([*plan.params.tables, *plan.targets, *alongside, *plan.built()])
    tables, unplanned = [], []
    for table in sorted(wanted, key=plan.table_names.index):
        try:
            tables.append(plan.table(table).name)
        except NoisylabError:  # Its data is absent, so its runs are unknown.
            unplanned.append(table)
    return plan.render(name, tables, unplanned)


def pending_specs(state: WorkspaceState, targets: list[str]) -> list[str]:
    """For running by hand: the frozen specs of all jobs that must run, each after what it needs."""
    plan = state.plan
    state.schedule(plan.runs(plan.tables_of(targets)))
    renders = [render_job(plan, name, targets) for name in targets]
    renders = [job for job in renders if state.pending or not state.is_fresh(job)]
    state.freeze(renders)
    return [plan.workspace.spec_name(job.path) for job in (*state.pending.values(), *renders)]
