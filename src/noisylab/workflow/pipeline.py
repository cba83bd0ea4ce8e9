"""The plan as the rules see it. Every method here takes what Snakemake has and gives file names or numbers."""

import re
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

from noisylab.errors import NoisylabError
from noisylab.pipeline.commands.init import RULES
from noisylab.pipeline.jobs.commands import ALONE, COLLECT, NEED_GPU, NOISYLAB, job_command, mark_command
from noisylab.pipeline.jobs.hardware import job_slots, usable_cores
from noisylab.pipeline.keys.units import KEY_LENGTH
from noisylab.pipeline.plan.plan import Plan
from noisylab.pipeline.store import artefacts, stamps
from noisylab.pipeline.store.bundles import Bundle
from noisylab.pipeline.store.specs import DONE, DONE_WITH_WEIGHTS, Job, load_job
from noisylab.pipeline.store.workspace import PRIVATE, SHARDS, Workspace
from noisylab.workflow.hooks import (
    BUNDLE_RULE,
    DATA_RULES,
    FEATURES_RULE,
    before_dag,
    change_resources,
    exit_on_user_error,
)
from noisylab.workflow.invocation import Invocation
from noisylab.workflow.requests import GPU_KEYS, asks_for_gpu, inherited, run_resources, settle

NODE_RULES = ("shards", "corrupt", "labels", FEATURES_RULE, "train")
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
        self._workflow, self.workspace = workflow, Workspace.open()
        self._main = Invocation(workflow, Plan(self.workspace, config)) if workflow.is_main_process else None
        if self._main is not None and "slots" not in workflow.global_resources:
            params = self._main.plan.params
            slots = job_slots(params.device, params.threads, params.jobs_per_gpu, params.cores)
            workflow.register_resource("slots", slots)
        before_dag(workflow, self._settle_requests)

    def _settle_requests(self) -> None:
        """Only now is the executor known. A node settles them again, for the `srun` within its job."""
        if self._workflow.local_exec:
            return
        settings = self._workflow.resource_settings
        given, train = settings.overwrite_resources, self._workflow.get_rule("train")
        for name in inherited(given.get("train", {}), given.get(FEATURES_RULE, {})):
            self._workflow.get_rule(FEATURES_RULE).resources[name] = train.resources[name]
        for name in NODE_RULES:

            def settled(wildcards: dict[str, str], resources: Any, _: Any, rule: str = name) -> dict[str, Any]:
                cpus = min(self.cpus(wildcards), settings.max_threads or sys.maxsize)
                return settle(resources, None if rule in settings.overwrite_threads else cpus)

            change_resources(self._workflow.get_rule(name), settled)

        def of_bundle(wildcards: dict[str, str], own: Any, skipped: Any) -> dict[str, Any]:
            if self._main is not None and wildcards["bundle"] in self._main.settled:
                return dict(own.items())
            bundle = self._bundle(wildcards["bundle"])
            return {**run_resources(self._workflow, bundle.targets[0], skipped), "runtime": bundle.minutes}

        change_resources(self._workflow.get_rule(BUNDLE_RULE), of_bundle)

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
        rules = map(self._workflow.get_rule, (*DATA_RULES, "train"))
        outputs = {frozenset(rule.wildcard_names): re.sub(",[^}]*", "", rule.output[0]) for rule in rules}
        return {names: output.rpartition("/")[0] for names, output in outputs.items()}

    def _job(self, wildcards: Any) -> Job:
        values = dict(wildcards.items())
        path = self._folders[frozenset(values)].format_map(values)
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

    def _flags(self, name: str, target: str) -> list[str]:
        """For a run or a bundle. On a node, one that has asked for a GPU must not spend its time on the CPU."""
        if self._main is not None:
            return [COLLECT] if name in self._main.settled else []
        return [ALONE, NEED_GPU] if asks_for_gpu(run_resources(self._workflow, target)) else [ALONE]

    @exit_on_user_error
    def stage(self, name: str) -> list[str]:
        """What a bare `snakemake` and the stages of dvc.yaml ask for."""
        return [] if self._main is None else self._main.stage(name)

    @exit_on_user_error
    def inputs(self, wildcards: Any) -> list[str]:
        return [] if self._main is None else self._main.inputs(self._job(wildcards), wildcards.get("marker", DONE))

    @exit_on_user_error
    def command(self, wildcards: Any) -> list[str]:
        job, marker = self._job(wildcards), wildcards.get("marker", DONE)
        target = f"{job.path}/{marker}"
        if self._main is not None and (digest := self._main.settled.get(target)):
            return mark_command(target, digest)
        return job_command(job.path, marker, self._flags(target, target) if job.kind == "train" else [])

    @exit_on_user_error
    def features_command(self, wildcards: Any, threads: int) -> list[str]:
        job, asked = self._job(wildcards), self._workflow.get_rule(FEATURES_RULE).resources
        on_node = (
            [NEED_GPU] if asks_for_gpu({name: one.value for name, one in asked.items() if name in GPU_KEYS}) else []
        )
        return job_command(job.path, DONE, on_node if self._main is None else ["--cores", str(threads)])

    def features_cores(self, wildcards: Any) -> int:
        """Locally all that the command may use, since every run waits for its features."""
        local = min(self._job(wildcards).options.cores, usable_cores())
        return local if self._workflow.local_exec else self.cpus(wildcards)

    def bundle_inputs(self, wildcards: Any) -> list[str]:
        return [] if self._main is None else self._main.bundling.inputs(wildcards.bundle)

    def bundle_command(self, wildcards: Any) -> list[str]:
        flags = self._flags(wildcards.bundle, self._bundle(wildcards.bundle).targets[0])
        return [*NOISYLAB, "bundle", *flags, Bundle.spec_name(wildcards.bundle)]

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

    def result_command(self, wildcards: Any) -> list[str]:
        assert self._main is not None
        return job_command(self._main.renders[wildcards.name].path)

    def start(self) -> None:
        """Remove the stale results, so that none outlasts a command that fails or is stopped."""
        if self._main is None or not self._main.builds:
            return
        for name in self._main.stale:
            named = (self.workspace.root / file for file in self._main.plan.target_files(name))
            for file in (*stamps.stamped_files(self.workspace, name), *named):
                file.unlink(missing_ok=True)
        if runs := sum(job.kind == "train" for job in self._main.survey.due.values()):
            sizes = [len(members) for members in self._main.bundling.members.values()]
            shared = f", {sum(sizes)} of them in {len(sizes)} shared jobs" if sizes else ""
            print(
                f"Preset {self._main.plan.params.preset}: {runs} runs to train{shared}. Logs are in logs/.", flush=True
            )

    def report_failures(self) -> None:
        for job in [] if self._main is None else [*self._main.survey.due.values(), *self._main.renders.values()]:
            with suppress(OSError):
                reason = (self.workspace.work(job.path) / artefacts.FAILURE).read_text().partition("\n")[0]
                print(f"Failed: {job.title}: {reason}\n  log: {self.workspace.log(job.path)}", file=sys.stderr)
