"""Telling a method's author which line broke a rule, and what cures a tensor on the wrong device."""

import contextlib
import traceback
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from noisylab.methods.contract import Method
from noisylab.testing.simulated_cuda import DeviceError, HostRead, NumpyError

MASK = "which makes a GPU wait: multiply by a mask instead of indexing with it, and keep values in tensors"
_TESTING = Path(__file__).parent
_NEVER_AT_FAULT = (_TESTING, Path(torch.__file__).parent, Path(np.__file__).parent, Path(contextlib.__file__))


def lines_of(error: BaseException) -> str:
    """The author's innermost two lines, since a helper's may be sound. Without any, the library's innermost."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not _lies_in(frame, *_NEVER_AT_FAULT)]
    shown = [frame for frame in frames if not _lies_in(frame, _TESTING.parent)][-2:] or frames[-1:]
    return "".join(f"\n  {frame.filename}, line {frame.lineno}, in {frame.name}: {frame.line}" for frame in shown)


def _lies_in(frame: traceback.FrameSummary, *places: Path) -> bool:
    return any(map(Path(frame.filename).is_relative_to, places))


def _held(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """The tensors and modules in a plain attribute."""
    if isinstance(value, Tensor | nn.Module):
        yield name, value
    elif isinstance(value, list | tuple | dict):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _held(f"{name}[{key!r}]", item)


def _cures(method: Method) -> Iterator[tuple[Tensor | None, str]]:
    """Each tensor that the method can reach, and what to do if it lies on the CPU."""
    for name in ("labels", "true_matrix"):
        yield getattr(method.task, name), f"`task.{name}` stays on the CPU: copy it to a buffer in __init__"
    for name, tensor in (*method.named_parameters(), *method.named_buffers()):
        yield tensor, f"`{name}` was made after __init__: move it with .to(self.kept.device), or copy into the old one"
    for path, module in method.named_modules(prefix="self"):
        plain = [key for key in vars(module) if key not in ("_parameters", "_buffers", "_modules")]
        for name, value in (held for key in plain for held in _held(f"{path}.{key}", vars(module)[key])):
            if isinstance(value, nn.Module):
                for tensor in value.state_dict().values():
                    yield tensor, f"`{name}` is not a submodule, so it stays on the CPU: put it in an nn.ModuleList"
            else:
                yield value, f"`{name}` is a plain attribute on the CPU: use register_buffer, and write it with copy_"


def _cure(strays: Sequence[Tensor], methods: Sequence[Method], returned: Mapping[str, Any]) -> str:
    memory = {tensor.untyped_storage().data_ptr() for tensor in strays}
    cures = [cure for method in methods for cure in _cures(method)]
    cures += [(value, f"`{hook}` must give a tensor on the method's device") for hook, value in returned.items()]
    for tensor, cure in cures:
        if isinstance(tensor, Tensor) and tensor.untyped_storage().data_ptr() in memory:
            return cure
    return (
        f"a tensor of shape {tuple(strays[0].shape)} lies on the CPU: make it with device=, such as"
        " device=self.kept.device, or keep it in a buffer"
    )


def explain(error: DeviceError, methods: Sequence[Method], returned: Mapping[str, Any]) -> str:
    """`returned` has what each hook gave last."""
    if isinstance(error, HostRead):
        cure = "to check it: call its _ex form, such as inv_ex" if "linalg" in str(error) else MASK
        return f"within a step {error}, {cure}"
    if isinstance(error, NumpyError):
        return "on a GPU, NumPy cannot take this tensor: call .cpu() first, or stay in torch"
    if not error.tensors:
        return f"on a GPU this fails ({error}): leave the generator out, since the loop seeds torch's own"
    return f"on a GPU this mixes devices, because {_cure(error.tensors, methods, returned)}"
