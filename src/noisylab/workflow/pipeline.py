"""The plan as the rules see it. Every method here takes what Snakemake has and gives file names or numbers."""

import re
import shlex
import sys
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

from noisylab.errors import NoisylabError
from noisylab.pipeline.commands.init import RULES
from noisylab.pipeline.commands.status import why_pending
from noisylab.pipeline.jobs.hardware import job_slots, usable_cores
from noisylab.pipeline.jobs.process import NOISYLAB
from noisylab.pipeline.keys.units import KEY_LENGTH
from noisylab.pipeline.plan.photo_targets import PhotoTarget, Step, folder_datasets
from noisylab.pipeline.plan.plan import Plan
from noisylab.pipeline.store import artefacts, stamps
from noisylab.pipeline.store.specs import DONE, DONE_WITH_WEIGHTS, PHOTO_KIND, UNSTORED_KINDS, Bundle, Job, load_job
from noisylab.pipeline.store.workspace import PRIVATE, SHARDS, Workspace
from noisylab.utils.gpus import visible_gpus
from noisylab.utils.system import require_workflow_support
from noisylab.workflow.hooks import DATA_RULES, FEATURES_RULE, PHOTO_GPU_RULES, around_dag, exit_on_user_error
from noisylab.workflow.invocation import Invocation
from noisylab.workflow.requests import ask_as_train, asks_for_gpu, inherited, settle, users_minutes

NODE_RULES = ("shards", "corrupt", "labels", FEATURES_RULE, "train", *PHOTO_GPU_RULES, "photo_clean")
NO_NAME = "(?!)"


