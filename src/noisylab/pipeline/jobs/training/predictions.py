"""Storing a run's predictions on its test sets, also for a run that was finished without them."""

import json
import logging
import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
from safetensors.torch import load
from torch import Tensor

from noisylab.pipeline.jobs.context import Context
from noisylab.pipeline.store.artefacts import RETRAIN, WEIGHTS
from noisylab.pipeline.store.runs import Runs
from noisylab.pipeline.store.specs import TrainJob
from noisylab.results import PREDICTIONS, PROBABILITIES
from noisylab.shards.manifest import Manifest
from noisylab.training.evaluation import EVERY_CLASS
from noisylab.training.loop import Trainer
from noisylab.utils.files import replacing

log = logging.getLogger(__name__)
TOLERANCE = 0.1
"""Points of accuracy. Another device or version moves a few predictions."""


def write_predictions(folder: Path, tensors: Mapping[str, Tensor]) -> None:
    """In two files, so that the built-in columns need not read the large one."""
    for file, large in ((PREDICTIONS, False), (PROBABILITIES, True)):
        names = [name for name in tensors if name.startswith(EVERY_CLASS) == large]
        write_arrays(folder / file, {name: tensors[name].numpy() for name in names})


def write_arrays(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    with replacing(path) as scratch, scratch.open("wb") as stream:
        np.savez_compressed(stream, allow_pickle=False, **dict(sorted(arrays.items())))


def earlier_with_weights(context: Context[TrainJob]) -> Path | None:
    """The finished run, if it lacks only its predictions and has kept its weights."""
    if not context.job.options.needs_predictions or context.scratch or (context.work / RETRAIN).exists():
        return None
    folder = Runs(context.workspace).find(context.job.path, weights=True).folder
    return folder if folder and context.job.lacks_predictions(folder) else None


def add_predictions(context: Context[TrainJob], trainer: Trainer, earlier: Path) -> bool:
    """Write the earlier run again, with the predictions of its weights. False if they miss its recorded accuracy."""
    context.check_code()
    manifest = Manifest(earlier)
    summary = json.loads(manifest.read("summary.json"))
    trainer.load(load(manifest.read(WEIGHTS)), summary["epochs"] - 1, start_epoch=bool(context.job.options.plugins))
    found = trainer.predictions()
    for name, recorded in summary["test"].items():
        accuracy = 100 * float((found[f"predictions.{name}"] == found[f"labels.{name}"]).double().mean())
        if abs(accuracy - recorded["last"]) > TOLERANCE:
            message = "the stored weights score %.2f %% on %s, but the run recorded %.2f %%, so it trains again"
            log.warning(message, accuracy, name, recorded["last"])
            return False
    for file in manifest.files:
        shutil.copyfile(earlier / file, context.out / file)
    write_predictions(context.out, found)
    log.info("added the test predictions, from the kept weights")
    return True


def keeping_weights(context: Context[TrainJob]) -> Context[TrainJob]:
    """A run that replaces one with weights must have them too."""
    return replace(context, job=replace(context.job, options=replace(context.job.options, keep_weights=True)))
