"""Methods whose loss depends on what the loop does between epochs."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from noisylab.errors import NoisylabError
from noisylab.methods.contract import Epoch, Method
from noisylab.methods.sample_table import SampleTable


def _noting_the_loop(start_epoch: Callable[..., None]) -> Any:
    @wraps(start_epoch)
    def noted(self: "Scheduled", *args: Any, **kwargs: Any) -> None:
        self._in_loop = True
        for part in self.modules():
            if isinstance(part, SampleTable):
                part.expects_commit = True
        start_epoch(self, *args, **kwargs)

    return noted


class Scheduled(Method):
    """Knows whether `start_epoch` has been called, even where a plug-in overrides it without calling its parent's."""

    _in_loop = False

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)

        def inherited(self: Any, epoch: Epoch) -> None:
            super(cls, self).start_epoch(epoch)

        owner = next(base for base in cls.__mro__ if "start_epoch" in vars(base))
        if owner is cls or not issubclass(owner, Scheduled):
            cls.start_epoch = _noting_the_loop(cls.start_epoch if owner is cls else inherited)  # type: ignore[method-assign]

    def require_epoch(self, phase: str = "") -> None:
        """Refuse to give the first epoch's loss for ever. `phase` is an attribute that may be set by hand instead."""
        if not self._in_loop and phase not in vars(self):
            raise NoisylabError(
                f"{type(self).__name__}.loss changes with the epoch, and start_epoch has not been called."
                " For a training loop of your own, use the modules of noisylab.losses: see docs/own-loop.md."
            )
