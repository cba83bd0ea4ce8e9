"""The plan as the rules see it. Every method here takes what Snakemake has and gives file names or numbers."""

import logging
import os
import re
import shlex
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cached_property, wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from noisylab.errors import NoisylabError
from noisylab.jobs import stamps, store
from noisylab.jobs.hardware import job_slots
from noisylab.plan.job import DONE_WITH_WEIGHTS, Job
from noisylab.plan.plan import Plan
from noisylab.plan.preset import REPORT
from noisylab.plan.workspace import RESULTS, RUNS, SHARDS, Workspace
from noisylab.workflow.due import due_runs, freeze, render_job
from noisylab.workflow.files import RULES
from noisylab.workflow.privacy import guard

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
LONG_AGO = 86_400
"""A file time. Snakemake would take 0 for no time at all."""
CHATTER = re.compile(r"Select jobs to execute|Execute \d+ jobs|Finished jobid")
"""Snakemake's lines that say nothing which a job's own line does not. Its `quiet` setting cannot pick them out."""


def _plainly(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Stop with the message alone. Snakemake would wrap any exception, SystemExit too, in a traceback."""

    @wraps(function)
    def guarded(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        try:
            return function(*arguments, **keywords)
        except NoisylabError as error:
            sys.stdout.flush()
            print(f"noisylab: {error}", file=sys.stderr, flush=True)
            os._exit(1)

    return guarded


class Pipeline:
    """`workflow` is Snakemake's. On a cluster node nothing is planned: a job has only its frozen spec."""

    rules = RULES
    command = f"{shlex.quote(sys.executable)} -P -m noisylab job"

    @_plainly
    def __init__(self, workflow: Any, config: Mapping[str, Any]) -> None:
        self._workflow, self.workspace = workflow, Workspace.here()
        self._plan = Plan(self.workspace, config) if workflow.is_main_process else None
        self._renders: dict[str, Job] = {}
        self._inputs: dict[str, list[str]] = {}
        self._guarded: set[str] = set()
        self._stale: list[Path] = []
        self._due: dict[str, Job] = {}
        if self._plan is not None and "slots" not in workflow.global_resources:
            params = self._plan.params
            workflow.register_resource("slots", job_slots(params.device, params.threads, params.jobs_per_gpu))

    @cached_property
    def _requested(self) -> list[str]:
        """The targets of this command."""
        assert self._plan is not None
        typed = [Path(target).as_posix() for target in self._workflow.dag_settings.targets]
        names = []
        for target in (target for target in typed if target.startswith(f"{RESULTS}/")):
            names.append(self._plan.target_name(target))
            if target not in (files := self._plan.target_files(names[-1])):
                raise NoisylabError(f"{target} is not a target. Did you mean '{files[0]}'?")
        return names + (self._plan.targets if not typed or {"all", "data", "runs"} & set(typed) else [])

    def _job(self, path: str) -> Job:
        planned = None if self._plan is None else self._plan.graph.jobs.get(path)
        if planned is None and not self.workspace.spec(path).exists():
            raise NoisylabError(f"no table has planned {path}. Ask for a table, such as results/table1.csv.")
        return planned or Job.load(self.workspace.spec(path))

    def _schedule(self, jobs: Iterable[Job]) -> list[Job]:
        assert self._plan is not None
        due = freeze(self._plan, jobs)
        self._due |= {job.path: job for job in due}
        return due

    @_plainly
    def stage(self, name: str) -> list[str]:
        """What a bare `snakemake` and the stages of dvc.yaml ask for."""
        if self._plan is None:
            return []
        if name == "all":
            return [self._plan.target_file(target) for target in self._plan.targets]
        for folder in (SHARDS, RUNS):  # DVC demands its outputs, even when all data is private or no run is needed.
            (self.workspace.root / folder).mkdir(parents=True, exist_ok=True)
        for target in self._plan.targets:
            self._result_inputs(target)
        due = self._schedule(due_runs(self._plan, self._plan.tables_of(self._plan.targets)))
        return [job.target for job in due if (job.kind == "train") == (name == "runs")]

    @_plainly
    def inputs(self, wildcards: Any) -> list[str]:
        if self._plan is None or wildcards.path not in self._due:
            return []
        return [job.target for job in self._plan.inputs(self._due[wildcards.path]) if job.path in self._due]

    @_plainly
    def spec(self, wildcards: Any) -> list[str]:
        """The job's arguments. A later plan may have rewritten the spec, but the marker says what was asked for."""
        flags = ["--keep-weights"] if wildcards.get("marker") == DONE_WITH_WEIGHTS else []
        return [*flags, self._relative_spec(self._job(wildcards.path))]

    def _relative_spec(self, job: Job) -> str:
        return str(self.workspace.spec(job.path).relative_to(self.workspace.root))

    def resource(self, name: str) -> Callable[[Any], int]:
        return _plainly(lambda wildcards: int(self._job(wildcards.path).options["resources"][name]))

    def slots(self, wildcards: Any) -> int:
        """A local job takes one of the machine's slots, so that a high --cores does not crowd it."""
        return int(self._workflow.local_exec)

    def cpus(self, wildcards: Any) -> int:
        """What a job reserves on a cluster. Locally the slots decide."""
        return 1 if self._workflow.local_exec else self.resource("cpus")(wildcards)

    @_plainly
    def result_inputs(self, wildcards: Any) -> list[str]:
        return [] if self._plan is None else self._result_inputs(self._plan.target_name(wildcards.name))

    def _result_inputs(self, name: str) -> list[str]:
        """Nothing if the result is fresh. Otherwise its missing runs, and its spec, which is newer than it."""
        plan = self._plan
        assert plan is not None
        if name not in self._inputs:
            requested = self._requested
            runs = due_runs(plan, plan.tables_of(requested if name == REPORT else [name]))
            self._schedule(runs)
            job = self._renders[name] = render_job(plan, name, requested)
            job.freeze(self.workspace.spec(job.path))
            for data in plan.datasets(table["name"] for table in job.settings["tables"]):
                if data.name not in self._guarded:
                    self._guarded.add(data.name)
                    guard(self.workspace, data)
            self._inputs[name] = []
            if runs or not stamps.is_fresh(self.workspace, job):
                self._inputs[name] = [*(run.target for run in runs), self._relative_spec(job)]
                self._outdate(name)
        return self._inputs[name]

    def _outdate(self, name: str) -> None:
        # Snakemake goes by time, and no missing input makes an existing file stale for it.
        named = [self.workspace.root / file for file in Plan.target_files(name)]
        for file in [*named, *stamps.stamped_files(self.workspace, name)]:
            with suppress(FileNotFoundError):
                os.utime(file, (LONG_AGO, LONG_AGO))
                self._stale.append(file)

    def result_spec(self, wildcards: Any) -> str:
        return self._relative_spec(self._renders[wildcards.name])

    def start(self) -> None:
        """Remove the stale results, so that none outlasts a command that fails or is stopped."""
        logging.getLogger("snakemake.logging").addFilter(lambda record: not CHATTER.match(str(record.msg)))
        for file in self._stale:
            file.unlink(missing_ok=True)
        runs = sum(job.kind == "train" for job in self._due.values())
        if runs and self._plan is not None:
            print(f"Preset {self._plan.params.preset}: {runs} runs to train. Logs are in logs/.", flush=True)

    def report_failures(self) -> None:
        for job in [*self._due.values(), *self._renders.values()]:
            with suppress(OSError):
                reason = (self.workspace.work(job.path) / store.FAILURE).read_text().partition("\n")[0]
                print(f"Failed: {job.title}: {reason}\n  log: {self.workspace.log(job.path)}", file=sys.stderr)
