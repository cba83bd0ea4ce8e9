"""A finished run in a user's own process, with the data and the code that its workspace has for it."""

from collections.abc import Sequence
from functools import partial

import torch
from pydantic import TypeAdapter
from torch import Tensor, nn

from noisylab.analysis.code import check_code, has_plugins, use_plugins
from noisylab.analysis.splits import find_splits
from noisylab.analysis.transform import Embed, RunTransform
from noisylab.config.params import Params
from noisylab.config.reading import read_params
from noisylab.datasets.images.decoder import decode, decode_strictly
from noisylab.datasets.registry import FOLDER
from noisylab.datasets.value_range import ValueRange
from noisylab.errors import NoisylabError
from noisylab.methods.contract import Method
from noisylab.pipeline.jobs.context import Context
from noisylab.pipeline.jobs.training.restored import Restored
from noisylab.pipeline.keys.units import library_id
from noisylab.pipeline.store.specs import DONE, TrainJob
from noisylab.pipeline.store.workspace import PRIVATE, SHARDS, Workspace
from noisylab.results.run import Run
from noisylab.shards.manifest import Manifest
from noisylab.shards.read import ShardedSplit
from noisylab.utils.system import command_line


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
