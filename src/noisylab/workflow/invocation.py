"""One `snakemake` command: what it asks of the plan, and what it may change."""

import os
import subprocess
import sys
from contextlib import suppress
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock

from noisylab.config.preset import REPORT
from noisylab.errors import NoisylabError
from noisylab.pipeline.commands.init import PROFILE, update_workspace
from noisylab.pipeline.photos.prerequisites import require_prerequisites, stale_prerequisites
from noisylab.pipeline.plan.pending import WorkspaceState, render_job, say
from noisylab.pipeline.plan.photo_targets import PhotoTarget, find_photo_target, folder_datasets, photo_targets
from noisylab.pipeline.plan.plan import SUFFIXES, Plan, input_paths
from noisylab.pipeline.sharing.dvc_outputs import restore_locked
from noisylab.pipeline.sharing.privacy import private_shards, protect_private_data
from noisylab.pipeline.store import artefacts, stamps
from noisylab.pipeline.store.locks import Lock
from noisylab.pipeline.store.specs import DONE, PHOTO_KIND, Job, RenderJob
from noisylab.pipeline.store.workspace import LOGS, RESULTS, RUNS, SHARDS, STATE
from noisylab.utils.files import write_file
from noisylab.workflow.bundling import Bundling
from noisylab.workflow.hooks import DATA_RULES, OWN_RULES, keep_no_records, list_briefly
from noisylab.workflow.requests import asks_for_gpu, run_resources

if TYPE_CHECKING:
    from noisylab.pipeline.photos.planner import PhotoPlanner

MOST_EXPLAINED = 200
"""With more jobs to run than this, nobody reads each one's entry, and finding each run's reason would take long."""
FIRST_PASS = "NOISYLAB_FIRST_PASS"
"""This variable tells a command to build only the prerequisites of its targets."""


