"""The contract that every method must keep. A check raises AssertionError and says what to mend."""

import dataclasses
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from noisylab.methods.contract import Batch, Epoch, Method, Steps
from noisylab.testing.failure_hints import explain, lines_of
from noisylab.testing.simulated_cuda import CUDA, DeviceError, simulated_cuda
from noisylab.testing.step_rules import Breach, watching
from noisylab.testing.toy import CPU, SIDE, images_of, toy_data
from noisylab.training.data.feeds import InputTransform, ResidentFeed
from noisylab.training.data.streaming import StreamingFeed
from noisylab.training.diagnostics import Truth
from noisylab.training.loop import Trainer

_GIVE_TENSORS = ("loss", "predict", "predict_noisy", "transition")

Make = Callable[..., Trainer]
"""`toy_trainer` with the method and its settings filled in."""


@contextmanager
def watched_gpu() -> Iterator[Callable[[Trainer], Trainer]]:
    """Gives a function that puts a trainer under watch on a simulated GPU.

    A tensor on the wrong device, or a step that reads values back, ends the block with an AssertionError.
    """
    methods: list[Method] = []
    returned: dict[str, Any] = {}

    def noted(hook: Callable[..., Any], name: str, *args: Any, **kwargs: Any) -> Any:
        returned[name] = hook(*args, **kwargs)
        return returned[name]

    def passes(own: Callable[[Epoch], Iterator[Steps]], epoch: Epoch) -> Iterator[Steps]:
        for steps in own(epoch):
            with card.no_host_reads():  # The loop takes these steps meanwhile: feed, loss, gradients and optimiser.
                yield steps

    def watch(trainer: Trainer) -> Trainer:
        methods[:] = trainer.methods
        for method in methods:
            method.passes = partial(passes, method.passes)  # type: ignore[method-assign]
            for name in _GIVE_TENSORS:
                setattr(method, name, partial(noted, getattr(method, name), name))
        return trainer

    try:
        with simulated_cuda() as card:
            yield watch
    except DeviceError as error:
        raise AssertionError(explain(error, methods, returned) + lines_of(error)) from error


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise AssertionError(problem)


def finished(trainer: Trainer, case: str = "an easy task") -> Trainer:
    trainer.run()
    status = trainer.results()[0]["status"]
    _require(status == "done", f"on {case}, the run does not finish: {'; '.join(trainer.progress.warnings)}")
    return trainer


def _require_alike(first: Trainer, second: Trainer, problem: str) -> None:
    ours, theirs = first.weights(), second.weights()
    _require(all(torch.allclose(ours[name], theirs[name], rtol=0, atol=0, equal_nan=True) for name in ours), problem)


def learns(make: Make) -> None:
    accuracy = finished(make(toy_data(96, rate=0.1, augment="none"), epochs=8)).progress.history[-1]["test"]["test"]
    _require(accuracy >= 70, f"it reaches only {accuracy:.0f} % on an easy task")


def is_deterministic(make: Make) -> None:
    problem = "two runs with one seed differ: draw from torch's generator or from epoch.rng, and from no other"
    _require_alike(finished(make()), finished(make()), problem)


def resumes(make: Make) -> None:
    problem = "a resumed run differs from an uninterrupted one: keep state in a buffer, parameter or submodule"
    whole = finished(make())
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
    finished(make(toy_data(33, present=3), widths=(4, 4, 4)), "a last batch of one and a class with no samples")
    finished(make(toy_data(rate=0.94)), "labels that are nearly all wrong")
    images, transform = np.full((32, SIDE, SIDE, 3), 128, np.uint8), InputTransform((0.5,) * 3, (0.3,) * 3, SIDE)
    alike = ResidentFeed(images, np.zeros(32, int), transform, CPU)
    finished(make(dataclasses.replace(toy_data(32), train=alike)), "identical samples, whose losses are all equal")


def streams(make: Make, device: torch.device = CPU) -> None:
    labels, transform = np.arange(40) % 4, InputTransform((0.3,) * 3, (0.3,) * 3, SIDE, "resized_crop")
    train = StreamingFeed(images_of(labels, np.random.default_rng(1), 12).__getitem__, labels, transform, device)
    data = dataclasses.replace(toy_data(device=device), train=train, truth=Truth(), validation=None)
    finished(make(data, epoch_samples=32), "streamed, balanced epochs with unknown noise and no validation data")


def is_blind(make: Make) -> None:
    plain, data = finished(make()), toy_data()
    data.tests["test"].labels.copy_(data.tests["test"].labels.roll(1))
    if not plain.methods[0].privileged(plain.methods[0].settings):
        data = dataclasses.replace(data, truth=Truth())
    blind, problem = finished(make(data)), "the test labels or the true noise change the training"
    _require_alike(blind, plain, problem)
    _require(blind.results()[0]["selected_epoch"] == plain.results()[0]["selected_epoch"], problem)


def can_be_compiled(make: Make) -> None:
    def watched(method: Method, batch: Batch) -> torch.Tensor:
        with watching(method):
            return type(method).loss(method, batch)

    trainer = make()
    for method in trainer.methods:
        method.loss = partial(watched, method)  # type: ignore[method-assign]
    try:
        finished(trainer)
    except Breach as error:
        raise AssertionError(f"{error}{lines_of(error)}") from error


def runs_on_a_gpu(make: Make) -> None:
    """In bfloat16 and with fused optimisers, whole and resumed; then streamed, where it is told nothing."""
    with watched_gpu() as watch:
        resumes(lambda: watch(make(toy_data(24, device=CUDA))))
        streams(lambda *args, **changes: watch(make(*args, **changes)), CUDA)


CHECKS = (learns, is_deterministic, resumes, stays_finite, streams, is_blind, can_be_compiled, runs_on_a_gpu)
