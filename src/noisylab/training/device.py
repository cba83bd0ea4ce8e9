"""Choosing the device, and the fast path on it: channels-last, reduced precision and compilation."""

import logging
import os
import platform
import re
import reprlib
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from noisylab.errors import NoisylabError
from noisylab.methods.contract import Batch, Method
from noisylab.utils.cpus import cpu_flags
from noisylab.utils.gpus import VISIBLE, NoGpuError, visible_gpus

log = logging.getLogger(__name__)
Result = TypeVar("Result")

HIDE_THE_GPU = f"set {VISIBLE} to -1"  # On Windows, an empty value would remove the variable.
ANOTHER_BUILD = "docs/clusters.md says how to install a PyTorch that fits a GPU"
NO_KERNELS = re.compile("no kernel image|unsupported toolchain")
BROKEN_DRIVER = re.compile("Error 80[34]")
"""The driver's library and its kernel module differ. There is a GPU, though nvidia-smi fails too."""


def find_device(
    wanted: str = "auto", *, warn: Callable[[str], object] = log.warning, choose_cpu: str = HIDE_THE_GPU
) -> torch.device:
    """`warn` hears of a GPU that has to be passed over. `choose_cpu` tells the user how to ask for the CPU."""
    if wanted == "cpu":
        return torch.device("cpu")
    available = torch.cuda.is_available()
    cause = _missing_kernels() if available else _why_unavailable()
    if cause is None:
        torch.backends.cudnn.benchmark = True
        return torch.device("cuda")
    has_card = available or visible_gpus(wanted) or (VISIBLE not in os.environ and BROKEN_DRIVER.search(cause))
    advice = f"To choose the CPU, {choose_cpu}; {ANOTHER_BUILD}."
    if wanted == "cuda":
        problem = "cannot use the one here" if has_card else "finds no GPU here"
        raise NoGpuError(f"a GPU was asked for, but PyTorch {problem}: {cause}. {advice}")
    if has_card:
        warn(f"a GPU is visible, but PyTorch cannot use it, so the CPU does the work: {cause}. {advice}")
    return torch.device("cpu")


def _why_unavailable() -> str:
    if torch.version.cuda is None and torch.version.hip is None:
        return f"torch {torch.__version__} is built without CUDA"
    try:
        torch.cuda.init()
    except (RuntimeError, AssertionError) as error:
        # Its first sentence names the cause, unless a numbered error follows.
        reason = re.search(r"Error \d+: [^.\n]*", str(error)) or re.match(r".*?(?=\. |\.?$|\n)", str(error))
        return f"{_build()} says '{reason[0] if reason else error}'"
    return f"{_build()} counts no device"


def _missing_kernels() -> str | None:
    """A build calls a GPU available even if it has no code for it. Only running some tells."""
    try:
        torch.ones(1, device="cuda").item()
    except (RuntimeError, AssertionError) as error:
        # Any other error, as of a busy or full GPU, may pass. It comes again where the work starts.
        if NO_KERNELS.search(str(error)):
            card, (major, minor) = torch.cuda.get_device_name(), torch.cuda.get_device_capability()
            return f"{_build()} has no kernels for the {card} (compute capability {major}.{minor})"
    return None


def _build() -> str:
    return f"torch {torch.__version__} for CUDA {torch.version.cuda or torch.version.hip}"


