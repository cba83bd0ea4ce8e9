"""The frozen pretrained network that turns an image into a feature vector."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from noisylab.datasets.fetch.digests import file_digest
from noisylab.errors import NoisylabError
from noisylab.features.extractor import IMAGES_AT_ONCE
from noisylab.features.folders import folder_digest
from noisylab.models.backbones.sources import CONFIG, is_path, is_repository
from noisylab.utils.progress import Reporter

SIZES = range(16, 1025)
_CPU_BATCH_PIXELS, _GPU_BATCH_PIXELS = 2**19, 2**23


@dataclass(frozen=True)
class Backbone:
    name: str
    """timm's."""
    weights: Path
    digest: str
    size: int
    """The side of the network's input."""
    precision: str | None = None
    """What to ask of `Extractor.speed_up`. A timm name has none: it keeps the arithmetic of its stored features."""

    @property
    def is_transformer(self) -> bool:
        return "vit_" in self.name

    @property
    def kind(self) -> str:
        """What names its features in a model's key. As in a run's key, that is the precision which was asked for."""
        return f"features/2/{self.name}/{self.digest[:24]}/{self.size}{f'/{self.precision}' if self.precision else ''}"


def find_backbone(
    name: str, weights: Path | None, size: int | None, cache: Path, reporter: Reporter, converter: str = ""
) -> Backbone:
    """Fetch the weights if need be. timm takes seconds to import, so a run that finds all in the cache goes without.

    `converter` is the version of the code that converts Hugging Face's layout, if that is not the shipped one.
    """
    if size is not None and size not in SIZES:
        raise NoisylabError(f"the image size must lie between {SIZES[0]} and {SIZES[-1]} pixels, not {size}")
    if Path(name).suffix in (".safetensors", ".pt", ".pth", ".bin"):
        raise NoisylabError(f"{name} is a file. Give it as --weights, and the name of its timm model as --backbone.")
    if is_path(name) or is_repository(name) or (Path(name) / CONFIG).is_file():
        if weights is not None:
            raise NoisylabError(f"{name} brings its own weights. Omit --weights.")
        return _converted(name, size, cache, reporter, converter)
    path = weights or cache / "backbones" / f"{name}.safetensors"
    if weights is not None or size is None or not path.exists():
        from noisylab.models.backbones import pretrained

        pretrained.check_name(name, local=weights is not None)
        if weights is None and not path.exists():
            reporter.say(f"Fetching the weights of {name}.")
            pretrained.fetch_weights(name, path, instead="--weights")
        size = size or pretrained.describe(name).size
    return Backbone(name, path, file_digest(path, cache), _whole_patches(name, size))


def _whole_patches(architecture: str, size: int) -> int:
    """The nearest size that a transformer can cut into its patches."""
    patch = int(found[1]) if (found := re.search(r"_patch(\d+)", architecture)) else 1
    return max(1, round(size / patch)) * patch


def _converted(name: str, size: int | None, cache: Path, reporter: Reporter, converter: str) -> Backbone:
    """From a folder in Hugging Face's layout, or else the repository of that name."""
    from noisylab.models.backbones import hub, pretrained

    folder = Path(os.path.expanduser(name))  # noqa: PTH111 (Path's own raises for a name such as ~models)
    local = is_path(name) or (folder / CONFIG).is_file()
    stem = folder_digest(folder, name, cache) if local else name.replace("/", "--")
    if not (path := cache / "backbones" / f"{stem}{converter}.safetensors").exists():
        if not local:
            reporter.say(f"Fetching {name} from Hugging Face, since there is no local folder of that name.")
        description, tensors = hub.convert(folder if local else hub.download(name, "--backbone"), name)
        pretrained.write_weights(tensors, path, description)
    description = pretrained.describe(name, path)
    size = _whole_patches(description.architecture, size or description.size)
    return Backbone(description.architecture, path, file_digest(path, cache), size, "auto")


def batch_size(side: int, device: torch.device, *, threaded: bool = False) -> int:
    """`threaded` is for an extractor that has been sped up, whose threads each need images of their own."""
    if threaded and device.type == "cpu":
        return IMAGES_AT_ONCE * torch.get_num_threads()
    return max(4, min(256, (_GPU_BATCH_PIXELS if device.type == "cuda" else _CPU_BATCH_PIXELS) // side**2))


def normalise(images: Sequence[np.ndarray], mean: Sequence[float], std: Sequence[float], on: torch.device) -> Tensor:
    """uint8 (H, W, 3) images to a float32 batch of shape (B, 3, H, W), channels last in memory."""
    pixels = torch.from_numpy(np.stack(images)).to(on) / 255
    return ((pixels - torch.tensor(mean, device=on)) / torch.tensor(std, device=on)).permute(0, 3, 1, 2)
