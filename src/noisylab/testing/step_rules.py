"""Watching one call of `loss` for whatever a compiled step cannot do: reading values back, and overwriting state."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from noisylab.methods.contract import Method

HOST_READS = {"tolist", "numpy", "cpu", "__array__", "__dlpack__", "__repr__"}
"""On the CPU these reach no operator."""


def _waits(name: str) -> AssertionError:
    return AssertionError(f"the loss calls {name}, which makes a GPU wait: mask, do not index")


def _depends_on_values(operator: Any, args: Any) -> bool:
    """Whether the result is a Python value, or has a shape that the values decide."""
    name = operator.overloadpacket.__name__
    if name.startswith("index"):
        return any(getattr(x, "dtype", None) == torch.bool for x in tree_leaves(args[1:2]))
    tagged = torch.Tag.data_dependent_output in operator.tags or torch.Tag.dynamic_output_shape in operator.tags
    return tagged or "unique" in name


class _Calls(TorchFunctionMode):
    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(function, "__name__", None) in HOST_READS:
            raise _waits(function.__name__)
        return function(*args, **kwargs or {})


class _Operators(TorchDispatchMode):
    def __init__(self, method: Method) -> None:
        super().__init__()
        state = [*method.named_buffers(), *method.named_parameters()]
        self.state = {tensor.untyped_storage().data_ptr(): name for name, tensor in state if tensor.numel()}
        self.read: set[str] = set()

    def _state_in(self, values: Any) -> set[str]:
        tensors = [value for value in tree_leaves(values) if isinstance(value, torch.Tensor)]
        return {name for tensor in tensors if (name := self.state.get(tensor.untyped_storage().data_ptr()))}

    def __torch_dispatch__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, declared = kwargs or {}, function._schema.arguments
        if _depends_on_values(function, args):
            raise _waits(function.overloadpacket.__name__)
        if not function.is_view:
            given = {argument.name: value for argument, value in zip(declared, args, strict=False)} | kwargs
            written = {argument.name for argument in declared if argument.alias_info and argument.alias_info.is_write}
            if spoilt := self.read & self._state_in([given.get(name) for name in written]):
                raise AssertionError(
                    f"the loss reads and then writes '{min(spoilt)}': use a SampleTable, or write before reading"
                )
            self.read |= self._state_in([value for name, value in given.items() if name not in written])
        return function(*args, **kwargs)


@contextmanager
def watching(method: Method) -> Iterator[None]:
    """Raises AssertionError at the first breach in the block."""
    with _Operators(method), _Calls():
        yield