def describe(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"CPU ({platform.machine()}, {torch.backends.cpu.get_cpu_capability()})"


def uses_bfloat16(precision: str, device: torch.device) -> bool:
    if precision in ("auto", "fastest") and device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    if precision == "fastest":
        return torch.backends.mkldnn.is_available() and "avx512_bf16" in cpu_flags()
    return precision == "bfloat16"


class _SoundConvolutions(TorchFunctionMode):
    """Runs a padded convolution in float32 if its input is narrower than its stride, as a map of one pixel is.

    In bfloat16 on a CPU, torch fills a part of that convolution's weight gradient with whatever was in the memory.
    """

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func is torch.conv2d:
            given = dict(zip(("input", "weight", "bias", "stride", "padding"), args, strict=False)) | kwargs
            stride, padding = (_across(given.get(name, usual)) for name, usual in (("stride", 1), ("padding", 0)))
            if given["input"].shape[-1] < stride and padding not in (0, "valid"):
                with torch.autocast("cpu", enabled=False):
                    exact = func(*map(_in_float32, args), **{name: _in_float32(one) for name, one in kwargs.items()})
                return exact.bfloat16() if torch.is_autocast_enabled("cpu") else exact
        return func(*args, **kwargs)


def _across(argument: Any) -> Any:
    """The value along the width, of a convolution's argument that may have one for each axis."""
    return argument[-1] if isinstance(argument, tuple | list) else argument


def _in_float32(argument: Any) -> Any:
    return argument.float() if isinstance(argument, Tensor) else argument


class Network(nn.Module):
    """Runs its body in the chosen precision and gives float32 logits, so that every loss is computed in float32."""

    def __init__(self, body: nn.Module, bfloat16: bool) -> None:
        super().__init__()
        self.body = body if getattr(body, "needs_contiguous", False) else body.to(memory_format=torch.channels_last)
        self.reduced = bfloat16

    def forward(self, images: Tensor) -> Tensor:
        if not self.reduced:
            return self.body(images)
        learns_on_cpu = images.device.type == "cpu" and torch.is_grad_enabled()
        with (
            torch.autocast(images.device.type, torch.bfloat16),
            _SoundConvolutions() if learns_on_cpu else nullcontext(),
        ):
            return self.body(images).float()


def compiled(function: Callable[..., Result], backend: str, device: torch.device) -> Callable[..., Result]:
    """On a GPU the kernels are replayed as CUDA graphs, since launching them one by one takes longer than they run."""
    mode = "reduce-overhead" if backend == "inductor" and device.type == "cuda" else None
    return torch.compile(function, backend=backend, mode=mode, dynamic=False)


def _loss(method: Method, batch: Batch) -> tuple[Tensor, bool]:
    return method.loss(batch), torch.compiler.is_compiling()


class GradientStep:
    """Computes a method's loss and gradients. All members share one compilation; if it fails, they go on without."""

    def __init__(self, backend: str | None, device: torch.device) -> None:
        self._compiled: Callable[[Method, Batch], tuple[Tensor, bool]] | None = None
        self.modes: set[str] = set()
        """How the steps of the usual shape have run: `compiled`, `eager` or both."""
        self.failure: str | None = None
        """The kind of error that ended compilation. Its text may hold paths, so only the log has that."""
        if backend is not None:
            torch._dynamo.config.recompile_limit = 32  # one graph for each phase of a method
            self._compiled = compiled(_loss, backend, device)

    def __call__(
        self, method: Method, batch: Batch, *, usual_shape: bool, roomy: bool = True, first: bool = False
    ) -> Tensor:
        """The `first` step of a pass tries whether a plug-in's loss is safe to compile. The library's are tested."""
        if self._compiled is not None and first and not type(method).__module__.startswith("noisylab."):
            with Overwrites(method) as overwrites:
                loss = method.loss(batch)
            if overwrites.found:
                log.warning("the loss reads and then writes '%s', so it is not compiled", min(overwrites.found))
                self._compiled, self.failure = None, "OverwrittenState"
            return self._backward(loss)
        if self._compiled is not None and usual_shape and roomy:
            try:
                torch.compiler.cudagraph_mark_step_begin()
                loss, was_compiled = self._compiled(method, batch)  # torch may fall back by itself, with no error.
                loss = self._backward(loss)
            except torch.cuda.OutOfMemoryError:
                raise
            except Exception as error:  # A fault of the method itself comes again below, with a plain traceback.
                log.warning("compilation failed, so training goes on without it: %s", str(error).partition("\n")[0])
                self._compiled, self.failure = None, type(error).__name__
                method.zero_grad()
            else:
                self.modes.add("compiled" if was_compiled else "eager")
                return loss
        if usual_shape:
            self.modes.add("eager")
        return self._backward(method.loss(batch))

    @staticmethod
    def _backward(loss: Tensor) -> Tensor:
        if not isinstance(loss, Tensor) or loss.numel() != 1:
            given = f"the shape {tuple(loss.shape)}" if isinstance(loss, Tensor) else reprlib.repr(loss)
            raise NoisylabError(f"a method's `loss` must return a tensor with one number, such as a mean, not {given}")
        if not loss.requires_grad:
            raise NoisylabError("a method's `loss` gives no gradient. Compute it from the logits, without .detach().")
        loss.backward()
        return loss.detach()


class Overwrites(TorchDispatchMode):
    """Within its block, `found` gathers the names of the buffers and parameters that are read and then written.

    Compiled, a loss that does so gives a wrong gradient and no error.
    """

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
