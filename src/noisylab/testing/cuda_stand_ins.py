"""Replacements for the parts of torch that would ask a driver, or behave otherwise without one."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import torch
from torch.utils import checkpoint
from torch.utils.data import DataLoader

CUDA = torch.device("cuda", 0)
NAME = "simulated GPU"
_Generator: Any = torch.Generator


class _AnyGenerator(type(_Generator)):  # type: ignore[misc]
    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, _Generator)


class _DeviceGenerator(_Generator, metaclass=_AnyGenerator):
    """Draws on the CPU, and says that it lies where it was asked for."""

    device = torch.device("cpu")

    def __new__(cls, device: Any = "cpu") -> Any:
        return super().__new__(cls) if torch.device(device).type == "cuda" else _Generator(device)

    def __init__(self, device: Any = "cpu") -> None:
        self.device = CUDA


def _always(answer: object) -> Callable[..., Any]:
    return lambda *_, **__: answer


def _cuda_functions(generator: torch.Generator, memory: int, bfloat16: bool) -> dict[str, Any]:
    major = 8 if bfloat16 else 7
    answers = {
        "is_available": True,
        "device_count": 1,
        "current_device": 0,
        "get_device_name": NAME,
        "get_device_capability": (major, 0),
        "get_arch_list": [f"sm_{major}0"],
        "get_device_properties": SimpleNamespace(name=NAME, total_memory=memory, major=major, minor=0),
        "mem_get_info": (memory, memory),
        "is_current_stream_capturing": False,
        "device": nullcontext(),
    } | dict.fromkeys(("init", "set_device", "synchronize", "empty_cache", "reset_peak_memory_stats"))
    return {
        **{name: _always(answer) for name, answer in answers.items()},
        "is_bf16_supported": lambda including_emulation=True: bfloat16 or including_emulation,
        "manual_seed": generator.manual_seed,
        "manual_seed_all": generator.manual_seed,
        "get_rng_state": lambda device=None: generator.get_state(),
        "set_rng_state": lambda state, device=None: generator.set_state(state),
    }


@contextmanager
def _replaced(owner: Any, name: str, stand_in: Callable[..., Any]) -> Iterator[None]:
    """A module that is first imported meanwhile may keep the replacement, which afterwards is the original."""
    original = getattr(owner, name)
    current = stand_in
    try:
        with patch.object(owner, name, lambda *args, **kwargs: current(*args, **kwargs)):
            yield
    finally:
        current = original


@contextmanager
def stand_ins(
    generator: torch.Generator, memory: int, bfloat16: bool, in_backward: Callable[[], AbstractContextManager[None]]
) -> Iterator[None]:
    """`generator` is the GPU's own. Backward passes run within `in_backward()`."""
    import torch._dynamo  # Now, since it takes note of torch's functions when it is imported.

    start_autocast, start_loader = torch.autocast.__init__, DataLoader.__init__
    run_backward = torch.autograd._engine_run_backward

    def autocast(self: Any, device_type: str, dtype: Any = None, *args: Any, **kwargs: Any) -> None:
        if device_type == "cuda":
            device_type, dtype = "cpu", dtype or torch.float16
        start_autocast(self, device_type, dtype, *args, **kwargs)

    def loader(self: Any, *args: Any, **kwargs: Any) -> None:
        start_loader(self, *args, **kwargs)
        self.pin_memory = False

    def backward(*args: Any, **kwargs: Any) -> Any:
        with in_backward():
            return run_backward(*args, **kwargs)

    replacements: list[tuple[Any, str, Any]] = [
        *((torch.cuda, name, function) for name, function in _cuda_functions(generator, memory, bfloat16).items()),
        (torch.accelerator, "current_accelerator", _always(None)),
        (torch.autocast, "__init__", autocast),
        (DataLoader, "__init__", loader),
        (torch.Tensor, "pin_memory", torch.clone),  # Feeds pin in threads that the simulation does not see.
        (torch.autograd, "_engine_run_backward", backward),
        (torch, "compile", lambda function=None, **_: (lambda later: later) if function is None else function),
        (torch.compiler, "cudagraph_mark_step_begin", _always(None)),
    ]
    with ExitStack() as stack:
        for replacement in replacements:
            stack.enter_context(_replaced(*replacement))
        stack.enter_context(patch.object(torch, "Generator", _DeviceGenerator))
        stack.enter_context(patch.object(torch.cuda, "_initialized", True))
        # Checkpointing would compare devices, of which it notes one within a call, where no tag is seen.
        stack.enter_context(patch.dict(checkpoint._allowed_determinism_checks_to_fns, default=lambda x: x.shape))
        stack.callback(setattr, torch.backends.cudnn, "benchmark", torch.backends.cudnn.benchmark)
        yield
