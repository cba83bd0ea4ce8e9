"""Noticing that a step which should be compiled is not. The loop and torch both go on without raising."""

import logging
import sys
import textwrap
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

import torch
from torch._dynamo.utils import counters

from noisylab.methods.contract import Batch, Method
from noisylab.training.device import GradientStep

NO_ROOM = "the GPU has no room to compile it"


class _Causes(logging.Handler):
    """The loop logs only the first line of the error that it is handling, and a compiler's cause comes later."""

    def __init__(self) -> None:
        super().__init__()
        self.causes: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        if error := sys.exception():
            traceback.print_exception(error)
            self.causes.append(textwrap.shorten(f"{type(error).__name__}: {error}", 300))


@contextmanager
def fallbacks(method: type[Method]) -> Iterator[list[str]]:
    """Gives a list that ends up with a sentence for each way in which the block's steps fell short of one graph.

    Only the steps of a `GradientStep` that has a compiler count, and of those only batches of the usual shape.
    """
    problems: list[str] = []
    step, build, loss = GradientStep.__call__, GradientStep.__init__, method.loss
    compiling: list[GradientStep] = []
    steps = fallen = eager = 0

    def noted_build(self: GradientStep, backend: str | None, *others: Any, **options: Any) -> None:
        build(self, backend, *others, **options)
        if backend is not None:
            compiling.append(self)

    def noted_loss(self: Method, batch: Batch) -> torch.Tensor:
        nonlocal eager
        if not torch.compiler.is_compiling():
            eager += 1
        return loss(self, batch)

    def noted_step(self: GradientStep, instance: Method, batch: Batch, **how: bool) -> torch.Tensor:
        nonlocal steps, fallen
        before, result = eager, step(self, instance, batch, **how)
        if how["usual_shape"] and self in compiling and isinstance(instance, method):
            steps, fallen = steps + 1, fallen + (eager > before)
            if not how.get("roomy", True) and NO_ROOM not in said.causes:
                said.causes.append(NO_ROOM)
        return result

    torch._dynamo.reset()
    counters.clear()
    log, said = logging.getLogger(GradientStep.__module__), _Causes()
    log.addHandler(said)
    try:
        with (
            mock.patch.multiple(GradientStep, __init__=noted_build, __call__=noted_step),
            mock.patch.object(method, "loss", noted_loss),
        ):
            yield problems
    finally:
        log.removeHandler(said)
    if fallen or not steps:
        causes = "".join(f" ({cause})" for cause in said.causes)
        problems.append(f"only {steps - fallen} of {steps} steps ran compiled{causes}")
    problems += [f"the graph breaks: {reason.strip().splitlines()[0]}" for reason in counters["graph_break"]]
    if counters["inductor"]["cudagraph_skips"]:
        problems.append("it ran without CUDA graphs; the log has torch's reason")
