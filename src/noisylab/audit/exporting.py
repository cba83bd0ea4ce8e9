"""`noisylab export`: a table's run becomes a model, and a model becomes an ONNX file."""

import re
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch import nn

from noisylab.audit.output_folder import lock_output_dir
from noisylab.audit.run_classes import run_classes
from noisylab.audit.scan.cache import open_cache
from noisylab.audit.train.voting import Voters, find_voters
from noisylab.classifier.model import (
    CARD,
    FORMAT,
    Card,
    Classifier,
    Origin,
    Preprocessing,
    fixed_steps,
    load_classifier,
)
from noisylab.classifier.model import WEIGHTS as MODEL_WEIGHTS
from noisylab.config.reading import read_params
from noisylab.datasets.fetch.digests import file_digest
from noisylab.errors import DamagedError, NoisylabError
from noisylab.features.backbone import find_backbone
from noisylab.features.folders import folder_digest
from noisylab.migrations.model_reference import without_photos
from noisylab.models.backbones import pretrained
from noisylab.models.backbones.sources import is_path
from noisylab.models.build import build_network
from noisylab.outputs import Output
from noisylab.pipeline.store.artefacts import SELECTED_WEIGHTS, WEIGHTS
from noisylab.pipeline.store.weights import read_facts
from noisylab.pipeline.store.workspace import PARAMS, RAW, Workspace
from noisylab.plugins.by_name import methods_with, network_here, own_network
from noisylab.plugins.definitions import Definition
from noisylab.recipe import Recipe
from noisylab.results import RUN_FORMAT
from noisylab.shards.layout import SHORT_SIDE
from noisylab.shards.manifest import Manifest
from noisylab.training.data.feeds import FeatureFeed, InputTransform
from noisylab.training.diagnostics import Truth
from noisylab.training.loop import Data, Trainer
from noisylab.training.run_settings import MethodChoice, RunSettings
from noisylab.utils.files import read_json, read_versioned
from noisylab.utils.progress import Reporter
from noisylab.utils.streams import Fixed, fixed_generator

_TRIAL = 8


