"""Running a frozen network on the GPU of a Mac, which PyTorch calls `mps`.

That backend lacks some operators, and has had others that give wrong values without an error. So it is checked against
the CPU, which takes over if it fails. Both compute in float32, so their features may share a cache.
"""

import copy
import os
from collections.abc import Callable

import torch
from torch import Tensor, nn

from noisylab.utils.gpus import VISIBLE

DEVICE = "mps"
TOLERANCE = 0.01
"""How far an image's features may lie from the CPU's, as a share of their length."""


def has_apple_gpu() -> bool:
    """The variable that hides NVIDIA's GPUs hides this one too."""
    return os.environ.get(VISIBLE) not in ("", "-1") and torch.backends.mps.is_available()


class AppleGpu:
    """Computes `run(network, images)` with a copy of the network on the GPU. Images and results are on the CPU."""

    def __init__(
        self, network: nn.Module, run: Callable[[nn.Module, Tensor], Tensor], warn: Callable[[str], object]
    ) -> None:
        self._network, self._run, self._warn = network, run, warn
        self._on_gpu: nn.Module | None = None
        self._checked_sizes: set[int] = set()
        self._has_failed = False

    @torch.no_grad()
    def attempt(self, images: Tensor) -> Tensor | None:
        """None if the CPU must do this batch. After a failure, it must do all further ones too."""
        if self._has_failed:
            return None
        try:
            if self._on_gpu is None:
                self._on_gpu = copy.deepcopy(self._network).to(memory_format=torch.contiguous_format).to(DEVICE)
            values = self._run(self._on_gpu, images.contiguous().to(DEVICE)).cpu()
        except (RuntimeError, TypeError) as error:  # A missing operator, a full memory, or a float64 tensor.
            self._give_up(str(error).partition("\n")[0].partition(". ")[0])
            return None
        if not values.isfinite().all():
            self._give_up("its features are not finite")
        elif len(images) not in self._checked_sizes and not self._agrees(images[-1:], values[-1:]):
            self._give_up("its features differ from the CPU's")
        self._checked_sizes.add(len(images))  # The size of a batch can decide which kernel runs.
        return None if self._has_failed else values

    def _agrees(self, images: Tensor, values: Tensor) -> bool:
        expected = self._run(self._network, images)
        return bool((values - expected).norm() <= TOLERANCE * expected.norm())

    def _give_up(self, cause: str) -> None:
        self._on_gpu, self._has_failed = None, True
        self._warn(f"Apple's GPU cannot run this backbone, so the CPU computes the features: {cause.rstrip('.')}.")
