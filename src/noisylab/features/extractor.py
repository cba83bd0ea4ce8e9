"""From images to feature vectors, by a frozen network. Tables and the photo commands share it."""

import copy
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from noisylab.errors import NoisylabError
from noisylab.features.apple_gpu import AppleGpu, has_apple_gpu
from noisylab.features.precision import choose_precision, has_onednn
from noisylab.features.transformer import can_rewrite, fast_blocks
from noisylab.models.sizes import at_own_size
from noisylab.utils.streams import Fixed

LARGEST_HALF = 6e4
IMAGES_AT_ONCE = 8
_LEAST_COSINE = 0.95


class Extractor(nn.Module):
    """Gives a timm model's pooled output; with `stages`, joined with averages of the two stages before it.

    The earlier stages cost little more, and keep detail that the last one gave up for its own classes. With `patches`,
    a transformer that pools by its class token gives the mean of its patches in their place.
    """

    def __init__(self, network: nn.Module, name: str, size: int, *, stages: bool = True, patches: bool = False) -> None:
        super().__init__()
        self.network: Any = network.eval().to(memory_format=torch.channels_last)
        self._rooted, self.precision, self._threads = stages, "float32", 0
        self._name, self._size = name, size
        self._staged = stages and len(getattr(network, "feature_info", ())) >= 3
        self._patches = patches and getattr(network, "global_pool", None) == "token"
        self._staged &= hasattr(network, "forward_intermediates") and not self._patches
        self._rewritten: list[nn.Module] = []  # In a list, to stay out of the stored weights.
        self._apple_gpu: AppleGpu | None = None
        try:
            self.widths = self._widths(size)
        except (AssertionError, RuntimeError) as error:
            reason = str(error).partition("\n")[0]
            raise NoisylabError(f"{name} cannot take images of {size} pixels ({reason}). Omit the size.") from error

    @torch.no_grad()
    def _widths(self, size: int) -> list[int]:
        try:
            return [block.shape[1] for block in self._blocks(torch.zeros(1, 3, size, size))]
        except Exception:  # Not every family of timm gives its stages as maps, or takes the last one in its head.
            if not self._staged:
                raise
            self._staged = False
            return self._widths(size)

    def speed_up(self, precision: str, device: torch.device, threads: int) -> "Extractor":
        """Move to the device, and run in what comes nearest to `precision` there.

        On a CPU each thread then takes images of its own. That scales better than sharing each product, and the
        features do not depend on the count of threads.
        """
        network = self.network
        transformer = device.type == "cpu" and has_onednn() and can_rewrite(network)
        self.precision = choose_precision(precision, device, transformer=transformer)
        self._threads = max(1, threads) if device.type == "cpu" else 0
        if transformer:
            first_only = not (self._staged or self._patches) and network.global_pool == "token"
            blocks = fast_blocks(network, self.precision, first_only=first_only)
            self._rewritten = [copy.deepcopy(network, {id(network.blocks): blocks})]
            if self.precision == "int8" and not self._is_faithful():
                return self.speed_up("bfloat16", device, threads)
        return self.to(device)

    @torch.no_grad()
    def _is_faithful(self) -> bool:
        """Whether the rewritten network gives nearly the features of the original, on two smooth drawn images.

        In some transformers, such as DINOv2-B, a few tokens have huge values, and int8 rounds all the others away.
        """
        colours = torch.randn(2, 3, 4, 4, generator=torch.Generator().manual_seed(Fixed.TRIAL_INPUT))
        images = functional.interpolate(colours, self._size, mode="bicubic").split(1)
        exact, fast = (
            torch.cat([self._run(one, image)[0] for image in images]) for one in (self.network, *self._rewritten)
        )
        return bool(functional.cosine_similarity(exact, fast).mean() >= _LEAST_COSINE)

    def use_apple_gpu(self, warn: Callable[[str], object]) -> None:
        """On a Mac, let `forward` work on its GPU, in float32. The extractor itself stays on the CPU."""
        if has_apple_gpu():
            self.precision, self._rewritten = "float32", []
            self._apple_gpu = AppleGpu(self.network, lambda own, images: torch.cat(self._run(own, images), 1), warn)

    def _blocks(self, images: Tensor) -> list[Tensor]:
        return self._run(self._rewritten[0] if self._rewritten else self.network, images)

    def _run(self, network: Any, images: Tensor) -> list[Tensor]:
        images = at_own_size(network, images)
        if self._patches:
            tokens = network.forward_features(images)
            return [network.forward_head(tokens), tokens[:, network.num_prefix_tokens :].mean(1)]
        if not self._staged:
            return [network(images)]
        final, (early, late, _) = network.forward_intermediates(images, indices=3)
        edge = late.shape[-1] // 4
        centre = late[..., edge : late.shape[-2] - edge, edge : late.shape[-1] - edge]
        return [network.forward_head(final), *(stage.mean((2, 3)) for stage in (late, centre, early))]

    @torch.no_grad()
    def _values(self, images: Tensor) -> Tensor:
        with torch.autocast(images.device.type, torch.bfloat16, self.precision == "bfloat16" and not self._rewritten):
            return torch.cat(self._blocks(images), 1).float()

    def unrounded(self, images: Tensor) -> Tensor:
        """As `forward`, in float32 and with no branch on the values, so that it can be traced."""
        return self._tamed(torch.cat(self._blocks(images), 1))

    def _tamed(self, values: Tensor) -> Tensor:
        if self._rooted:  # The square root keeps a few strong channels from deciding alone.
            values = values.nan_to_num(0, 0, 0)
            values = values.sign() * values.abs().sqrt()
        return values.clamp(-LARGEST_HALF, LARGEST_HALF)

    def forward(self, images: Tensor) -> Tensor:
        """float16 of shape (B, sum of widths)."""
        if self._apple_gpu and (found := self._apple_gpu.attempt(images)) is not None:
            values = found
        elif self._threads:
            usual = torch.get_num_threads()
            with ThreadPoolExecutor(self._threads, initializer=torch.set_num_threads, initargs=(1,)) as pool:
                values = torch.cat(list(pool.map(self._values, images.split(1 if self._rewritten else IMAGES_AT_ONCE))))
            torch.set_num_threads(usual)
        else:
            values = self._values(images)
        if not self._rooted and not values.isfinite().all():
            raise NoisylabError(f"in {self.precision}, {self._name} gives features that are not finite")
        return self._tamed(values).half()
