"""Noticing a loss that writes to state which it has read. Compiled, it gives a wrong gradient and no error."""

from typing import Any

from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves


class Overwrites(TorchDispatchMode):
    """Within its block, `found` gathers the names of the buffers and parameters that are read and then written."""

    def __init__(self, method: nn.Module) -> None:
        super().__init__()
        state = [*method.named_buffers(), *method.named_parameters()]
        self._state = {tensor.untyped_storage().data_ptr(): name for name, tensor in state if tensor.numel()}
        self._read: set[str] = set()
        self.found: set[str] = set()

    def _state_in(self, values: Any) -> set[str]:
        tensors = [value for value in tree_leaves(values) if isinstance(value, Tensor) and not value.is_sparse]
        return {name for tensor in tensors if (name := self._state.get(tensor.untyped_storage().data_ptr()))}

    def __torch_dispatch__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, declared = kwargs or {}, function._schema.arguments
        if not function.is_view:
            given = {argument.name: value for argument, value in zip(declared, args, strict=False)} | kwargs
            written = {argument.name for argument in declared if argument.alias_info and argument.alias_info.is_write}
            self.found |= self._read & self._state_in([given.get(name) for name in written])
            self._read |= self._state_in([value for name, value in given.items() if name not in written])
        return function(*args, **kwargs)
