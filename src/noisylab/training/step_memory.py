"""Fitting a step into a GPU's memory: one that is too large computes its activations again in the backward pass.

The batch stays whole, so the loss, the gradients and batch norm's statistics are those of the plain step.
"""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.utils.checkpoint import checkpoint

from noisylab.methods.contract import Batch, Method, StrongBatch

log = logging.getLogger(__name__)

COMPILED_SHARE = 0.25
"""Of the GPU, for the activations of a compiled step. Its CUDA graph keeps them while a shorter last batch runs."""
PLAIN_SHARE = 0.5
"""Of the GPU, for the activations of any step. The rest is for data, weights, gradients and cuDNN."""
_HOOKS = ("_forward_hooks", "_forward_pre_hooks")


def capacity(device: torch.device) -> int | None:
    return torch.cuda.get_device_properties(device).total_memory if device.type == "cuda" else None


@contextmanager
def _setting(attribute: str, values: Mapping[nn.Module, Any]) -> Iterator[None]:
    before = {part: getattr(part, attribute) for part in values}
    for part, value in values.items():
        setattr(part, attribute, value)
    try:
        yield
    finally:
        for part, value in before.items():
            setattr(part, attribute, value)


def activation_bytes(network: nn.Module, images: Tensor) -> int:
    """What the backward pass keeps for each image. Measuring changes no state and calls no hook."""

    def kept(rows: int) -> int:
        storages: dict[int, torch.UntypedStorage] = {}

        def note(tensor: Tensor) -> None:
            storages[id(tensor.untyped_storage())] = tensor.untyped_storage()

        with torch.autograd.graph.saved_tensors_hooks(note, lambda _: images):
            network(torch.cat([images[:1]] * rows))
        return sum(storage.nbytes() for storage in storages.values())

    with torch.random.fork_rng([images.device] if images.is_cuda else []), ExitStack() as stack:
        stack.enter_context(_setting("training", dict.fromkeys(network.modules(), False)))
        for hooks in _HOOKS:
            stack.enter_context(_setting(hooks, {part: {} for part in network.modules()}))
        return kept(2) - kept(1)


def blocks(module: nn.Module) -> list[nn.Module]:
    """The outermost parts that stand in a sequence and have layers of their own, such as a ResNet's blocks."""
    sequences = (nn.Sequential, nn.ModuleList)
    found = []
    for child in module.children():
        is_block = isinstance(module, sequences) and not isinstance(child, sequences) and any(child.children())
        found += [child] if is_block else blocks(child)
    return found


class _Replay(nn.Module):
    """Lets `functional_call` run a module's own forward, with neither its hooks nor a further checkpoint."""

    def __init__(self, module: nn.Module, forward: Callable[..., Any]) -> None:
        super().__init__()
        self.module, self.forward = module, forward


def _checkpointed(module: nn.Module, forward: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """The replay has the first run's modes and weights, and copies of its buffers, so that batch norm counts once."""
    if not torch.is_grad_enabled():
        return forward(*args, **kwargs)
    replay, modes, started = _Replay(module, forward), {part: part.training for part in module.modules()}, False
    parameters = dict(replay.named_parameters())
    buffers = {name: buffer.clone() for name, buffer in replay.named_buffers()}

    def run(*args: Any) -> Any:
        nonlocal started
        if not started:
            started = True
            return forward(*args, **kwargs)
        tensors = parameters | {name: buffer.clone() for name, buffer in buffers.items()}
        with _setting("training", modes):
            return functional_call(replay, tensors, args, kwargs)

    return checkpoint(run, *args, use_reentrant=False)


@contextmanager
def recomputing(modules: Sequence[nn.Module]) -> Iterator[None]:
    """Within the block, which must hold the backward pass too, these modules keep only their inputs.

    One with a hook inside is left as it is, since the hook would be called twice.
    """
    with ExitStack() as stack:
        for module in dict.fromkeys(modules):
            if any(getattr(part, hooks) for part in module.modules() if part is not module for hooks in _HOOKS):
                continue
            attributes = vars(module)
            own = {"forward": attributes["forward"]} if "forward" in attributes else {}
            attributes["forward"] = partial(_checkpointed, module, module.forward)
            stack.callback(attributes.update, own)
            stack.callback(attributes.pop, "forward")
        yield


class StepMemory:
    """Chooses how a step runs. It takes every network to learn from every row, `forward_passes` times."""

    def __init__(self, device: torch.device) -> None:
        self._capacity = capacity(device)
        self._bytes_per_row: dict[str, list[int]] = {}
        self._said: set[str] = set()

    @contextmanager
    def fitting(self, method: Method, batch: Batch, stage: str) -> Iterator[bool]:
        """For one step's loss and backward pass. Gives whether there is room to compile it."""
        if self._capacity is None:
            yield True
            return
        if stage not in self._bytes_per_row:
            self._bytes_per_row[stage] = [_bytes_or_zero(network, batch.images) for network in method.networks]
        rows = method.forward_passes * len(batch.index) * (2 if isinstance(batch, StrongBatch) else 1)
        shares = [size * rows / self._capacity for size in self._bytes_per_row[stage]]
        if sum(shares) <= COMPILED_SHARE:
            yield True
            return
        recomputed: list[nn.Module] = []
        if sum(shares) > PLAIN_SHARE:
            learning = {network: share for network, share in zip(method.networks, shares, strict=False) if share}
            recomputed += learning if len(learning) > 1 else ()
            recomputed += [block for one, share in learning.items() if share > PLAIN_SHARE for block in blocks(one)]
        if (how := "with its activations computed twice" if recomputed else "uncompiled") not in self._said:
            self._said.add(how)
            log.info("a step may need %.1f GB, so on this GPU it runs %s", sum(shares) * self._capacity / 1e9, how)
        with recomputing(recomputed):
            yield False


def _bytes_or_zero(network: nn.Module, images: Tensor) -> int:
    try:
        return activation_bytes(network, images)
    except Exception as error:  # A method may feed a network of its own with something other than the images.
        log.info("a network's memory cannot be measured, so it is assumed to fit: %s", str(error).partition("\n")[0])
        return 0
