"""Watching whole runs on a simulated GPU for tensors on the wrong device, and for steps that read values back."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from noisylab.methods.contract import Epoch, Method, Steps
from noisylab.testing.failure_hints import explain, lines_of
from noisylab.testing.simulated_cuda import DeviceError, simulated_cuda
from noisylab.training.loop import Trainer

_GIVE_TENSORS = ("loss", "predict", "predict_noisy", "transition")


@contextmanager
def watched_gpu() -> Iterator[Callable[[Trainer], Trainer]]:
    """Gives a function that puts a trainer under watch. A breach ends the block with an AssertionError."""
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