class Pipeline:
    """`workflow` is Snakemake's. On a cluster node nothing is planned: a job has only its frozen spec."""

    rules = RULES
    constraints = {
        **dict.fromkeys(
            ("dataset", "noise", "image_noise", "label_noise", "embedded", "method", "source", "item"), "[^/]+"
        ),
        "area": f"{SHARDS}|{PRIVATE}",
        "seed": "[0-9]+",
        "key": "[0-9a-f]" * KEY_LENGTH,
        "marker": f"{DONE}|{DONE_WITH_WEIGHTS}",
    }

    @exit_on_user_error
    def __init__(self, workflow: Any, config: Mapping[str, Any]) -> None:
        require_workflow_support()
        self._workflow, self.workspace = workflow, Workspace.open()
        self._main = Invocation(workflow, Plan(self.workspace, config)) if workflow.is_main_process else None
        if self._main is not None and "slots" not in workflow.global_resources:
            params = self._main.plan.params
            slots = job_slots(params.device, params.threads, params.jobs_per_gpu, params.cores)
            workflow.register_resource("slots", slots)
        if self._main is not None and folder_datasets(self._main.plan.params):
            workflow.register_resource("photo_cache", 1)
        around_dag(workflow, self._before_dag, self._main.after_dag if self._main else lambda: None)

    def _before_dag(self) -> None:
        for rule in self._workflow.rules:
            if rule.conda_env is self.no_environment:  # Snakemake would work out every job's params to call it.
                rule.conda_env = None
        if self._main is None or not self._workflow.local_exec:
            self._settle_requests()
        if self._main is not None:
            self._main.before_dag()

    def _settle_requests(self) -> None:
        """Only now is the executor known. A node settles them again, for its `srun` and for the job's flags."""
        settings = self._workflow.resource_settings
        given, train = settings.overwrite_resources, self._workflow.get_rule("train")
        # An audit can use its chunks' features only on hardware that computes the same ones.
        for rule in (FEATURES_RULE, *PHOTO_GPU_RULES):
            for name in inherited(given.get("train", {}), given.get(rule, {})):
                self._workflow.get_rule(rule).resources[name] = train.resources[name]

        def cpus(wildcards: Any) -> int:
            return min(self.cpus(wildcards), settings.max_threads or sys.maxsize)

        for name in NODE_RULES:
            settle(self._workflow.get_rule(name).resources, None if name in settings.overwrite_threads else cpus)
        ask_as_train(self._workflow, lambda name: self._bundle(name).targets[0])

    @staticmethod
    def noisylab(arguments: str) -> str:
        """A rule's shell command. It runs in this Python, and its errors go to the terminal and to the rule's log.

        If the command is pasted after a dry run, the log's folder is missing, and `tee` need not complain of that.
        """
        program = shlex.join(NOISYLAB).replace("{", "{{").replace("}", "}}")
        return f"{program} {arguments} 2> >(tee -i {{log:q}} >&2 2>/dev/null)"

    @staticmethod
    def no_environment(wildcards: Any) -> None:
        """For `conda:`. A job must run the very code that planned it, so no rule has an environment of its own."""

    def names(self, form: str, *, with_figure: bool = False) -> str:
        """A pattern for the planned results of a form. Tables that come with a figure have a rule of their own."""
        if self._main is None:
            return NO_NAME
        plan = self._main.plan
        names = (name for name in plan.target_names if (plan.form(name), plan.has_figure(name)) == (form, with_figure))
        return "|".join(map(re.escape, names)) or NO_NAME

    @cached_property
    def _folders(self) -> dict[frozenset[str], str]:
        """The output folder of each rule, by its wildcards, as a format string."""
        rules = map(self._workflow.get_rule, (*DATA_RULES, "train", "photo_audit"))
        outputs = {frozenset(rule.wildcard_names): re.sub(",[^}]*", "", rule.output[0]) for rule in rules}
        return {names: output.rpartition("/")[0] for names, output in outputs.items()}

    def _job(self, wildcards: Any) -> Job:
        values = dict(wildcards.items())
        return self._job_at(self._folders[frozenset(values)].format_map(values))

    def _job_at(self, path: str) -> Job:
        if self._main is not None:
            return self._main.job(path)
        if not self.workspace.spec(path).exists():
            raise NoisylabError(f"this node does not see {self.workspace.spec(path)}")
        return load_job(self.workspace.spec(path))

    @exit_on_user_error
    def _bundle(self, name: str) -> Bundle:
        if self._main is not None:
            return self._main.bundling.bundles[name]
        return Bundle.load(self.workspace.root / Bundle.spec_name(name))

    def _node_flags(self, resources: Mapping[str, Any]) -> list[str]:
        """On a node, a job has its cores to itself, and one that has asked for a GPU must not fall back to the CPU."""
        return [] if self._main else ["--alone", *["--need-gpu"] * asks_for_gpu(resources)]

    @exit_on_user_error
    def stage(self, name: str) -> list[str]:
        """What a bare `snakemake` and the stages of dvc.yaml ask for."""
        return [] if self._main is None else self._main.stage(name)

    @exit_on_user_error
    def inputs(self, wildcards: Any) -> list[str]:
        return [] if self._main is None else self._main.inputs(self._job(wildcards), wildcards.get("marker", DONE))

    @exit_on_user_error
    def title(self, wildcards: Any) -> str:
        job = self._job(wildcards)
        if self._main is not None and job.kind.startswith(PHOTO_KIND) and job.kind not in UNSTORED_KINDS:
            from noisylab.pipeline.commands import photo_status

            pending = job.path in self._main.state.pending
            return f"{job.title} ({photo_status.why_pending(self.workspace, job) if pending else 'finished, and kept'})"
        if job.kind != "train" or self._main is None or self._main.is_large:
            return job.title
        pending = job.path in self._main.state.pending
        return f"{job.title} ({why_pending(self._main.state, job) if pending else 'finished, and kept'})"

    @property
    def arguments(self) -> Callable[..., list[str]]:
        """Only a node needs a job's resources for its flags, and asking for them makes a dry run 40 % slower."""
        return self.sized_arguments if self._main is None else lambda wildcards: self.sized_arguments(wildcards, 1, {})

    @exit_on_user_error
    def sized_arguments(self, wildcards: Any, threads: int, resources: Any) -> list[str]:
        """A later plan may have rewritten the spec, but the marker says whether weights were asked for."""
        job = self._job(wildcards)
        weights = ["--keep-weights"] if wildcards.get("marker") == DONE_WITH_WEIGHTS else []
        sized = job.kind == "features" or job.kind.startswith(PHOTO_KIND)
        cores = ["--cores", str(threads)] if sized and self._main else []
        return [*weights, *cores, *self._node_flags(resources), Workspace.spec_name(job.path)]

    def features_cores(self, wildcards: Any) -> int:
        """Locally all that the command may use, since every run waits for its features."""
        local = min(self._job(wildcards).options.cores, usable_cores())
        return local if self._workflow.local_exec else self.cpus(wildcards)

    def step_constraints(self, step: str) -> dict[str, str]:
        return self.constraints | {"step": step}

    @property
    def photo_names(self) -> str:
        """A pattern for the datasets that have photo targets. A user's own rules may write to other names."""
        return "|".join(map(re.escape, folder_datasets(self._main.plan.params) if self._main else ())) or NO_NAME

    @staticmethod
    def photo_files(step: Step) -> list[str]:
        return PhotoTarget(step, "{dataset}").files

    def photo_inputs(self, step: Step) -> Callable[[Any], list[str]]:
        def inputs(wildcards: Any) -> list[str]:
            return [] if self._main is None else self._main.photo_inputs(PhotoTarget(step, wildcards.dataset))

        return exit_on_user_error(inputs)

    def photo_arguments(self, step: Step) -> Callable[[Any], list[str]]:
        def arguments(wildcards: Any) -> list[str]:
            assert self._main is not None
            job = self._main.photos.files_job(PhotoTarget(step, wildcards.dataset))
            return [*["--quiet"] * self._main.builds, Workspace.spec_name(job.path)]

        return arguments

    @cached_property
    def _local_gpu_places(self) -> int:
        params = self._main.plan.params if self._main else None
        return len(visible_gpus(params.device)) * params.jobs_per_gpu if params else 0

    def photo_cores(self, wildcards: Any) -> int:
        """Locally all that the command may use. Chunks that run side by side on several GPUs share them."""
        if not self._workflow.local_exec or wildcards.step == "clean":
            return self.cpus(wildcards)
        sharing = self._local_gpu_places if wildcards.step == "chunk" else 1
        return max(1, min(self._job(wildcards).options.threads, usable_cores()) // max(1, sharing))

    def cache_turn(self, wildcards: Any) -> int:
        """1 for a job that keeps the photo cache open or uses all local cores. Only one of those runs at a time."""
        if wildcards.step == "chunk":
            return int(self._workflow.local_exec and not self._local_gpu_places)
        return int(wildcards.step != "clean")

    def bundle_inputs(self, wildcards: Any) -> list[str]:
        return [] if self._main is None else self._main.bundling.inputs(wildcards.bundle)

    def bundle_arguments(self, wildcards: Any, resources: Any) -> list[str]:
        return [*self._node_flags(resources), Bundle.spec_name(wildcards.bundle)]

    def bundle_minutes(self, wildcards: Any, attempt: int) -> int:
        """The runs share their retries, so each retry asks for more time, in case their estimates were too low."""
        bundle = self._bundle(wildcards.bundle)
        longest = self._job_at(bundle.targets[0].rpartition("/")[0]).options.max_minutes
        return int(min(bundle.minutes * attempt, longest, users_minutes(self._workflow, bundle.targets[0])))

    def resource(self, name: str) -> Callable[[Any], int]:
        return exit_on_user_error(lambda wildcards: int(self._job(wildcards).options.resources[name]))

    def slots(self, wildcards: Any) -> int:
        """A local job takes one of the machine's slots, so that a high --cores does not crowd it."""
        return int(self._workflow.local_exec)

    def cpus(self, wildcards: Any) -> int:
        """What a job reserves on a cluster. Locally the slots decide."""
        return 1 if self._workflow.local_exec else self.resource("cpus")(wildcards)

    @exit_on_user_error
    def result_inputs(self, wildcards: Any) -> list[str]:
        return [] if self._main is None else self._main.result_inputs(wildcards.name)

    def result_title(self, wildcards: Any) -> str:
        """Snakemake gives "Forced execution" as the reason, since the stamp decides and not the files' times."""
        assert self._main is not None
        why = "waits for runs" if self._main.stale.get(wildcards.name) else "missing, out of date or forced"
        return f"{self._main.plan.target_file(wildcards.name)} ({why})"

    def result_arguments(self, wildcards: Any) -> list[str]:
        """Without --quiet, the job itself keeps private data from Git, which a command that only looks has not done."""
        assert self._main is not None
        return [*["--quiet"] * self._main.builds, Workspace.spec_name(self._main.renders[wildcards.name].path)]

    def start(self) -> None:
        """Remove the stale results, so that none outlasts a command that fails or is stopped."""
        if self._main is None or not self._main.builds:
            return
        for name in self._main.stale:
            named = (self.workspace.root / file for file in self._main.plan.target_files(name))
            for file in (*stamps.stamped_files(self.workspace, name), *named):
                file.unlink(missing_ok=True)
        for target in self._main.stale_photos:  # Their other files stay, since the next audit compares with them.
            (self.workspace.root / target.metrics).unlink(missing_ok=True)
        if runs := sum(job.kind == "train" for job in self._main.state.pending.values()):
            sizes = [len(members) for members in self._main.bundling.members.values()]
            shared = f", {sum(sizes)} of them in {len(sizes)} shared jobs" if sizes else ""
            print(
                f"Preset {self._main.plan.params.preset}: {runs} runs to train{shared}. Logs are in logs/.", flush=True
            )

    def report_failures(self) -> None:
        for job in [] if self._main is None else [*self._main.state.pending.values(), *self._main.renders.values()]:
            if (reason := artefacts.failure(self.workspace, job.path)) is not None:
                print(f"Failed: {job.title}: {reason}\n  log: {self.workspace.log(job.path)}", file=sys.stderr)
