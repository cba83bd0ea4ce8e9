"""Which jobs are due for a target. Only these are shown to Snakemake, so a finished artefact has no inputs."""

from collections.abc import Iterable
from pathlib import Path

from noisylab.errors import NoisylabError
from noisylab.jobs import stamps, store
from noisylab.plan.job import Job
from noisylab.plan.plan import Plan
from noisylab.plan.preset import REPORT


def due_runs(plan: Plan, tables: Iterable[str]) -> list[Job]:
    return [job for job in plan.runs(tables) if not store.reconcile(plan.workspace, job)]


def freeze(plan: Plan, jobs: Iterable[Job]) -> list[Job]:
    """Store the specs of `jobs` and of all that they rest on. Gives the ones that must run, inputs first."""
    due: dict[str, Job] = {}
    frozen = set()

    def store_spec(job: Job) -> None:
        if job.path not in frozen:
            frozen.add(job.path)
            job.freeze(plan.workspace.spec(job.path))
            for needed in plan.inputs(job):
                store_spec(needed)

    def visit(job: Job) -> None:
        if job.path in due or store.is_finished(plan.workspace, job):
            return
        if job.options.get("absent"):
            raise NoisylabError(f"{job.title} cannot be made here: {job.options['absent']}")
        store_spec(job)
        for needed in plan.inputs(job):
            visit(needed)
        due[job.path] = job

    for job in jobs:
        visit(job)
    return list(due.values())


def render_job(plan: Plan, name: str, alongside: Iterable[str] = ()) -> Job:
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


def due_specs(plan: Plan, targets: list[str]) -> list[Path]:
    """For running by hand: the frozen specs of all that is due, each after what it needs."""
    jobs = freeze(plan, due_runs(plan, plan.tables_of(targets)))
    renders = [render_job(plan, name, targets) for name in targets]
    for job in renders:
        job.freeze(plan.workspace.spec(job.path))
    jobs += [job for job in renders if jobs or not stamps.is_fresh(plan.workspace, job)]
    return [plan.workspace.spec(job.path).relative_to(plan.workspace.root) for job in jobs]
