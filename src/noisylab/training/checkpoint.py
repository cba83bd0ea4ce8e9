"""A checkpoint is one file: the SHA-256 of the rest, then safetensors whose metadata holds the progress as JSON."""

import hashlib
import json
import struct
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from safetensors.torch import load, save
from torch import Tensor

from noisylab.errors import DamagedError
from noisylab.utils.files import check_format, replacing

FORMAT = 1
DIGEST_BYTES = 32


def to_safetensors(tensors: Mapping[str, Tensor], metadata: dict[str, str]) -> bytes:
    # Copied, since safetensors refuses two names for one tensor.
    copies = {name: tensor.detach().to("cpu", copy=True).contiguous() for name, tensor in tensors.items()}
    return save(copies, metadata)


def write_checkpoint(path: Path, tensors: Mapping[str, Tensor], progress: dict[str, Any]) -> None:
    content = to_safetensors(tensors, {"progress": json.dumps({"format": FORMAT, **progress})})
    with replacing(path) as scratch, scratch.open("wb") as file:
        file.write(hashlib.sha256(content).digest())
        file.write(content)


def read_checkpoint(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    with path.open("rb") as file:
        digest, content = file.read(DIGEST_BYTES), file.read()
    if hashlib.sha256(content).digest() != digest:
        raise DamagedError(path, "its content does not match its checksum")
    (length,) = struct.unpack_from("<Q", content)
    progress = json.loads(json.loads(content[8 : 8 + length])["__metadata__"]["progress"])
    check_format(path, progress.pop("format"), FORMAT)
    return load(content), progress
