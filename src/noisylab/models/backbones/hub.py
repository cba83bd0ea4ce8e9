"""Backbones in Hugging Face's layout, from a repository or a folder, as timm models. No code of theirs is run."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import timm
import torch
from torch import Tensor

from noisylab.errors import NoisylabError
from noisylab.models.backbones.checkpoints import read_weights
from noisylab.models.backbones.pretrained import Description, describe
from noisylab.models.backbones.sources import CONFIG, PREPROCESSOR, folder_files, unusual_switches
from noisylab.utils.files import read_json

_VIT_SIZES = {192: "tiny", 384: "small", 768: "base", 1024: "large"}
_RESNET_DEPTHS = {("basic", 8): 18, ("basic", 16): 34, ("bottleneck", 16): 50, ("bottleneck", 33): 101}
_RESNET_DEPTHS |= {("bottleneck", 50): 152}
_VIT_NAMES = {
    r"embeddings\.cls_token": "cls_token",
    r"embeddings\.position_embeddings": "pos_embed",
    r"embeddings\.patch_embeddings\.projection": "patch_embed.proj",
    r"^layernorm\.": "norm.",
    r"encoder\.layer\.": "blocks.",
    r"attention\.output\.dense": "attn.proj",
    r"layer_scale(\d)\.lambda1": r"ls\1.gamma",
    r"layernorm_before": "norm1",
    r"layernorm_after": "norm2",
    r"intermediate\.dense": "mlp.fc1",
    r"output\.dense": "mlp.fc2",
}
_RESNET_NAMES: dict[str, Any] = {
    r"embedder\.embedder\.": "layer.0.",
    r"encoder\.stages\.(\d)\.layers": lambda found: f"layer{int(found[1]) + 1}",
    r"layer\.(\d)\.convolution": lambda found: f"conv{int(found[1]) + 1}",
    r"layer\.(\d)\.normalization": lambda found: f"bn{int(found[1]) + 1}",
    r"shortcut\.convolution": "downsample.0",
    r"shortcut\.normalization": "downsample.1",
}
_UNUSED = ("classifier.", "pooler.", "embeddings.mask_token")


class Converted(NamedTuple):
    description: Description
    tensors: dict[str, Tensor]


def download(repository: str, instead: str) -> Path:
    """The folder, in Hugging Face's cache, of the repository's files."""
    from noisylab.models.backbones.fetching import fetch_repository  # The client takes a while to import.

    return fetch_repository(repository, instead)


def _architecture(config: dict[str, Any]) -> str | None:
    """timm's name for a model of `transformers`. Loading the weights then holds every shape to it."""
    kind, width = config.get("model_type"), config.get("hidden_size", 0)
    if kind == "resnet" and config.get("hidden_act") == "relu" and not config.get("downsample_in_bottleneck"):
        depth = _RESNET_DEPTHS.get((config["layer_type"], sum(config["depths"])))
        return None if depth is None or config.get("downsample_in_first_stage") else f"resnet{depth}"
    if width not in _VIT_SIZES or config["num_attention_heads"] * 64 != width or config["hidden_act"] != "gelu":
        return None
    suffix = {"dinov2": "dinov2", "vit": config["image_size"]}.get(str(kind))
    return suffix and f"vit_{_VIT_SIZES[width]}_patch{config['patch_size']}_{suffix}"


def _renamed(stored: dict[str, Tensor], kind: str) -> dict[str, Tensor]:
    tensors = {}
    for name, tensor in stored.items():
        if not (name := name.removeprefix(f"{kind}.")).startswith(_UNUSED):
            for pattern, replacement in (_RESNET_NAMES if kind == "resnet" else _VIT_NAMES).items():
                name = re.sub(pattern, replacement, name)
            tensors[name] = tensor
    for name in [name for name in tensors if "attention.attention.query" in name]:
        parts = [tensors.pop(name.replace("query", part)) for part in ("query", "key", "value")]
        tensors[name.replace("attention.attention.query", "attn.qkv")] = torch.cat(parts)
    return tensors


def _expected_input(preprocessor: dict[str, Any], usual_size: int) -> tuple[list[float], list[float], int]:
    """The mean and deviation that turn pixels of 0 to 1 into what the preprocessor gives, and the side."""
    switches = unusual_switches(preprocessor)
    mean, std = (
        (preprocessor["image_mean"], preprocessor["image_std"]) if switches.get("do_normalize", True) else (0, 1)
    )
    white = 255 * switches.get("rescale_factor", 1 / 255) if switches.get("do_rescale", True) else 255
    if white <= 0:
        raise ValueError(f"rescale_factor must be above 0, not {switches['rescale_factor']}")
    mean, std = ((np.broadcast_to(values, 3) / white).tolist() for values in (mean, std))
    size = (switches.get("do_center_crop", True) and preprocessor.get("crop_size")) or preprocessor.get("size")
    return mean, std, min(size.values()) if isinstance(size, dict) else size or usual_size


def _description(folder: Path, config: dict[str, Any], source: str) -> Description:
    architecture = config.get("architecture") or _architecture(config)
    # timm would also take the address of a model to fetch.
    if not architecture or not timm.is_model(architecture) or config.get("model_args"):
        raise NoisylabError(
            f"{source} holds a model of the kind {config.get('model_type') or architecture!r} that noisylab cannot"
            " build. It takes timm's repositories, and the usual sizes of DINOv2, ViT and ResNet from transformers."
        )
    usual = describe(architecture)
    if "architecture" in config:
        given = config.get("pretrained_cfg", config)
        mean, std, size = given["mean"], given["std"], given["input_size"][-1]
    elif (folder / PREPROCESSOR).exists():
        mean, std, size = _expected_input(read_json(folder / PREPROCESSOR), usual.size)
    else:
        raise NoisylabError(f"{source} lacks {PREPROCESSOR}, which says how its input is normalised.")
    return Description(architecture, tuple(map(float, mean)), tuple(map(float, std)), int(size))


def convert(folder: Path, source: str) -> Converted:
    """`source` is what the user called the folder."""
    weights, config = folder / folder_files(folder, source)[-1], read_json(folder / CONFIG)
    try:
        description = _description(folder, config, source)
        stored = read_weights(weights)
        return Converted(description, stored if "architecture" in config else _renamed(stored, config["model_type"]))
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise NoisylabError(f"the files of {source} do not describe a model: {type(error).__name__}: {error}") from None
