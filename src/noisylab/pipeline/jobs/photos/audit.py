"""The job that runs `noisylab audit` on a folder dataset."""

import logging
from pathlib import Path
from typing import Any

from noisylab.audit.auditing import WRITTEN, run_audit
from noisylab.audit.inputs import REVIEW
from noisylab.audit.review.next_steps import SAVED, NextSteps
from noisylab.pipeline.jobs.context import Context
from noisylab.pipeline.jobs.photos.common import run_command, using_features
from noisylab.pipeline.photos.content import PhotoFolder
from noisylab.pipeline.photos.target_files import CommandFiles
from noisylab.pipeline.plan.photo_targets import PhotoTarget, Step
from noisylab.pipeline.store.specs import PhotoJob, PhotoJobOptions
from noisylab.utils.progress import Reporter
from noisylab.utils.system import command_line

log = logging.getLogger("noisylab")


def _next_steps(options: PhotoJobOptions) -> NextSteps:
    """The key leaves out the name of the decisions file, so the note must hold after that setting has changed."""
    name = options.dataset
    steps: dict[str, Step] = {"Write a cleaned list": "clean", "Train a model": "classifier", "Audit again": "audit"}
    return NextSteps(
        Path(options.paths.get("decisions", SAVED)),
        {
            purpose: command_line(["snakemake", "--cores", "all", PhotoTarget(step, name).file])
            for purpose, step in steps.items()
        },
        f"In params.yaml, datasets.{name}.decisions must name this file. Its path and the commands start from the "
        "workspace's folder.",
    )


def run(context: Context[PhotoJob]) -> dict[str, Any]:
    def audit(folder: PhotoFolder, out: Path) -> dict[str, Any]:
        with using_features(context, folder.inputs) as record:
            found = run_audit(folder.inputs, out, REVIEW, False, Reporter(), _next_steps(context.job.options))
            new = set(folder.digests.values()) - record.read()
            record.add(new)
        log.info("computed the features of %d photos", found.computed)
        if found.computed > len(new):
            log.warning(
                "%d photos were embedded again. Their features were computed on another kind of GPU or processor, with"
                " another value range, or in a cache that this machine does not see.",
                found.computed - len(new),
            )
        for line in found.changes.lines() if found.changes else ():
            log.info("%s", line, extra={"even_if_quiet": True})
        return {name: value for name, value in found.summary.items() if name != "format"}

    target = PhotoTarget("audit", context.job.options.dataset)
    return run_command(context, target, [CommandFiles("audit", WRITTEN)], audit)
