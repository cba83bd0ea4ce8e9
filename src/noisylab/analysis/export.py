"""`noisylab export`: a table's run becomes a model, and a model becomes an ONNX file."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load
from torch import nn

from noisylab.analysis.backbone import backbone_weights
from noisylab.analysis.run import weights_file, workspace_of
from noisylab.audit.output_folder import lock_output_dir
from noisylab.audit.train.voting import find_voters
from noisylab.classifier.model import (
    CARD,
    FORMAT,
    Classifier,
    ModelCard,
    Origin,
    Preprocessing,
    fixed_steps,
    load_classifier,
)
from noisylab.classifier.model import WEIGHTS as MODEL_WEIGHTS
from noisylab.config.datasets import lineage, source_of
from noisylab.config.reading import read_params
from noisylab.datasets.source import Dataset
from noisylab.errors import DamagedError, NoisylabError
from noisylab.migrations.model_reference import without_photos
from noisylab.models.backbones import pretrained
from noisylab.models.build import build_network
from noisylab.outputs import Output
from noisylab.pipeline.store.specs import DONE
from noisylab.pipeline.store.weights import find_names, read_facts
from noisylab.pipeline.store.workspace import PRIVATE, Workspace
from noisylab.plugins.by_name import methods_with, network_here, own_network
from noisylab.plugins.readers import find_reader
from noisylab.recipe import Recipe
from noisylab.results.run import Run
from noisylab.shards.layout import SHORT_SIDE
from noisylab.training.data.feeds import FeatureFeed, InputTransform
from noisylab.training.diagnostics import Truth
from noisylab.training.loop import Data, Trainer
from noisylab.training.run_settings import MethodChoice, RunSettings
from noisylab.utils.file_names import lies_in
from noisylab.utils.files import read_versioned
from noisylab.utils.progress import Reporter
from noisylab.utils.streams import Fixed, fixed_generator
from noisylab.utils.system import command_line

_TRIAL = 8


def run_export(source: Path, out: Path, reporter: Reporter) -> None:
    is_run, as_onnx = (source / "spec.json").is_file(), out.suffix.lower() == ".onnx"
    if not is_run and not (source / CARD).is_file():
        raise NoisylabError(f"{source} is neither a model nor a run, such as runs/DATASET/NOISE/METHOD/seed0-KEY.")
    if not is_run and not as_onnx:
        raise NoisylabError(f"{source} is a model already. For ONNX, give --out a name that ends in .onnx.")
    if is_run and lies_in(out, source):
        raise NoisylabError(f"{out} lies inside the run's folder, which must not be changed. Choose another --out.")
    if as_onnx:
        from noisylab.classifier.onnx_model import onnx_bytes

        output = Output("export", out.parent, [out.name], (), reporter, out.stem)
        output.require_writable()
        classifier = model_of_run(source, reporter) if is_run else load_classifier(source, network_here)
        output.write({out.name: onnx_bytes(without_photos(classifier))})
    else:
        with suppress(DamagedError, OSError):
            read_versioned(out / CARD, FORMAT)  # It refuses a later release's model.
        with lock_output_dir("export", out, (MODEL_WEIGHTS, CARD), (), reporter) as output:
            output.write(model_of_run(source, reporter).to_files())


def model_of_run(folder: Path, reporter: Reporter) -> Classifier:
    run, workspace = Run(folder), workspace_of(folder)
    epoch, file = weights_file(run, "last")
    tensors, facts, spec = load(run.manifest.read(file)), read_facts(folder / file), run.spec
    transform, side = InputTransform(**facts["preparation"]), spec["identity"]["pack.side"]
    recipe, classes = Recipe.from_keyed(spec["settings"]["recipe"]), _class_names(run, facts, workspace)
    code = next((value for name, value in spec["identity"].items() if re.match(r"code\..*:network\.", name)), None)
    own = None if code is None else own_network(workspace, recipe, code)
    new_network = partial(build_network, recipe, len(transform.mean), transform.size, len(classes), own=own)
    trainer = _trainer_without_data(run, workspace, transform, len(classes), new_network)
    method = trainer.methods[0].name
    try:
        trainer.load(tensors, epoch, start_epoch=False)
    except RuntimeError as error:
        raise NoisylabError(f"the weights in {folder} do not fit {method} as its code is now.") from error
    voters, plain = find_voters(trainer, method, _TRIAL), new_network().state_dict().keys()
    if any(network.state_dict().keys() != plain for network in voters.networks):
        raise NoisylabError(
            f"{method} cannot be exported, because it changes its network's layers, and a model can hold only the"
            " network that the recipe names."
        )
    name, mean, std, backbone = recipe.network, transform.mean, transform.std, None
    if recipe.features is not None:
        weights = backbone_weights(spec, workspace, reporter)
        name, mean, std, _ = pretrained.describe(recipe.features, weights)
        backbone = pretrained.backbone(name, weights, 0, transform.size)
        for network in voters.networks:
            _take_in_standardising(network.get_submodule("0"), transform)
    steps = {"shrink_to": None if side else SHORT_SIDE, "size": transform.size, "mean": mean, "std": std}
    steps["value_range"] = facts.get("value_range")
    card = ModelCard(
        format=FORMAT,
        classes=classes,
        backbone=name,
        head_only=backbone is not None,
        members=len(voters.networks),
        preprocessing=Preprocessing.model_validate(steps | fixed_steps(backbone is not None)),
        precision="auto" if backbone is not None and recipe.feature_precision != "float32" else None,
        combine=voters.combine,
        origin=Origin(run=spec["path"], recipe=recipe, side=side, network_code=code),
    )
    figures = ", ".join(f"{one['last']:.2f} % on {split}" for split, one in run.summary["test"].items())
    reporter.say(f"This is the last epoch of {spec['title']}{figures and f', which scored {figures}'}.")
    return Classifier(card, voters.networks, backbone, None, None).eval()


def _trainer_without_data(
    run: Run, workspace: Workspace, transform: InputTransform, classes: int, new_network: Callable[[], nn.Module]
) -> Trainer:
    """Only the method can tell how its networks predict, so it is built again, around the run's stored labels.

    `load_run` builds it from the shards. An export must work without them, as in a clone of a private workspace.
    """
    given, scores, channels = run.spec["settings"], run.scores(), len(transform.mean)
    labels, truth = scores["label"], Truth(scores.get("flipped"), None, scores.get("true_matrix"))
    shape = (channels,) if given["recipe"].get("features") else (channels, transform.size, transform.size)
    inputs = fixed_generator(Fixed.TRIAL_INPUT).standard_normal((min(_TRIAL, len(labels)), *shape), np.float32)
    data = Data(classes, FeatureFeed(inputs, labels, torch.device("cpu")), truth=truth)
    choice, exact = MethodChoice(**given["method"]), given["recipe"] | {"precision": "float32"}
    method = methods_with(choice.name, [], workspace)[0][choice.name]
    return Trainer.of(method, RunSettings(**given | {"method": choice, "recipe": exact}), data, new_network)


@torch.no_grad()
def _take_in_standardising(first: Any, transform: InputTransform) -> None:
    first.weight /= torch.tensor(transform.std)
    first.bias -= first.weight @ torch.tensor(transform.mean)


def _class_names(run: Run, facts: Mapping[str, Any], workspace: Workspace) -> list[str]:
    """`facts` is the header of the run's weights. That of a run on private data has no names."""
    shards = run.spec["inputs"]["clean"]
    if names := facts.get("classes") or find_names(workspace, shards):
        return list(names)
    *_, dataset, folder = shards.split("/")
    if found := _read_if_unchanged(workspace, dataset, run.spec["identity"]["pack.content"]):
        return list(found.classes)[: facts["class_count"]]  # The classes that are set aside come last.
    command = command_line(["snakemake", "--cores", "2", f"{PRIVATE}/{dataset}/{folder}/{DONE}"])
    raise NoisylabError(
        f"{dataset} is private, so this run does not hold its class names, and {workspace.root} does not have its"
        f" shards. Export the run in the workspace that trained it, or bring the data here and run: {command}"
    )


def _read_if_unchanged(workspace: Workspace, dataset: str, digest: str) -> Dataset | None:
    """The user's own files, if they are here and hold what the run was trained on."""
    with suppress(NoisylabError):
        root, params = lineage(dataset, read_params(workspace).datasets)
        reader = find_reader(workspace, source_of(root, params).unit)
        location = workspace.location(root, params.paths(), params.reading())
        if reader.content(root, location).digest == digest:
            return reader.read(root, location)
    return None
