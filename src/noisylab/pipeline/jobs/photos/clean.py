"""The job that runs `noisylab clean` on a folder dataset's audit."""

from pathlib import Path
from typing import Any

from noisylab.audit import api
from noisylab.pipeline.jobs.context import Context
from noisylab.pipeline.jobs.photos.common import run_command
from noisylab.pipeline.photos.content import PhotoFolder
from noisylab.pipeline.photos.target_files import CommandFiles, write_target
from noisylab.pipeline.plan.photo_targets import PhotoTarget
from noisylab.pipeline.store.specs import PhotoJob
from noisylab.utils.progress import Reporter

LIST = "clean.csv"


def run(context: Context[PhotoJob]) -> dict[str, Any]:
    dataset, (audited,) = context.job.options.dataset, map(context.input, context.job.inputs)
    # An audit finds its label list relative to its own folder, so it is read from there.
    write_target(context.workspace, PhotoTarget("audit", dataset), audited, Reporter())

    def clean(folder: PhotoFolder, out: Path) -> dict[str, Any]:
        inputs = folder.inputs
        cleaned = api.clean(
            out, out / LIST, decisions=inputs.decisions, images=inputs.images, encoding=inputs.reading.encoding
        )
        return {"kept": len(cleaned.labels), "relabelled": cleaned.relabelled, "left_out": len(cleaned.left_out)}

    files = CommandFiles("clean", [LIST, "clean.left_out.csv"], "clean")
    return run_command(context, PhotoTarget("clean", dataset), [files], clean)
