"""The contract that every method must keep. A check raises AssertionError and says what to mend."""

import dataclasses
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from noisylab.methods.contract import Batch, Method
from noisylab.testing.toy import CPU, SIDE, images_of, toy_data, toy_trainer
from noisylab.training.diagnostics import Truth
from noisylab.training.feeds import Preparation, ResidentFeed
from noisylab.training.loop import Trainer
from noisylab.training.streaming import StreamingFeed

Make = Callable[..., Trainer]
"""`toy_trainer` with the method and its settings filled in."""


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise AssertionError(problem)


def _finished(trainer: Trainer, case: str = "an easy task") -> Trainer:
    trainer.run()
    _require(not trainer.progress.diverged, f"on {case}, the loss or the weights are not finite")
    _require(np.isfinite(trainer.results()[1]["label_confidence"]).all(), f"on {case}, the predictions are not finite")
    return trainer


def _require_alike(first: Trainer, second: Trainer, problem: str) -> None:
    ours, theirs = first.weights(), second.weights()
    _require(all(torch.allclose(ours[name], theirs[name], rtol=0, atol=0, equal_nan=True) for name in ours), problem)


def learns(make: Make) -> None:
    accuracy = _finished(make(toy_data(96, rate=0.1, augment="none"), epochs=8)).progress.history[-1]["test"]["test"]
    _require(accuracy >= 70, f"it reaches only {accuracy:.0f} % on an easy task")


def is_deterministic(make: Make) -> None:
    problem = "two runs with one seed differ: draw from torch's generator or from epoch.rng, and from no other"
    _require_alike(_finished(make()), _finished(make()), problem)


def resumes(make: Make) -> None:
    problem = "a resumed run differs from a whole one: keep what outlives an epoch in a buffer, parameter or submodule"
    whole = _finished(make())
    with tempfile.TemporaryDirectory() as folder:
        checkpoint = Path(folder) / "checkpoint"
        while not make().run(checkpoint, stop=lambda: True):
            pass
        (reopened := make()).run(checkpoint)
    _require_alike(reopened, whole, problem)
    _require(
        (reopened.progress.history, reopened.results()[0]) == (whole.progress.history, whole.results()[0]), problem
    )


def stays_finite(make: Make) -> None:
    _finished(make(toy_data(33, present=3), widths=(4, 4, 4)), "a last batch of one and a class with no samples")
    _finished(make(toy_data(rate=0.94)), "labels that are nearly all wrong")
    images, preparation = np.full((32, SIDE, SIDE, 3), 128, np.uint8), Preparation((0.5,) * 3, (0.3,) * 3, SIDE)
    alike = ResidentFeed(images, np.zeros(32, int), preparation, CPU)
    _finished(make(dataclasses.replace(toy_data(32), train=alike)), "identical samples, whose losses are all equal")


def streams(make: Make) -> None:
    labels, preparation = np.arange(40) % 4, Preparation((0.3,) * 3, (0.3,) * 3, SIDE, "resized_crop")
    train = StreamingFeed(images_of(labels, np.random.default_rng(1), 12).__getitem__, labels, preparation, CPU)
    data = dataclasses.replace(toy_data(), train=train, truth=Truth(), validation=None)
    _finished(make(data, epoch_samples=32), "streamed, balanced epochs with unknown noise and no validation data")


def is_blind(make: Make) -> None:
    plain, data = _finished(make()), toy_data()
    data.tests["test"].labels.copy_(data.tests["test"].labels.roll(1))
    if not plain.methods[0].privileged(plain.methods[0].settings):
        data = dataclasses.replace(data, truth=Truth())
    blind, problem = _finished(make(data)), "the test labels or the true noise change the training"
    _require_alike(blind, plain, problem)
    _require(blind.results()[0]["selected_epoch"] == plain.results()[0]["selected_epoch"], problem)


class _StepWatch(TorchDispatchMode):
    """Fails at whatever a compiled step cannot do."""

    def __init__(self, method: Method) -> None:
        super().__init__()
        self.buffers = {buffer.untyped_storage().data_ptr(): name for name, buffer in method.named_buffers()}
        self.read: set[str] = set()

    def __torch_dispatch__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = function.overloadpacket.__name__
        masks = name.startswith("index") and any(
            getattr(x, "dtype", None) == torch.bool for x in tree_leaves(args[1:2])
        )
        reads = name in ("_local_scalar_dense", "nonzero", "masked_select", "equal") or "unique" in name
        _require(not (masks or reads), f"the loss calls {name}, which makes a GPU wait: mask, do not index")
        for position, value in enumerate(() if function.is_view else args):
            if isinstance(value, torch.Tensor) and (buffer := self.buffers.get(value.untyped_storage().data_ptr())):
                if position or not function._schema.is_mutable:
                    self.read.add(buffer)
                else:
                    _require(buffer not in self.read, f"the loss reads and then writes '{buffer}': use a SampleTable")
        return function(*args, **kwargs or {})


def can_be_compiled(make: Make) -> None:
    def watched(method: Method, batch: Batch) -> torch.Tensor:
        with _StepWatch(method):
            return type(method).loss(method, batch)

    trainer = make()
    for method in trainer.methods:
        method.loss = partial(watched, method)  # type: ignore[method-assign]
    _finished(trainer)


CHECKS = (learns, is_deterministic, resumes, stays_finite, streams, is_blind, can_be_compiled)


class _DrawOnCpu(TorchDispatchMode):
    """A GPU's generator gives other numbers, so for a comparison every draw is made on the CPU."""

    def __torch_dispatch__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if torch.Tag.nondeterministic_seeded not in function.tags or function._schema.is_mutable:
            return function(*args, **kwargs)
        device = kwargs.get("device") or args[0].device
        on_cpu = kwargs | ({"device": CPU} if "device" in kwargs else {})
        return tree_map_only(
            torch.Tensor,
            lambda t: t.to(device),
            function(*tree_map_only(torch.Tensor, torch.Tensor.cpu, args), **on_cpu),
        )


def difference_from_cpu(method: type[Method], device: torch.device) -> float:
    """The largest difference between an epoch's loss on `device` and on the CPU, in float32."""
    losses = []
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False), _DrawOnCpu():
        for place in (CPU, device):
            trainer = _finished(toy_trainer(method, toy_data(device=place), precision="float32"))
            losses.append([epoch["loss"] for epoch in trainer.progress.history])
    return float(np.abs(np.diff(losses, axis=0)).max())
