"""The job that trains one run."""

import json
import logging
import time
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np
import torch

from noisylab.errors import NoisylabError
from noisylab.methods.contract import Method
from noisylab.methods.registry import defined_in
from noisylab.models.build import build_network, check_trainable
from noisylab.pipeline.jobs.context import Context, Paused
from noisylab.pipeline.jobs.networks import backbone_weights, job_device
from noisylab.pipeline.jobs.training.predictions import (
    add_predictions,
    earlier_with_weights,
    keeping_weights,
    write_predictions,
)
from noisylab.pipeline.jobs.training.reporting import RunReporter, provenance
from noisylab.pipeline.jobs.training.train_data import Features, RunData
from noisylab.pipeline.keys.units import module_of
from noisylab.pipeline.store import weights as headers
from noisylab.pipeline.store.artefacts import SELECTED_WEIGHTS, WEIGHTS
from noisylab.pipeline.store.specs import TrainJob
from noisylab.pipeline.store.workspace import PRIVATE
from noisylab.plugins.loaded_modules import LoadedModules
from noisylab.plugins.loading import find_roots, import_afresh, import_definition
from noisylab.recipe import Recipe
from noisylab.results import RUN_FORMAT
from noisylab.training.checkpoint import to_safetensors
from noisylab.training.loop import Trainer
from noisylab.utils.files import replacing, write_file, write_json

log = logging.getLogger(__name__)
CHECKPOINT = "checkpoint"


def _compiles(context: Context[TrainJob], method: type[Method], recipe: Recipe, device: torch.device) -> bool:
    """A head is trained sooner than it is compiled."""
    asked = context.job.options.compile
    return device.type == "cuda" and recipe.features is None and method.auto_compile if asked == "auto" else bool(asked)


def prepare(context: Context[TrainJob], *, check_network: bool = False) -> tuple[Trainer, RunData]:
    """A stored run must open whatever its network is, so `check_network` is only for a run that is about to train."""
    settings, options = context.job.settings, context.job.options
    torch.set_num_threads(options.threads)
    device, warnings = job_device(options.device)
    recipe = Recipe.from_keyed(settings.recipe)
    methods = defined_in(import_afresh(find_roots(context.workspace, options.plugins), module_of(options.module)))
    method = next(method for method in methods if method.name == settings.method.name)
    inputs = RunData(context, recipe, device, context.workers)
    weights, transform = backbone_weights(context, options.weights, recipe.weights), inputs.transform
    own = import_definition(context.workspace, options.plugins, context.job.code, "network")
    shape = len(transform.mean), transform.size, len(inputs.classes)
    new_network = partial(build_network, recipe, *shape, weights, own)
    compiler = "inductor" if _compiles(context, method, recipe, device) else None
    trainer = Trainer.of(method, settings, inputs.data, new_network, compiler)
    if own and check_network:  # Only now, since the function may draw from generators of its own.
        check_trainable(own, *shape)
    trainer.progress.warnings += dict.fromkeys([*warnings, *inputs.warnings])
    return trainer, inputs


def _write_results(context: Context[TrainJob], trainer: Trainer, inputs: RunData) -> dict[str, Any]:
    out, progress = context.out, trainer.progress
    summary, scores = trainer.results()
    embedded = {"feature_precisions": inputs.inputs.precisions} if isinstance(inputs.inputs, Features) else {}
    write_json(out / "summary.json", {"format": RUN_FORMAT, **summary})
    write_file(out / "history.json", json.dumps(progress.history, allow_nan=False))
    write_json(out / "provenance.json", provenance(context.workspace.root, progress) | embedded)
    # Options hold paths of this machine, and a run may be pushed.
    write_json(out / "spec.json", context.job.spec() | {"options": {}})
    with replacing(out / "scores.npz") as scratch, scratch.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, **scores | ({"sample": inputs.samples} if scores else {}))
    write_predictions(out, trainer.predictions())
    _write_weights(context, trainer, inputs, summary["selected_epoch"])
    return summary


def _write_weights(context: Context[TrainJob], trainer: Trainer, inputs: RunData, selected: int | None) -> None:
    for name in (WEIGHTS, SELECTED_WEIGHTS):
        (context.out / name).unlink(missing_ok=True)
    if not context.job.options.keep_weights:
        return
    facts = {"format": RUN_FORMAT, "classes": inputs.classes, "preparation": asdict(inputs.transform)}
    facts |= {"value_range": inputs.value_range} if inputs.value_range else {}
    if (shards := context.job.inputs["clean"]).startswith(f"{PRIVATE}/"):
        headers.keep_names(context.workspace, shards, inputs.classes)
        facts = headers.without_names(facts)
    write_file(context.out / WEIGHTS, to_safetensors(trainer.weights(), {headers.ENTRY: json.dumps(facts)}))
    if selected is not None and trainer.selected:
        metadata = {headers.ENTRY: json.dumps(facts | {"epoch": selected})}
        write_file(context.out / SELECTED_WEIGHTS, to_safetensors(trainer.selected, metadata))
    elif selected is not None and selected != len(trainer.progress.history) - 1:
        log.warning("the selected epoch's weights are not kept, since the run resumed from a checkpoint without them")


def run(context: Context[TrainJob]) -> dict[str, Any]:
    if earlier := earlier_with_weights(context):
        if add_predictions(context, prepare(context)[0], earlier):
            return {}
        context = keeping_weights(context)
    trainer, inputs = prepare(context, check_network=True)
    context.check_code()
    reporter = RunReporter(context, trainer)
    trainer.keeps_selected = context.job.options.keep_weights
    loaded = LoadedModules(context.workspace, context.job.options.plugins, *context.job.code)
    loaded.check()

    def check_late_imports() -> None:
        try:
            loaded.check()
        except NoisylabError:
            # Resumed, the run might never load that module again, and would pass.
            (context.work / CHECKPOINT).unlink(missing_ok=True)
            raise

    def report(record: dict[str, Any]) -> None:
        check_late_imports()
        reporter.after_epoch(record)

    def out_of_time() -> bool:
        return context.deadline is not None and time.monotonic() >= context.deadline

    if not trainer.run(context.work / CHECKPOINT, report, out_of_time, reporter.start, reporter.after_step):
        raise Paused(f"paused after epoch {len(trainer.progress.history)} of {len(trainer.schedule)}")
    summary = _write_results(context, trainer, inputs)
    check_late_imports()
    outcome = ", ".join(f"{name} {figures['last']:.2f} %" for name, figures in summary["test"].items()) or "diverged"
    log.info("finished: %s", outcome)
    print(f"{context.job.title}: {outcome} ({trainer.progress.seconds:.0f} s)", flush=True)
    return {}