def run_export(source: Path, out: Path, reporter: Reporter) -> None:
    is_run, as_onnx = (source / "spec.json").is_file(), out.suffix.lower() == ".onnx"
    if not is_run and not (source / CARD).is_file():
        raise NoisylabError(f"{source} is neither a model nor a run, such as runs/DATASET/NOISE/METHOD/seed0-KEY.")
    if not is_run and not as_onnx:
        raise NoisylabError(f"{source} is a model already. For ONNX, give --out a name that ends in .onnx.")
    if out.resolve().is_relative_to(source.resolve()) and is_run:
        raise NoisylabError(f"{out} lies in the run, which must stay as it is. Choose another --out.")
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
    if WEIGHTS not in (manifest := Manifest(folder)).files or not (folder / WEIGHTS).is_file():
        raise NoisylabError(
            f"{folder} kept no weights. Set `keep_weights: true` in {PARAMS}, and make its table again."
        )
    manifest.verify(*(name for name in manifest.files if name != SELECTED_WEIGHTS))
    spec, summary = read_json(folder / "spec.json"), read_versioned(folder / "summary.json", RUN_FORMAT)
    if not summary["test"]:
        raise NoisylabError(f"{folder} diverged, so its weights predict nothing.")
    facts = read_facts(folder / WEIGHTS)
    transform, side = InputTransform(**facts["preparation"]), spec["identity"]["pack.side"]
    run = RunSettings(**spec["settings"] | {"method": MethodChoice(**spec["settings"]["method"])})
    root = next((parent for parent in folder.resolve().parents if (parent / PARAMS).is_file()), Path.cwd())
    recipe, workspace = Recipe.from_keyed(run.recipe), Workspace(root, root)
    classes = run_classes(facts, spec, workspace)
    code = next((value for name, value in spec["identity"].items() if re.match(r"code\..*:network\.", name)), None)
    own = None if code is None else own_network(workspace, recipe, code)
    voters = _restore(folder, run, transform, len(classes), workspace, own)
    name, mean, std, backbone = recipe.network, transform.mean, transform.std, None
    if recipe.features is not None:
        weights = backbone_weights(spec, workspace, reporter)
        name, mean, std, _ = pretrained.describe(recipe.features, weights)
        backbone = pretrained.backbone(name, weights, 0, transform.size)
        for network in voters.networks:
            _take_in_standardising(network.get_submodule("0"), transform)
    steps = {"shrink_to": None if side else SHORT_SIDE, "size": transform.size, "mean": mean, "std": std}
    steps["value_range"] = facts.get("value_range")
    card = Card(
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
    figures = ", ".join(f"{one['last']:.2f} % on {split}" for split, one in summary["test"].items())
    reporter.say(f"This is the last epoch of {spec['title']}, which scored {figures}.")
    return Classifier(card, voters.networks, backbone, None, None).eval()


def _restore(
    folder: Path,
    run: RunSettings,
    transform: InputTransform,
    classes: int,
    workspace: Workspace,
    own: Definition | None,
) -> Voters:
    """The method is built again around the run's labels, since only it can tell how its networks predict."""
    recipe, channels = Recipe.from_keyed(run.recipe), len(transform.mean)
    with np.load(folder / "scores.npz", allow_pickle=False) as scores:
        labels, truth = scores["label"], Truth(scores.get("flipped"), None, scores.get("true_matrix"))
    shape = (channels,) if recipe.features else (channels, transform.size, transform.size)
    inputs = fixed_generator(Fixed.TRIAL_INPUT).standard_normal((min(_TRIAL, len(labels)), *shape), np.float32)
    data = Data(classes, FeatureFeed(inputs, labels, torch.device("cpu")), truth=truth)
    method = methods_with(run.method.name, [], workspace)[0][run.method.name]
    exact = RunSettings(run.method, run.recipe | {"precision": "float32"}, run.members, run.seed, run.true_labels)
    new_network = partial(build_network, recipe, channels, transform.size, classes, own=own)
    trainer = Trainer.of(method, exact, data, new_network)
    try:
        nn.ModuleList(trainer.methods).load_state_dict(load_file(folder / WEIGHTS))
    except RuntimeError as error:
        raise NoisylabError(f"the weights in {folder} do not fit {method.name} as its code is now.") from error
    voters = find_voters(trainer, method.name, len(inputs))
    plain = new_network().state_dict().keys()
    if any(network.state_dict().keys() != plain for network in voters.networks):
        raise NoisylabError(f"{method.name} alters the layers of its network, and a model holds only the recipe's own.")
    return voters


@torch.no_grad()
def _take_in_standardising(first: Any, transform: InputTransform) -> None:
    first.weight /= torch.tensor(transform.std)
    first.bias -= first.weight @ torch.tensor(transform.mean)


def backbone_weights(spec: dict[str, Any], workspace: Workspace, reporter: Reporter) -> Path:
    """A run knows local files by their content, so they are sought among those that the recipes name."""
    name, digest = (spec["identity"][f"features.{key}"] for key in ("backbone", "weights"))
    recipes = read_params(workspace).recipes.values() if (workspace.root / PARAMS).is_file() else ()
    files = (workspace.locate(own["weights"]) for own in recipes if own.get("weights"))
    folders = (workspace.locate(own["features"]) for own in recipes if is_path(own.get("features") or ""))
    with open_cache(None) as cache:
        if digest:
            found = next((file for file in files if file.is_file() and file_digest(file, cache.folder) == digest), None)
        elif "backbone.name" in spec["identity"]:
            found = next(
                (workspace.root / RAW / "weights").glob(f"{name.replace('/', '--')}-{'?' * 16}/{WEIGHTS}"), None
            )
            found = found or find_backbone(name, None, None, cache.folder, reporter).weights
        else:
            own = (one for one in folders if one.is_dir() and folder_digest(one, str(one), cache.folder) == name)
            found = next((find_backbone(str(one), None, None, cache.folder, reporter).weights for one in own), None)
        features = workspace.root / spec["inputs"]["features"]
        if found is None or (
            features.is_dir() and Manifest(features).facts["weights"] != file_digest(found, cache.folder)
        ):
            raise NoisylabError(f"the backbone that this run had is not here. Name its files in a recipe of {PARAMS}.")
    return found
