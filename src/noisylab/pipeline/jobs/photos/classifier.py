"""The job that runs `noisylab train` on a folder dataset, and exports the model as ONNX."""

from pathlib import Path
from typing import Any

from noisylab.audit import api
from noisylab.audit.train.training import WRITTEN
from noisylab.pipeline.jobs.context import Context
from noisylab.pipeline.jobs.photos.common import keywords, run_command, using_features
from noisylab.pipeline.photos.content import PhotoFolder
from noisylab.pipeline.photos.target_files import CommandFiles
from noisylab.pipeline.plan.photo_targets import PhotoTarget
from noisylab.pipeline.store.specs import PhotoJob

ONNX = "model.onnx"


def run(context: Context[PhotoJob]) -> dict[str, Any]:
    def train(folder: PhotoFolder, out: Path) -> dict[str, Any]:
        with using_features(context, folder.inputs) as record:
            trained = api.train(folder.inputs.images, out, **keywords(folder.inputs))
            record.add(set(folder.digests.values()) - record.read())
        api.export(out, out / ONNX)
        return {"accuracy": trained.accuracy, "cross_entropy_accuracy": trained.cross_entropy}

    outputs = [CommandFiles("train", WRITTEN), CommandFiles("export", [ONNX], "model")]
    return run_command(context, PhotoTarget("classifier", context.job.options.dataset), outputs, train)