class Invocation:
    def __init__(self, workflow: Any, plan: Plan) -> None:
        self._workflow, self.plan, self._root = workflow, plan, plan.workspace.root
        self.renders: dict[str, RenderJob] = {}
        self.stale: dict[str, list[str]] = {}
        """For each result that must be made, the markers that it waits for."""
        self.stale_photos: set[PhotoTarget] = set()
        self._finished_in_dag: list[Job] = []  # Snakemake may run one all the same, as with --forceall.
        # The system releases it when its holder dies. A queued DVC experiment has a root, and so a lock, of its own.
        self._turn = FileLock(self._root / STATE / "snakemake.lock")

    def _relative(self, name: str) -> str:
        return Path(os.path.relpath(name, self._root)).as_posix()

    def _marker_of(self, name: str) -> str:
        """A run can be named by its folder."""
        path = self._relative(name)
        return f"{path}/{DONE}" if path.startswith(f"{RUNS}/") and path.count("/") == 4 else name

    @cached_property
    def builds(self) -> bool:
        """False for -n, --dag and all else that only looks."""
        return self._workflow.executor_plugin is not None and not (self._workflow.dryrun or self._workflow.touch)

    @cached_property
    def _shows_all(self) -> bool:
        """True for --dag, --rulegraph, --summary and all else that describes the workflow and schedules no job."""
        return self._workflow.executor_plugin is None

    @cached_property
    def state(self) -> WorkspaceState:
        return WorkspaceState(self.plan, restore=self.builds)

    @property
    def is_large(self) -> bool:
        return len(self.state.pending) > MOST_EXPLAINED

    @cached_property
    def bundling(self) -> Bundling:
        return Bundling(self._workflow, self.state, self.plan.tables_of(self._requested))

    @cached_property
    def photos(self) -> "PhotoPlanner":
        from noisylab.pipeline.photos.planner import PhotoPlanner  # Most commands have no photo target.

        return PhotoPlanner(self.state)

    @cached_property
    def _typed(self) -> set[str]:
        return set(map(self._relative, self._workflow.dag_settings.targets))

    @property
    def _takes_default_targets(self) -> bool:
        return not self._typed or bool({"all", "data", "runs"} & self._typed)

    @cached_property
    def _requested(self) -> list[str]:
        """The tables and figures that this command names."""
        names = [name for name in self.plan.target_names if self._typed & set(self.plan.target_files(name))]
        return names + self.plan.targets * self._takes_default_targets

    def job(self, path: str) -> Job:
        """A job that a command or a user's rule names may belong to a table that nothing has asked for."""
        for table in [] if path in self.plan.graph.jobs else self.plan.table_names:
            with suppress(NoisylabError):
                self.plan.table(table)
            if path in self.plan.graph.jobs:
                break
        if path not in self.plan.graph.jobs:
            raise NoisylabError(f"no table has planned {path}. Ask for a table, such as results/table1.csv.")
        return self.plan.graph.jobs[path]

    def _schedule(self, jobs: list[Job]) -> list[Job]:
        if (
            self._workflow.get_rule("train") in self._workflow.dag.forcerules
            and not self._workflow.dag_settings.forceall
        ):
            self.state.forced.update(job.path for job in jobs if job.kind == "train")
        pending = self.state.schedule(jobs)
        # A damaged run still has its marker, and no missing input makes Snakemake rebuild an existing file.
        self._workflow.dag.forcefiles.update(
            job.target for job in pending if job.kind == "train" and artefacts.is_finished(self.plan.workspace, job)
        )
        return pending

    def inputs(self, job: Job, marker: str) -> list[str]:
        if marker not in (DONE, job.target.rpartition("/")[2]):
            raise NoisylabError(f"{job.path}/{marker} needs `keep_weights: true` in params.yaml")
        if job.kind == "photo_clean" and (audit := PhotoTarget("audit", job.options.dataset)) in self.stale_photos:
            return [audit.file]
        if self._shows_all:
            return self._every_marker(self.plan.inputs(job))
        if job.path not in self.state.pending and not self._schedule([job]):
            self._finished_in_dag.append(job)
            return []
        if self.builds and (bundle := self.bundling.markers.setdefault(job.path, job.target)) != job.target:
            return [bundle]  # The command or a user's rule names this run. Its own job will find it finished.
        return [needed.target for needed in self.plan.inputs(job) if needed.path in self.state.pending]

    def _every_marker(self, jobs: list[Job]) -> list[str]:
        """The age of a finished job's marker must not make what follows it look out of date."""
        ancient = self._workflow.globals["ancient"]
        return [job.target if job.path in self.state.pending else ancient(job.target) for job in jobs]

    def _runs_of(self, name: str) -> list[Job]:
        return self.plan.runs(self.plan.tables_of(self._requested if name == REPORT else [name]))

    def result_inputs(self, name: str) -> list[str]:
        if name not in self.renders:
            self._refuse_shared_figure(name)
            require_prerequisites(self.plan, [name])
            if not self.renders:  # A run that one table needs predictions of is replaced, so all must wait for it.
                requested = self.plan.runs(self.plan.tables_of(self._requested))
                self._schedule([run for run in requested if run.options.needs_predictions])
            runs = self._schedule(self._runs_of(name))
            job = self.renders[name] = render_job(self.plan, name, self._requested)
            if runs or not self.state.is_fresh(job):
                self.stale[name] = self.bundling.awaited_files(runs) if self.builds else [run.target for run in runs]
                self._workflow.dag.forcefiles.update(self.plan.target_files(name))
        return self._every_marker(self._runs_of(name)) if self._shows_all else self.stale.get(name, [])

    def _force_photo_jobs(self) -> None:
        """The keys and the cache decide what must run, and not whether a file exists."""
        self.stale_photos.update(self.photos.stale)
        scanning = (job.target for job in self.state.pending.values() if job.kind in ("photo_setup", "photo_chunk"))
        self._workflow.dag.forcefiles.update(scanning, *(target.files for target in self.stale_photos))

    def photo_inputs(self, target: PhotoTarget) -> list[str]:
        """What the job that writes the target's files waits for."""
        require_prerequisites(self.plan, [], [target])
        if not self.photos.schedule(target):
            self._finished_in_dag.append(self.photos.files_job(target))
        self._force_photo_jobs()
        result, audit = self.photos.result(target), PhotoTarget("audit", target.dataset)
        shown = self._every_marker([result]) if self._shows_all or result.path in self.state.pending else []
        return shown + [audit.file] * (target.step == "clean" and audit in self.stale_photos)

    def _shared_photo_results(self) -> list[Job]:
        """They lie in data/shards/, so they must be there before DVC locks that folder."""
        given = folder_datasets(self.plan.params)
        shared = [target for target in self.plan.photo_targets if given[target.dataset].share]
        results = [self.photos.schedule_result(target) for target in shared]
        if results:
            self._force_photo_jobs()
        return [job for job in results if self._shows_all or job.path in self.state.pending]

    def _refuse_shared_figure(self, name: str) -> None:
        """A user's own plot of a table would be overwritten each time that the table is made."""
        for file, rule in product(self.plan.figure_files(name), self._workflow.rules):
            if rule.name not in OWN_RULES and rule.is_producer(file):
                raise NoisylabError(
                    f"your rule {rule.name} writes {file}, which is also the figure of the table {name}. Give its"
                    f" output another name, or set `figure: false` under tables.{name}."
                )

    def stage(self, name: str) -> list[str]:
        if name == "all":
            return [*map(self.plan.target_file, self.plan.targets), *(one.file for one in self.plan.photo_targets)]
        for folder in (SHARDS, RUNS) if self.builds else ():  # DVC demands its outputs, even if they stay empty.
            (self._root / folder).mkdir(parents=True, exist_ok=True)
        awaited = [file for target in self.plan.targets for file in self.result_inputs(target)]
        if name == "runs":
            return list(dict.fromkeys(awaited))
        jobs = self.plan.graph.jobs if self._shows_all else self.state.pending
        data = [job for job in jobs.values() if job.kind != "train" and not job.kind.startswith(PHOTO_KIND)]
        return self._every_marker([*data, *self._shared_photo_results()])

    def _build_prerequisites(self) -> None:
        """Run this same command for only the files that other datasets read, so that its profile and flags hold."""
        photos = [target for target in photo_targets(self.plan.params) if self._typed & set(target.files)]
        photos += self.plan.photo_targets * self._takes_default_targets
        workflow, built = self._workflow, None
        while (stale := stale_prerequisites(self.plan, self._requested, photos)) and stale != built:
            files = [target.file for target in stale]
            if not self.builds or FIRST_PASS in os.environ:
                say(f"the other jobs can be planned only when {' and '.join(files)} is up to date.")
                workflow.dag.targetfiles, workflow.dag.targetrules, workflow.dag.forcefiles = set(files), set(), set()
                self._requested = []
                return
            if "snakemake" not in Path(sys.argv[0]).parts[-2:]:  # Snakemake's Python API has no command to repeat.
                return
            place = ["--directory", str(self._root), "--snakefile", str(workflow.main_snakefile)]
            command = [sys.executable, "-m", "snakemake", *sys.argv[1:], *place * bool(workflow.overwrite_workdir)]
            if subprocess.run(command, env=os.environ | {FIRST_PASS: "1"}).returncode:
                raise NoisylabError(f"{' and '.join(files)} could not be built, so no other job has run.")
            built = stale

    def before_dag(self) -> None:
        self._build_prerequisites()
        if self.builds:
            self._wait_for_turn()
            self._make_safe()
        dag = self._workflow.dag
        dag.targetfiles, dag.forcefiles = (
            set(map(self._marker_of, files)) for files in (dag.targetfiles, dag.forcefiles)
        )
        for file in map(self._relative, dag.targetfiles):
            self._refuse_unplanned(file, typed=True)
        for file in map(self._relative, dag.forcefiles):
            if file.startswith(f"{RUNS}/") and self._workflow.get_rule("train").is_producer(file):
                self.state.forced.add(self.job(file.rpartition("/")[0]).path)
        if self._workflow.dag_settings.forceall or {rule.name for rule in dag.forcerules} & set(DATA_RULES):
            say(
                "finished runs and shards are kept, since they are up to date. To train again, use"
                " `--forcerun train` or `--forcerun RUN_FOLDER`. To write shards again, delete their folder first."
            )

    def _wait_for_turn(self) -> None:
        """Two commands may want the same job, and Snakemake fails if one deletes an output that the other touches."""
        message = "another snakemake command is building in this workspace. This one starts when that one has ended."
        artefacts.wait_for(self._turn, 0, lambda: say(message))

    def _make_safe(self) -> None:
        """Before any run is looked at, since this may bring runs back and change their weights' header."""
        workspace, typed = self.plan.workspace, set(self._workflow.dag_settings.targets)
        workspace.restrict_access(LOGS)
        if PROFILE in update_workspace(workspace):  # Snakemake has read the old one.
            self._workflow.execution_settings.keep_metadata = True
        if "DVC_ROOT" in os.environ and typed & {"data", "runs"}:  # DVC is about to lock one of the two folders.
            restore_locked(workspace, private_shards(self.plan))
        protect_private_data(self.plan)

    def after_dag(self) -> None:
        keep_no_records(self._workflow)
        if self._workflow.dryrun and self.is_large:
            list_briefly(self._workflow)
        users_jobs = [job for job in self._workflow.dag.jobs if job.rule.name not in OWN_RULES]
        for file in {file for job in users_jobs for file in job.input}:
            self._refuse_unplanned(self._relative(file), typed=False)
        if users_jobs and self.builds and not self._workflow.execution_settings.keep_metadata:
            say(
                "an edit to a rule of your own reruns nothing while profiles/default/config.yaml sets `drop-metadata`"
                " and `rerun-triggers`. Delete those two lines."
            )
        self.state.report()
        if self.builds:
            self._prepare_to_build()
        elif self._workflow.output_settings.printshellcmds:  # The printed commands name these specs.
            self.state.freeze([*self.renders.values(), *self._finished_in_dag])

    def _refuse_unplanned(self, file: str, *, typed: bool) -> None:
        """Snakemake would take the file of a table that params.yaml no longer has for a finished source."""
        folder, _, base = file.rpartition("/")
        unknown = typed and not any(rule.is_producer(file) for rule in self._workflow.rules)
        if unknown and (target := find_photo_target(file, self.plan.params)):  # It raises for any other wrong name.
            raise NoisylabError(f"{file} is a folder. Ask for a file in it, such as {target.file}.")
        name = base.partition(".")[0]
        ours = folder.partition("/")[0] == RESULTS and (typed or (self._root / RESULTS / f"{name}.key").exists())
        if ours and not any(rule.is_producer(file) for rule in self._workflow.rules):
            nearest = self.plan.target_file(self.plan.target_name(base if typed else name))
            stamped = self._root / file in stamps.stamped_files(self.plan.workspace, name)
            is_picture = base.partition(".")[2] in SUFFIXES["figure"] and folder == RESULTS
            if is_picture and Plan.form(name) == "table" and (typed or stamped):
                raise NoisylabError(
                    f"{file} is not a target: the table varies no setting, or has `figure: false`. Did you mean"
                    f" '{nearest}'?"
                )
            if typed:
                raise NoisylabError(f"{file} is not a target. Did you mean '{nearest}'?")

    def _prepare_to_build(self) -> None:
        self._spare_users_files()
        for name, entries in self.plan.pending_locks().items():
            Lock(self._root / name).update(entries)
        self.state.freeze([*self.renders.values(), *self._finished_in_dag])
        self.bundling.freeze()
        for path in self.state.forced:
            write_file(self.plan.workspace.work(path) / artefacts.RETRAIN, "")
        runs = [job for job in self.state.pending.values() if job.kind == "train"]
        on_cluster = runs and not self._workflow.local_exec
        if (
            on_cluster
            and self.plan.params.device == "cpu"
            and asks_for_gpu(run_resources(self._workflow, runs[0].target))
        ):
            say("`device` is cpu, so the GPU that each run asks for will stand idle. Set `gpu: 0` in the profile.")

    def _spare_users_files(self) -> None:
        """Snakemake deletes a job's outputs before the job can look at them."""
        workspace, inputs = self.plan.workspace, input_paths(self.plan.graph)
        for name in self.stale:
            outputs = [file.removeprefix(f"{RESULTS}/") for file in self.plan.target_files(name)]
            outputs += [f"metrics/{name}.json", f"curves/{name}.csv"] if Plan.form(name) == "table" else []
            if taken := [file for file in outputs if (self._root / RESULTS / file).resolve() in inputs]:
                raise NoisylabError(
                    f"params.yaml names {RESULTS}/{taken[0]} as an input, and making {name} would replace it. Move the"
                    " file, or rename the table."
                )
            with artefacts.lock(workspace, f"{RESULTS}/{name}"):  # Another command may be writing them.
                for message in stamps.set_aside_edits(workspace, name, outputs):
                    say(message)
                    self._workflow.iocache.clear()  # It remembers that the file exists.
