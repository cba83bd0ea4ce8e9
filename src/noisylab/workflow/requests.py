"""What a job asks of a cluster, from the planned amounts and the user's profile together."""

import sys
from collections.abc import Callable, Collection, Mapping
from functools import cache, partial
from typing import Any

from noisylab.workflow.hooks import BUNDLE_RULE

OTHER_GPU_KEYS = ("gpu", "gpu_model")
GPU_KEYS = ("gres", *OTHER_GPU_KEYS)
CPU_KEYS = ("cpus_per_task", "cpus_per_gpu")


def _gres_has_gpu(resources: Mapping[str, Any]) -> bool:
    return str(resources.get("gres") or "").partition(":")[0] == "gpu"


def asks_for_gpu(resources: Mapping[str, Any]) -> bool:
    return _gres_has_gpu(resources) or any(resources.get(key) for key in OTHER_GPU_KEYS)


def inherited(of_train: Collection[str], own: Collection[str]) -> list[str]:
    """A profile need name only `train`: embedding takes its GPU, partition and account, unless it has its own."""
    taken = {*own, *(key for keys in (GPU_KEYS, CPU_KEYS) if set(keys) & set(own) for key in keys)}
    return [name for name in of_train if name not in taken and not name.startswith(("mem", "runtime"))]


def _unless_gres_has_gpu(gres: Any, other: Any) -> Callable[..., Any]:
    """Given both, sbatch gets --gres and --gpus, which a cluster refuses or adds up."""

    def value(wildcards: Any, **given: Any) -> Any:
        has_gpu = _gres_has_gpu({"gres": gres.evaluate(wildcards, **given).value})
        return None if has_gpu else other.evaluate(wildcards, **given).value

    return value


def settle(resources: Any, cpus: Callable[[Any], int] | None) -> None:
    """Complete a rule's resources. `cpus` gives what a job needs, unless the user has set the rule's threads."""
    for name in OTHER_GPU_KEYS:
        if name in resources and "gres" in resources:
            resources[name] = _unless_gres_has_gpu(resources["gres"], resources[name])
    # Snakemake caps `threads` at --cores, and `all` counts the login node's. It leaves this resource alone.
    if cpus is not None and not any(key in resources for key in CPU_KEYS):
        resources["cpus_per_task"] = cpus


def run_resources(workflow: Any, target: str) -> Any:
    """The resources of the job that trains `target`, without those that depend on its node and its inputs."""
    rule, skipped = workflow.get_rule("train"), ("tmpdir", "disk", "disk_mb")
    return rule.expand_resources(rule.get_wildcards(target), type(rule.input)(), 1, skip_evaluation=skipped)


def users_minutes(workflow: Any, target: str) -> int:
    """A bundle's limit: a `runtime` that the user has set for `train` may be all that the partition allows."""
    timed = "runtime" in workflow.resource_settings.overwrite_resources.get("train", {})
    return run_resources(workflow, target)["runtime"] if timed else sys.maxsize


def ask_as_train(workflow: Any, largest_run: Callable[[str], str]) -> None:
    """Let a bundle ask for all that its largest run would but the time, so that a profile need not name its rule."""
    of_bundle = cache(lambda bundle: run_resources(workflow, largest_run(bundle)))

    def value(name: str, wildcards: Any) -> Any:
        return of_bundle(wildcards.bundle).get(name)

    for name in set(workflow.get_rule("train").resources) - {"runtime", "tmpdir", "disk_mb"}:
        workflow.get_rule(BUNDLE_RULE).resources[name] = partial(value, name)
