"""A finished run in a user's own process, with the data and the code that its workspace has for it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from pydantic import TypeAdapter
from torch import Tensor, nn

from noisylab.analysis.code import check_code, has_plugins, use_plugins
from noisylab.analysis.transform import Embed, RunTransform
from noisylab.config.params import Params
from noisylab.config.reading import read_params
from noisylab.datasets.images.decoder import decode, decode_strictly
from noisylab.datasets.registry import FOLDER
from noisylab.datasets.value_range import ValueRange
from noisylab.errors import NoisylabError
from noisylab.methods.contract import Method
from noisylab.pipeline.jobs.context import Context
from noisylab.pipeline.jobs.training.restored import TRAIN, VALIDATION, Restored
from noisylab.pipeline.jobs.training.train_data import RunData, read_fact
from noisylab.pipeline.keys.units import library_id
from noisylab.pipeline.store.specs import DONE, TrainJob
from noisylab.pipeline.store.workspace import PRIVATE, SHARDS, Workspace
from noisylab.results.run import Run
from noisylab.shards.manifest import Manifest
from noisylab.shards.read import ShardedSplit
from noisylab.training.data.feeds import Feed
from noisylab.utils.system import command_line

NO_CLASS = -1
"""The true label of an outlier."""


@dataclass(frozen=True)
class RunSplit:
    """A split's feed, with all that is known about its samples."""

    feed: Feed
    samples: np.ndarray
    true_labels: np.ndarray | None
    corrupted: np.ndarray


def find_splits(context: Context[TrainJob], inputs: RunData) -> dict[str, RunSplit]:
    clean, data, roles = ShardedSplit(folder := context.input("clean")), inputs.data, context.job.inputs
    facts = clean.manifest.facts["splits"]
    images = ShardedSplit(context.input("images")) if "images" in roles else None
    corrupted = np.isin(clean.samples, [] if images is None else images.samples)
    true = None if data.truth.flipped is None else clean.labels
    if (given := read_fact(clean, "true_labels")) is not None:
        true = given
    if true is not None and images is not None and images.manifest.facts.get("open_set"):
        true = np.where(corrupted, NO_CLASS, true.astype(np.int64))

    def part(feed: Feed, rows: np.ndarray) -> RunSplit:
        return RunSplit(
            feed, clean.samples[rows], None if true is None else true[rows].astype(np.int64), corrupted[rows]
        )

    def whole(feed: Feed, name: str) -> RunSplit:
        own = ShardedSplit(folder, name)
        return RunSplit(feed, own.samples, own.labels, np.zeros(len(own), bool))

    learnt = np.isin(clean.samples, inputs.samples)
    splits = {TRAIN: part(data.train, learnt)}
    if data.validation is not None:
        own = next((name for name, split in facts.items() if split["role"] == VALIDATION), None)
        splits[VALIDATION] = whole(data.validation, own) if own else part(data.validation, ~learnt)
    return splits | {name: whole(feed, name) for name, feed in data.tests.items()}


class RunNetwork(nn.Module):
    """From inputs to the logarithms of the method's probabilities, which serve as logits."""

    def __init__(self, methods: Sequence[Method]) -> None:
        super().__init__()
        self.methods, self._instances = nn.ModuleList(methods), list(methods)
        self.members: list[nn.Module] = [network for method in methods for network in method.networks]
        """The plain networks, from inputs to logits."""

    def forward(self, inputs: Tensor) -> Tensor:
        probabilities = torch.stack([method.predict(inputs) for method in self._instances]).mean(0)
        return probabilities.clamp(min=torch.finfo(probabilities.dtype).tiny).log()


def _shards(workspace: Workspace, path: str) -> str:
    """They move when a dataset's `share` changes, and keep their key."""
    rest = path.removeprefix(f"{PRIVATE if path.startswith(PRIVATE) else SHARDS}/")
    places = path, f"{SHARDS}/{rest}", f"{PRIVATE}/{rest}"
    return next((place for place in places if (workspace.root / place / DONE).exists()), path)


def _context(run: Run, workspace: Workspace, device: str) -> Context[TrainJob]:
    """A stored spec has no options. The pretrained weights are not needed, since the run's own replace them."""
    inputs = {role: _shards(workspace, path) for role, path in run.spec["inputs"].items() if role != "backbone"}
    if gone := [f"{path}/{DONE}" for path in inputs.values() if not (workspace.root / path / DONE).exists()]:
        raise NoisylabError(
            f"the data that {run.folder} was trained on is not in {workspace.root}. Get it with `dvc pull`, or, with"
            f" the params that the run had, make it again: {command_line(['snakemake', '--cores', '2', *gone])}"
        )
    plugins = read_params(workspace).plugins if has_plugins(run) else []
    use_plugins(workspace, plugins)
    check_code(workspace, plugins, run)
    module = next(unit for unit in run.spec["code"] if unit != library_id("jobs.train") and ":" not in unit)
    options = Params().execution() | {"module": module, "plugins": plugins, "weights": None}
    options |= {"device": device, "threads": torch.get_num_threads(), "compile": False}
    spec = {name: value for name, value in run.spec.items() if name != "format"}
    return Context(TypeAdapter(TrainJob).validate_python(spec | {"options": options, "inputs": inputs}), workspace)


class RebuiltRun(Restored):
    def __init__(self, run: Run, workspace: Workspace, device: str) -> None:
        super().__init__(context := _context(run, workspace, device))
        self.classes, self.splits = self.inputs.classes, find_splits(context, self.inputs)
        on = self.trainer.device

        def backbone() -> Embed:
            from noisylab.analysis.backbone import RunBackbone  # timm takes seconds to import

            return RunBackbone(run, Manifest(context.input("features")), workspace, on)

        value_range = ValueRange(**self.inputs.value_range) if self.inputs.value_range else None
        read = (
            partial(decode, value_range=value_range)
            if f"code.{FOLDER.unit}" in run.spec["identity"]
            else decode_strictly
        )
        self.transform = RunTransform(self.inputs.inputs, ShardedSplit(context.input("clean")).shape, read, backbone)

    def network(self) -> RunNetwork:
        return RunNetwork(self.trainer.methods).eval()
