"""The base class of the losses. It checks their settings and inputs, and converts the logits to float32."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, ClassVar

import torch
from pydantic import ValidationError
from torch import Tensor, nn

from noisylab.errors import NoisylabError, suggest
from noisylab.methods.contract import Method


def _described(value: object) -> str:
    if isinstance(value, Tensor):
        return f"{value.dtype} of shape {tuple(value.shape)}"
    return f"a {type(value).__name__}"


def full_precision(logits: Tensor) -> torch.autocast:
    return torch.autocast(logits.device.type, enabled=False)


class Loss(nn.Module):
    """A loss takes the settings named in `accepts`. They have the same defaults and limits as in `method`."""

    method: ClassVar[type[Method]]
    accepts: ClassVar[tuple[str, ...]] = ()

    def __init__(self, classes: int, **settings: Any) -> None:
        super().__init__()
        self.classes = self._count("classes", classes, least=2)
        for name in settings:
            if name not in self.accepts:
                raise self._error(f"it has no setting '{name}'. {suggest(name, self.accepts)}")
        try:
            self.settings = self.method.resolve(self.method.Settings(**settings), self.classes)
        except ValidationError as error:
            first = error.errors()[0]
            raise self._error(f"{first['loc'][0]} is {first['input']!r}. {first['msg']}.") from None

    def extra_repr(self) -> str:
        return ", ".join([str(self.classes), *(f"{name}={getattr(self.settings, name)!r}" for name in self.accepts)])

    def _error(self, problem: str) -> NoisylabError:
        return NoisylabError(f"{type(self).__name__}: {problem}")

    def _count(self, name: str, value: Any, least: int) -> int:
        if not isinstance(value, Integral) or int(value) < least:
            raise self._error(f"{name} must be a whole number of {least} or more, and is {value!r}")
        return int(value)

    def _share(self, name: str, value: float) -> float:
        if isinstance(value, str) or not 0 <= value <= 1:
            raise self._error(f"{name} must be a number from 0 to 1, and is {value!r}")
        return value

    def _logits(self, logits: Tensor) -> Tensor:
        floats = isinstance(logits, Tensor) and logits.is_floating_point()
        if not (floats and logits.ndim == 2 and len(logits) and logits.shape[1] == self.classes):
            raise self._error(f"logits must be floats of shape (B, {self.classes}), and are {_described(logits)}")
        for state in (*self.parameters(), *self.buffers()):
            if state.dtype != torch.float32:
                raise self._error(f"its state must stay float32, and is {state.dtype}. Cast only the network.")
            if state.device != logits.device:
                raise self._error(f"it is on {state.device}, and the logits on {logits.device}. Move it with .to().")
        return logits.float()

    def _numbers(self, name: str, numbers: Any, logits: Tensor, limit: int) -> Tensor:
        """Check that each row of `logits` has an integer below `limit`, and return them as int64 on that device."""
        rows = logits.shape[-2]
        whole = isinstance(numbers, Tensor) and not numbers.is_floating_point() and numbers.dtype != torch.bool
        if not whole or numbers.shape != (rows,):
            raise self._error(
                f"{name} must be a tensor of {rows} integers, one for each row, not {_described(numbers)}"
            )
        numbers = numbers.long()
        inside, rule = (numbers >= 0) & (numbers < limit), f"{name} must be from 0 to {limit - 1}"
        if torch.compiler.is_compiling() or numbers.is_cuda:
            torch._assert_async(inside.all(), rule)  # Reading the answer would make the host wait in every step.
        elif not inside.all():
            raise self._error(f"{rule}, not {int(numbers[~inside][0])}")
        return numbers.to(logits.device, non_blocking=numbers.is_cpu)

    def _checked(self, logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        logits = self._logits(logits)
        return logits, self._numbers("labels", labels, logits, self.classes)

    def _checked_members(
        self, logits: Tensor | Sequence[Tensor], labels: Tensor, members: int | None = None
    ) -> tuple[Tensor, Tensor]:
        """Check several networks' logits, and return their (M, B, C) log-probabilities and the labels."""
        several = logits.ndim == 3 if isinstance(logits, Tensor) else isinstance(logits, list | tuple)
        if not several or not len(logits) or len(logits) != (members or len(logits)):
            found = f"{len(logits)} of them" if several else _described(logits)
            raise self._error(f"it takes a list of {members or 'the'} networks' logits, not {found}")
        each = [self._logits(one) for one in logits]
        if any(len(one) != len(each[0]) for one in each):
            raise self._error(f"the networks must see one batch, but have {[len(one) for one in each]} rows")
        return torch.stack(each).log_softmax(-1), self._numbers("labels", labels, each[0], self.classes)
