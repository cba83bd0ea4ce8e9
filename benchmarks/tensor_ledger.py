"""Adding up the memory of live tensors, while a network of any size runs at no cost."""

import weakref
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from noisylab.testing.device_rules import tensors_in

_SOURCES = (torch.ops.aten.empty.memory_format, torch.ops.aten.lift_fresh.default)


def _signature(value: Any) -> Any:
    if isinstance(value, Tensor):
        return value.shape, value.stride(), value.dtype
    return tuple(map(_signature, value)) if isinstance(value, list | tuple) else value


def _like(tensor: Tensor, device: str) -> Tensor:
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device=device)


class Ledger(TorchDispatchMode):
    """Counts every tensor that an operator makes, for as long as its storage lives.

    With `hollow`, images, filters and all that follows from them have a shape and no values, and what they give with
    fewer than three axes, such as logits, is made up. `scales` has a factor for tensors with an axis of some length.
    """

    def __init__(self, scales: Mapping[int, float] = {}, *, hollow: bool = True) -> None:
        super().__init__()
        self.live = self.peak = 0
        self._scales, self._hollowing = scales, hollow
        self._hollow: weakref.WeakSet[torch.UntypedStorage] = weakref.WeakSet()
        self._shapes: dict[Any, Any] = {}
        self._generator = torch.Generator().manual_seed(0)

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        with torch._C.DisableTorchFunction():
            given = {tensor.untyped_storage() for tensor in tensors_in([args, list(kwargs.values())])}
            aliases = operator.is_view or torch.Tag.inplace_view in operator.tags or "unsafe_view" in operator.__name__
            skipped = not aliases and any(storage in self._hollow for storage in given)
            result = self._imagined(operator, args, kwargs) if skipped else operator(*args, **kwargs)
            for tensor in tensors_in(result):
                storage = tensor.untyped_storage()
                if self._hollowing and (tensor.ndim > 2 if skipped else tensor.ndim == 4 and operator in _SOURCES):
                    self._hollow.add(storage)
                if storage not in given:
                    scale = max((self._scales.get(length, 1) for length in tensor.shape), default=1)
                    self._add(size := round(scale * storage.nbytes()))
                    weakref.finalize(storage, self._add, -size).atexit = False
        return result

    def _add(self, size: int) -> None:
        self.live += size
        self.peak = max(self.peak, self.live)

    def _imagined(self, operator: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if operator.overloadpacket.__name__.endswith("_"):
            return args[0] if operator._schema.returns else None
        key = operator, _signature(args), _signature(list(kwargs.items()))
        if key not in self._shapes:
            empty, options = tree_map_only(Tensor, lambda tensor: _like(tensor, "meta"), (args, kwargs))
            self._shapes[key] = operator(*empty, **options | ({"device": "meta"} if "device" in options else {}))
        shapes = self._shapes[key]
        return self._made_up(shapes) if isinstance(shapes, Tensor) else tuple(map(self._made_up, shapes))

    def _made_up(self, shape: Tensor | None) -> Tensor | None:
        if shape is None:
            return None
        tensor = _like(shape, "cpu")
        if tensor.ndim > 2:
            return tensor
        return tensor.uniform_(generator=self._generator) if tensor.is_floating_point() else tensor.fill_(1)
