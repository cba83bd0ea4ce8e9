"""The job that copies a stored result to a photo target's fixed names."""

from typing import Any, cast

from noisylab.pipeline.jobs.context import Context
from noisylab.pipeline.photos.target_files import write_target
from noisylab.pipeline.plan.photo_targets import PhotoTarget, Step
from noisylab.pipeline.store.specs import PhotoJob
from noisylab.utils.progress import Reporter


def run(context: Context[PhotoJob]) -> dict[str, Any]:
    job = context.job
    (result,) = map(context.input, job.inputs)
    target = PhotoTarget(cast(Step, job.settings["step"]), job.options.dataset)
    write_target(context.workspace, target, result, Reporter())
    return {}
