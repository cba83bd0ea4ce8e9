"""The weights in a file, as people save them: alone, or in a training checkpoint. No code from the file is run."""

import argparse
import re
from collections import OrderedDict
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file

from noisylab.errors import NoisylabError

_ENTRIES = ("state_dict", "model", "model_state_dict", "model_state", "net", "network", "weights")
_WRAPPERS = ("module.", "_orig_mod.", "model.", "net.")
_CONVERT = (
    "If you trust the file, load it with the code that made it, and save only the weights: "
    "torch.save(model.state_dict(), 'weights.pt')"
)


class _Ignored:
    """Stands in for each class and function that a checkpoint names, such as those of its settings."""

    def __init__(self, *arguments: object) -> None:
        pass

    def __setstate__(self, state: object) -> None:
        pass


class _IgnoredMapping:
    """The reader puts entries only into the plainest containers."""

    def __new__(cls, *arguments: object) -> Any:
        return OrderedDict()


class _IgnoredList:
    def __new__(cls, *arguments: object) -> Any:
        return []


def _stand_in(name: str) -> type:
    last = name.rpartition(".")[2].lower()
    if re.search("(.dict|munch|box|cfgnode)$", last):
        return _IgnoredMapping
    return _IgnoredList if last == "deque" else _Ignored


def read_weights(path: Path) -> dict[str, torch.Tensor]:
    try:
        with path.open("rb") as file:
            start = file.read(9)
        stored = load_file(path) if start[8:] == b"{" else _unpickle_tensors(path)
    except OSError as error:
        raise NoisylabError(f"{path} is not a file of weights: {error.strerror or error}") from error
    except Exception as error:  # Both loaders have error types of their own, and torch's messages advise unpickling.
        problem = "it is damaged, or holds objects that cannot be read safely"
        raise NoisylabError(f"{path} is not a file of weights: {problem}. {_CONVERT}") from error
    entries = stored if isinstance(stored, Mapping) else {}
    named = [entries[name] for name in _ENTRIES if name in entries]
    others = [value for value in entries.values() if _is_weights(value)]
    weights: Any = next(filter(_is_weights, [*named, stored, *(others if len(others) == 1 else ())]), None)
    if weights is None:
        problem = f"it has none under {', '.join(_ENTRIES[:3])}, and may hold a whole pickled network"
        raise NoisylabError(f"{path} is not a file of weights: {problem}. {_CONVERT}")
    while wrapper := next((one for one in _WRAPPERS if all(key.startswith(one) for key in weights)), None):
        weights = {key.removeprefix(wrapper): value for key, value in weights.items()}
    return dict(weights)


def _is_weights(value: object) -> bool:
    pairs = value.items() if isinstance(value, Mapping) else ()
    return bool(pairs) and all(isinstance(key, str) and isinstance(one, torch.Tensor) for key, one in pairs)


def _unpickle_tensors(path: Path) -> Any:
    allowed: list[Any] = [argparse.Namespace]
    with suppress(ValueError):  # A file from before PyTorch 1.6 cannot be looked through.
        allowed = [(_stand_in(name), name) for name in torch.serialization.get_unsafe_globals_in_checkpoint(path)]
    with torch.serialization.safe_globals(allowed):
        return torch.load(path, map_location="cpu", weights_only=True)
