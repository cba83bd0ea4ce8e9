"""A simulated CUDA device: the data stays on the CPU, and a tag on its storage says where it would lie.

It finds tensors on the wrong device, and values that are read back. It says nothing of kernels, speed or compiled
code: `torch.compile` returns its function, autocast has the CPU's rules, and only this thread sees the tags.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode, _get_current_function_mode_stack
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.weak import WeakIdKeyDictionary

from noisylab.testing.cuda_stand_ins import CUDA, stand_ins
from noisylab.testing.device_rules import (
    LOOK_ONLY_AT_SHAPES,
    depends_on_values,
    misplaced,
    reads_only_on_a_cpu,
    tensors_in,
)

__all__ = ["CUDA", "DeviceError", "HostRead", "NumpyError", "SimulatedGpu", "simulated_cuda"]

_ANSWERS = {"get device": CUDA, "get is_cuda": True, "get is_cpu": False, "get_device": 0}
_MOVES = {"to", "cuda", "cpu", "type", "type_as"}
_COPYING_CONSTRUCTORS = {"tensor", "as_tensor", "asarray", "new_tensor"}
_TO_NUMPY = {"numpy", "__array__"}
_READ_WITH_NO_OPERATOR = {"tolist", "__repr__", "__format__", "__reduce_ex__"}


class DeviceError(RuntimeError):
    """What CUDA would refuse. `tensors` are the ones on the CPU that caused it."""

    def __init__(self, message: str, tensors: Sequence[Tensor] = ()) -> None:
        super().__init__(message)
        self.tensors = tensors


class NumpyError(DeviceError, TypeError):
    pass


class HostRead(DeviceError):
    """A value was read back within `SimulatedGpu.no_host_reads`."""


def _name(function: Any) -> str:
    name = getattr(function, "__name__", "")
    return f"{name.strip('_')} {function.__self__.__name__}" if name in ("__get__", "__set__") else name


def _memory_of(tensor: Tensor) -> Any:
    tensor = torch.func.debug_unwrap(tensor)
    return tensor.untyped_storage() if tensor.layout == torch.strided else tensor


def _is_cuda(device: Any) -> bool:
    return isinstance(device, int) or torch.device(device).type == "cuda"


class _Kernels(TorchDispatchMode):
    """Sees the operators of one call on the GPU: whether one makes the host wait, and which ones draw."""

    def __init__(self, generator: torch.Generator, on_host: Sequence[Tensor]) -> None:
        super().__init__()
        self.generator, self.on_host, self.waited = generator, on_host, False

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if depends_on_values(operator, args) or operator is torch.ops.aten._linalg_check_errors.default:
            decisive = args[1] if operator.__name__.startswith("index") else args[0]
            self.waited |= not all(any(one is other for other in self.on_host) for one in tensors_in(decisive))
        if torch.Tag.nondeterministic_seeded not in operator.tags:
            return operator(*args, **kwargs)
        own = torch.default_generator.get_state()
        torch.default_generator.set_state(self.generator.get_state())
        try:
            return operator(*args, **kwargs)
        finally:
            self.generator.set_state(torch.default_generator.get_state())
            torch.default_generator.set_state(own)


class SimulatedGpu(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self.host_reads = 0
        """How many calls have made the host wait for a value on the GPU."""
        self.generator = torch.Generator()
        self._tagged = WeakIdKeyDictionary()
        self._may_read = self._checks_devices = True

    def holds(self, tensor: Tensor) -> bool:
        with torch._C.DisableTorchFunction():
            return _memory_of(tensor) in self._tagged

    @contextmanager
    def no_host_reads(self) -> Iterator[None]:
        """Raises HostRead where the block first reads a value back."""
        before, self._may_read = self._may_read, False
        try:
            yield
        finally:
            self._may_read = before

    @contextmanager
    def _in_backward(self) -> Iterator[None]:
        """The engine's gradients have no tags, so the Python code that it calls is run but not judged."""
        before, self._checks_devices = self._checks_devices, False
        try:
            with self:
                yield
        finally:
            self._checks_devices = before

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = _name(function), dict(kwargs or {})
        if name.startswith("get ") or name in _ANSWERS:
            return self._attribute(name, function, args[0])
        if name in _MOVES and args and isinstance(args[0], Tensor):
            return self._move(name, function, args, kwargs)
        kwargs.pop("pin_memory", None)
        given = list(tensors_in([*args, *kwargs.values()]))
        on_host = [tensor for tensor in given if not self.holds(tensor)]
        from_card, device = len(on_host) < len(given), kwargs.get("device")
        to_card = from_card if device is None else _is_cuda(device)
        if device is not None and to_card:
            kwargs["device"] = "cpu"
        if (generator := kwargs.get("generator")) is not None and _is_cuda(generator.device) != to_card:
            wanted = "cuda" if to_card else "cpu"
            raise DeviceError(f"Expected a '{wanted}' device type for generator but found '{generator.device.type}'")
        if not (from_card or to_card):
            return function(*args, **kwargs)
        if name in _COPYING_CONSTRUCTORS:
            return self._construct(name, function, args, kwargs, device)
        if name in _TO_NUMPY and not kwargs.get("force"):
            raise NumpyError("can't convert cuda:0 device type tensor to numpy. Use Tensor.cpu() first.")
        if from_card and on_host and device is None and self._checks_devices:
            if strays := misplaced(name, args, kwargs, self.holds):
                problem = f"Expected all tensors to be on the same device, but {name} got cuda:0 and cpu"
                raise DeviceError(problem, strays)
            to_card = name not in LOOK_ONLY_AT_SHAPES or self.holds(given[0])
        return self._call(name, function, args, kwargs, on_host, to_card)

    def _call(self, name: str, function: Any, args: Any, kwargs: Any, on_host: list[Tensor], to_card: bool) -> Any:
        if name in ("backward", "grad"):
            result = function(*args, **kwargs)
        else:
            with _Kernels(self.generator, on_host) as kernels:
                result = function(*args, **kwargs)
            copied_back = name in ("copy_", "__setitem__") and not self.holds(args[0])
            waited = kernels.waited and not reads_only_on_a_cpu(function, args, kwargs)
            if waited or copied_back or name in _READ_WITH_NO_OPERATOR or name in _TO_NUMPY:
                self._read(name)
        if to_card:
            for tensor in tensors_in(result):
                if not any(_memory_of(tensor) is _memory_of(other) for other in on_host):
                    self._tagged[_memory_of(tensor)] = True
        return result

    def _read(self, name: str) -> None:
        self.host_reads += 1
        if not self._may_read:
            raise HostRead(f"{name} reads a value back from the GPU")

    def _attribute(self, name: str, function: Any, tensor: Tensor) -> Any:
        if name in _ANSWERS and self.holds(tensor):
            return _ANSWERS[name]
        value = function(tensor)
        if isinstance(value, Tensor) and self.holds(tensor):  # The engine makes `grad` with no tag.
            self._tagged[_memory_of(value)] = True
        return value

    def _placed(self, name: str, result: Tensor, source: Tensor | None, to_card: bool) -> Tensor:
        """`result` may share memory with `source`, or without one with an array. On another device it must not."""
        if source is None:
            result = result.detach().clone().requires_grad_(result.requires_grad)
        elif self.holds(source) != to_card:
            if not to_card:
                self._read(name)
            if _memory_of(result) is _memory_of(source):
                result = result.clone()
        if to_card:
            self._tagged[_memory_of(result)] = True
        return result

    def _construct(self, name: str, function: Any, args: Any, kwargs: Any, device: Any) -> Tensor:
        """A tensor from a tensor, an array, or a list whose tensors are each read as a number."""
        *like, data = args[: 2 if name == "new_tensor" else 1] or [None]
        data = kwargs.get("data", data)
        source = data if isinstance(data, Tensor) else None
        if source is None and any(self.holds(tensor) for tensor in tensors_in(data)):
            self._read(name)
        to_card = _is_cuda(device) if device is not None else any(map(self.holds, tensors_in(like or source)))
        return self._placed(name, function(*args, **kwargs), source, to_card)

    def _move(self, name: str, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        tensor, *rest = args
        named = [kwargs[key] for key in ("device", "other", "dtype") if key in kwargs]
        target: Any = [*rest, *named, None][0]
        to_card = self.holds(tensor)
        if name in ("cuda", "cpu"):
            result, to_card = tensor, name == "cuda"
        elif name == "type" and target is None:
            return tensor.type().replace("torch.", "torch.cuda." if to_card else "torch.")
        elif name == "type" and not isinstance(target, torch.dtype):
            kind = target if isinstance(target, str) else f"{target.__module__}.{target.__name__}"
            result, to_card = tensor.type(kind.replace(".cuda", "")), ".cuda" in kind
        else:
            if isinstance(target, Tensor):
                to_card = self.holds(target)
            elif isinstance(target, str | int | torch.device) and (to_card := _is_cuda(target)):
                rest, kwargs = (["cpu", *rest[1:]], kwargs) if rest else (rest, kwargs | {"device": "cpu"})
            result = function(tensor, *rest, **kwargs)
        return self._placed(name, result, tensor, to_card)


@contextmanager
def simulated_cuda(*, memory: int = 16 * 10**9, bfloat16: bool = True) -> Iterator[SimulatedGpu]:
    """Within the block torch has one GPU, with `memory` bytes. Afterwards its tensors are plain ones on the CPU.

    A block within another gets the outer one's GPU.
    """
    for mode in _get_current_function_mode_stack():
        if isinstance(mode, SimulatedGpu):
            yield mode
            return
    card = SimulatedGpu()
    with stand_ins(card.generator, memory, bfloat16, card._in_backward), card:
        yield card
