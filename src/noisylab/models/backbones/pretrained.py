"""Pretrained backbones through timm. Fetching is apart from building, so that training needs no network."""

import json
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, cast

import timm
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import nn

from noisylab.errors import NoisylabError, suggest
from noisylab.models.backbones.checkpoints import read_weights
from noisylab.models.backbones.sources import WEIGHTS_FILES
from noisylab.models.sizes import let_take, stretched
from noisylab.utils.files import replacing

Statistics = tuple[tuple[float, ...], tuple[float, ...]]
DESCRIBED = "noisylab.backbone"
"""The entry of a weights file's metadata that holds its description."""


class Description(NamedTuple):
    architecture: str
    """timm's name."""
    mean: tuple[float, ...]
    """Of each channel of the input that it expects, on a scale of 0 to 1."""
    std: tuple[float, ...]
    size: int


@cache
def check_name(name: str, *, local: bool = False) -> None:
    """A name must carry its tag unless the weights are `local`, since timm may change which tag is the default."""
    known = [*timm.list_pretrained(), *(timm.list_models() if local else ())]
    if name not in known:
        raise NoisylabError(f"'{name}' is not a pretrained timm model. {suggest(name, known)}")


def fetch_weights(name: str, path: Path, instead: str = "the recipe's `weights`") -> None:
    """Store the weights of the timm model `name` at `path`. `instead` is how this user would name a local file."""
    from noisylab.models.backbones import fetching  # Its client takes a while to import.

    config = timm.get_pretrained_cfg(name)
    repository = config and config.hf_hub_id
    with fetching.explained(repository or name, f"You can also give a local file of weights as {instead}."):
        if repository and not fetching.is_cached(repository, WEIGHTS_FILES[0]):
            fetching.latest_commit(repository)  # timm would take a failure for a missing file, and try the next one.
        model = fetching.retried(lambda: timm.create_model(name, pretrained=True))
    write_weights(model.state_dict(), path)


def write_weights(tensors: dict[str, torch.Tensor], path: Path, description: Description | None = None) -> None:
    metadata = None if description is None else {DESCRIBED: json.dumps(description)}
    with replacing(path) as scratch:
        save_file({key: value.contiguous() for key, value in tensors.items()}, scratch, metadata)


def backbone(
    name: str, weights: Path | None, classes: int, size: int | None = None, *, stretch: bool = True
) -> nn.Module:
    """The timm model `name` with a new head, fitted to images of `size`. With 0 classes it gives pooled features."""
    if not timm.is_model(name):  # timm would also take the address of a model to fetch.
        raise NoisylabError(f"this timm does not have the backbone {name!r}.")
    model = timm.create_model(name, pretrained=False, num_classes=classes)
    if weights is not None:
        _load(model, name, weights)
    if size is not None:
        let_take(stretched(model, size) if stretch else model, size)
    return model


def _load(model: Any, name: str, weights: Path) -> None:
    """Loads all but the classifier. The rest of the head is loaded where both the file and the model have it."""
    heads = cast(dict, model.pretrained_cfg).get("classifier") or ()
    prefixes = tuple(f"{head}." for head in ([heads] if isinstance(heads, str) else heads))
    stored, own = read_weights(weights), model.state_dict().keys()
    body = [key for key in own if not key.startswith(prefixes)]
    exact = set(body) == {key for key in stored if not key.startswith(prefixes)}
    head = frozenset() if exact else _head_keys(name)
    body = [key for key in body if key not in head]
    around = [key.removesuffix(body[0]) for key in stored if key.endswith(f".{body[0]}")]
    around = [start for start in around if all(start + key in stored for key in body)]
    if len(around) == 1 and body[0] not in stored:  # It was saved as a part of a larger module.
        stored = {key.removeprefix(around[0]): value for key, value in stored.items() if key.startswith(around[0])}
    stored = {key: value for key, value in stored.items() if not key.startswith(prefixes)}
    try:
        missing, unexpected = model.load_state_dict(stored, strict=False)
    except RuntimeError as error:
        raise NoisylabError(f"{weights} does not fit {name}: {str(error).splitlines()[1].strip()}") from error
    if misfits := [key for key in (*missing, *unexpected) if not key.startswith(prefixes) and key not in head]:
        raise NoisylabError(f"{weights} does not fit {name}: {len(misfits)} tensors differ, such as {misfits[0]}")


@cache
def _head_keys(name: str) -> frozenset[str]:
    """The tensors that a network has only when it has classes. timm's `classifier` names just the last such layer."""
    with torch.random.fork_rng([]):
        whole, headless = (frozenset(timm.create_model(name, num_classes=classes).state_dict()) for classes in (2, 0))
    return whole - headless


def describe(name: str, weights: Path | None = None) -> Description:
    """As the weights say, if they came from Hugging Face's layout, and otherwise as timm does."""
    if weights is not None:
        with suppress(OSError, SafetensorError, KeyError), safe_open(weights, "pt") as file:
            architecture, mean, std, size = json.loads((file.metadata() or {})[DESCRIBED])
            return Description(architecture, tuple(mean), tuple(std), size)
    if not timm.is_model(name):
        raise NoisylabError(f"{weights} is damaged: it does not say which model it holds. Delete it, and try again.")
    config = timm.get_pretrained_cfg(name)
    return Description(name, *statistics(name), config.input_size[-1] if config else 224)


def statistics(name: str) -> Statistics:
    """The mean and deviation of each channel that the backbone expects, on a scale of 0 to 1."""
    config = timm.get_pretrained_cfg(name)
    if config is None:
        return timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD
    return tuple(config.mean), tuple(config.std)
