"""The job of a run that has corrupted test sets. It evaluates them from the run's weights, after training.

So the sets cannot change the training, and a finished run that kept its weights is not trained again.
"""

import gc
import io
import json
import logging
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from noisylab.errors import DamagedError, NoisylabError
from noisylab.pipeline.jobs.context import Context
from noisylab.pipeline.jobs.training import train
from noisylab.pipeline.jobs.training.predictions import write_arrays
from noisylab.pipeline.jobs.training.restored import Restored
from noisylab.pipeline.keys.units import library_id
from noisylab.pipeline.store import artefacts
from noisylab.pipeline.store.artefacts import SELECTED_WEIGHTS, WEIGHTS
from noisylab.pipeline.store.specs import TEST_ROLE, TrainJob
from noisylab.results.corrupted_tests import CORRUPTED_PREDICTIONS, FILE, FORMAT, Sets, missing_sets, read_sets
from noisylab.results.run import Run
from noisylab.training.evaluation import EVERY_CLASS, KeptPredictions, NotFinite, accuracy
from noisylab.utils.files import read_json, write_file

log = logging.getLogger(__name__)
TOLERANCE, TOLERATED_IMAGES = 1.0, 2
"""Another device may move the clean accuracy by so many points, or on a small test set by so many images."""


def run(context: Context[TrainJob]) -> dict[str, Any]:
    job, stored = context.job, _stored_with_weights(context)
    keys = job.corrupted_tests
    has_selected = stored and (SELECTED_WEIGHTS in stored.manifest.files or _other_epoch(stored.summary) is None)
    arrays: dict[str, np.ndarray] = {}
    if stored is not None and has_selected and not job.lacks_predictions(stored.folder):
        if CORRUPTED_PREDICTIONS in stored.manifest.files:
            arrays |= np.load(io.BytesIO(stored.manifest.read(CORRUPTED_PREDICTIONS)), allow_pickle=False)
        sets = read_sets(stored) | _evaluate(context, stored.folder, missing_sets(stored, keys), arrays)
        artefacts.copy(stored.folder, context.out)
    else:
        train.run(replace(context, job=_training_alone(job)))
        gc.collect()  # The trainer's data must leave the GPU before it is loaded again.
        sets = _evaluate(context, context.out, list(keys), arrays)
        if not job.keeps_weights and stored is None:
            for name in (WEIGHTS, SELECTED_WEIGHTS):
                (context.out / name).unlink(missing_ok=True)
    write_arrays(context.out / CORRUPTED_PREDICTIONS, arrays)
    write_file(context.out / FILE, json.dumps({"format": FORMAT, "sets": sets}, sort_keys=True))
    return {}


def _stored_with_weights(context: Context[TrainJob]) -> Run | None:
    """Unless the user asked to train the run again."""
    job, workspace = context.job, context.workspace
    if not context.scratch and not (context.work / artefacts.RETRAIN).exists():
        for folder in (workspace.root / job.path, artefacts.kept_copy(workspace, job.path)):
            with suppress(DamagedError):
                if artefacts.whole_digest(folder, job.key, weights=True):
                    return Run(folder)
    return None


def _training_alone(job: TrainJob) -> TrainJob:
    """The job as a table without corrupted test sets plans it, so that it stores the same files. It keeps weights."""
    return replace(
        job,
        code={unit: fingerprint for unit, fingerprint in job.code.items() if unit != library_id("jobs.evaluate")},
        inputs={role: path for role, path in job.inputs.items() if not role.startswith(TEST_ROLE)},
        options=replace(job.options, keep_weights=True, corrupted_tests={}),
    )


def _other_epoch(summary: dict[str, Any]) -> int | None:
    """The epoch that validation selected, if that is not the last."""
    return None if summary["selected_epoch"] == summary["epochs"] - 1 else summary["selected_epoch"]


def _evaluate(context: Context[TrainJob], folder: Path, names: list[str], arrays: dict[str, np.ndarray]) -> Sets:
    """Adds the last epoch's predictions to `arrays`."""
    summary = read_json(folder / "summary.json")
    if summary["status"] != "done" or not names:
        return {}
    kept = KeptPredictions()
    last = _accuracies(context, folder / WEIGHTS, summary["epochs"] - 1, names, kept)
    arrays |= {name: tensor.numpy() for name, tensor in kept.tensors.items() if not name.startswith(EVERY_CLASS)}
    selected = {} if summary["selected_epoch"] is None else last
    if (epoch := _other_epoch(summary)) is not None:
        file = folder / SELECTED_WEIGHTS  # A run lacks it if it resumed from a checkpoint that kept no such weights.
        selected = _accuracies(context, file, epoch, names) if file.exists() else {}
    sets: Sets = {name: {"key": context.job.corrupted_tests[name], "test": {}} for name in names}
    for (name, split), measures in last.items():
        sets[name]["test"][split] = measures | {"selected": selected[name, split]["last"] if selected else None}
    log.info("evaluated on %d corrupted test sets", len(names))
    print(f"{context.job.title}: evaluated on {len(names)} corrupted test sets", flush=True)
    return sets


def _accuracies(
    context: Context[TrainJob], file: Path, epoch: int, names: list[str], kept: KeptPredictions | None = None
) -> dict[tuple[str, str], dict[str, float]]:
    """By set and split, for the weights that `epoch` ended with."""
    restored, found = Restored(context), {}
    restored.load(file, file.read_bytes(), epoch)
    _check_against(json.loads((file.parent / "history.json").read_bytes())[epoch]["test"], restored)
    for name in names:
        for split in restored.trainer.data.tests:
            feed = restored.inputs.corrupted_test(context.input(TEST_ROLE + name), split)
            try:
                probabilities = restored.probabilities_of(feed)
            except NotFinite:
                raise NoisylabError(f"the predictions on the test set {name} are not finite") from None
            if kept is not None:
                kept.add(f"{name}/{split}", probabilities, feed.labels)
            top1, top5 = (accuracy(probabilities, feed.labels, top) for top in (1, 5))
            found[name, split] = {"last": top1, "last_top5": top5}
    return found


def _check_against(recorded: dict[str, float], restored: Restored) -> None:
    """The weights must stand for the method as it was, or the corrupted accuracies would be another model's."""
    for split, feed in restored.trainer.data.tests.items():
        now = accuracy(restored.probabilities(split), feed.labels)
        if abs(now - recorded[split]) > max(TOLERANCE, 100 * TOLERATED_IMAGES / len(feed)):
            raise NoisylabError(
                f"corrupted test sets are evaluated from the run's weights, but these score {now:.2f} % on {split},"
                f" where training recorded {recorded[split]:.2f} %. The method's predictions depend on state"
                " that is not saved with its weights. Keep that in a buffer, or set it in `start_epoch`."
            )
