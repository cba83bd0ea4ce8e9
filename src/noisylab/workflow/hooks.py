"""Where Snakemake offers no hook. No other module replaces any of its methods."""

import gc
import os
import sys
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from noisylab.errors import NoisylabError

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
FEATURES_RULE = "frozen_features"
DATA_RULES = ("download", "shards", "corrupt", "labels", FEATURES_RULE)
BUNDLE_RULE = "train_bundle"
PHOTO_GPU_RULES = ("photo_chunk", "photo_audit", "photo_classifier")
PHOTO_RULES = (*PHOTO_GPU_RULES, "photo_clean", "photo_setup")
OWN_RULES = {*DATA_RULES, BUNDLE_RULE, "train", "table", "table_with_figure", "figure", "report", "all", "data", "runs"}
OWN_RULES |= {*PHOTO_RULES, "photo_audit_files", "photo_clean_files", "photo_classifier_files"}


def exit_on_user_error(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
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


def around_dag(workflow: Any, before: Callable[[], None], after: Callable[[], None]) -> None:
    """`onstart` would not do for `after`: it is skipped when no job must run."""
    build = workflow._build_dag

    @exit_on_user_error
    def build_between() -> None:
        before()
        gc.disable()  # The DAG makes millions of objects that all live on.
        build()
        gc.freeze()
        gc.enable()
        after()

    workflow._build_dag = build_between


def keep_no_records(workflow: Any) -> None:
    """Keys decide for our jobs. Snakemake's records of them would differ in a clone, and force needless reruns."""
    persistence = workflow.persistence
    begin, record = persistence.started, persistence.finished

    def started(job: Any, *arguments: Any) -> None:
        if job.rule.name not in OWN_RULES:
            begin(job, *arguments)

    async def finished(job: Any) -> None:
        return persistence.cleanup(job) if job.rule.name in OWN_RULES else await record(job)

    persistence.started, persistence.finished = started, finished
    for job in workflow.dag.jobs:
        if job.rule.name in OWN_RULES:
            workflow.dag.reason(job).no_metadata = False


def list_briefly(workflow: Any) -> None:
    """Give each of our jobs one line in a dry run. Snakemake's own entry for it would double the dry run's time."""
    settings = workflow.output_settings
    if settings.printshellcmds or settings.verbose or settings.log_handler_settings:
        return
    quiet = {kind.name for kind in settings.quiet or ()} & {"RULES", "ALL"}
    own_jobs = [job for job in workflow.dag.jobs if job.rule.name in OWN_RULES]
    for job in own_jobs:
        job._scheduler_resources = {}  # Nothing shows them, and working them out is a fifth of a dry run.
    for job_class in set[Any](map(type, own_jobs)):

        def log_info(job: Any, *arguments: Any, usual: Any = job_class.log_info, **keywords: Any) -> None:
            if job.rule.name not in OWN_RULES or not job.output:
                usual(job, *arguments, **keywords)
            elif not quiet:
                print(f"{job.rule.name} {job.output[0]}  Reason: {', '.join(workflow.dag.reason(job).get_names())}")

        job_class.log_info = log_info
