"""Watching one call of `loss` for whatever a compiled step cannot do: reading values back, and overwriting state."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from noisylab.methods.contract import Method
from noisylab.testing.device_rules import depends_on_values, reads_only_on_a_cpu
from noisylab.testing.failure_hints import MASK
from noisylab.training.device import Overwrites

HOST_READS = {"tolist", "numpy", "cpu", "__array__", "__dlpack__", "__repr__"}
"""On the CPU these reach no operator."""


class Breach(Exception):
    """The loss does what a compiled step cannot."""


def _waits(name: str) -> Breach:
    return Breach(f"the loss calls {name}, {MASK}")


class _Operators(Overwrites):
    excused = False

    def __torch_dispatch__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if depends_on_values(function, args) and not self.excused:
            raise _waits(function.overloadpacket.__name__)
        result = super().__torch_dispatch__(function, types, args, kwargs)
        if self.found:
            raise Breach(
                f"the loss reads and then writes '{min(self.found)}': use a SampleTable, or write before reading"
            )
        return result


class _Calls(TorchFunctionMode):
    def __init__(self, operators: _Operators) -> None:
        super().__init__()
        self.operators = operators

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(function, "__name__", None) in HOST_READS:
            raise _waits(function.__name__)
        self.operators.excused = reads_only_on_a_cpu(function, args, kwargs or {})
        try:
            return function(*args, **kwargs or {})
        except Breach:
            if function is torch.nn.functional.one_hot:
                raise Breach("one_hot without the count of classes makes a GPU wait: pass task.classes") from None
            raise
        finally:
            self.operators.excused = False


@contextmanager
def watching(method: Method) -> Iterator[None]:
    """Raises Breach at the first breach in the block."""
    with _Operators(method) as operators, _Calls(operators):
        yield
