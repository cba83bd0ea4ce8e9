"""Holding fetched weights, which keys know only by name, to the content that data.lock records."""

import hashlib
from contextlib import suppress
from pathlib import Path

from safetensors import safe_open

from noisylab.errors import DamagedError
from noisylab.models.backbones.sources import is_repository
from noisylab.pipeline.store.artefacts import WEIGHTS
from noisylab.pipeline.store.locks import DataLock
from noisylab.pipeline.store.specs import BackboneJob
from noisylab.pipeline.store.workspace import Workspace
from noisylab.shards.manifest import Manifest
from noisylab.utils.files import read_json, write_json


def weights_digest(name: str, file: Path) -> str:
    """Of the values, so that it does not depend on how a library lays the file out."""
    # These import torch, which most jobs never need.
    from noisylab.models.backbones.checkpoints import read_weights
    from noisylab.models.backbones.pretrained import DESCRIBED

    with safe_open(file, "pt") as opened:
        digest = hashlib.sha256((opened.metadata() or {})[DESCRIBED].encode() if is_repository(name) else b"")
    for key, tensor in sorted(read_weights(file).items()):
        digest.update(key.encode() + tensor.double().numpy().tobytes())
    return digest.hexdigest()


def pin(workspace: Workspace, name: str, digest: str) -> None:
    advice = ["a folder with the repository's files as the recipe's `features`"] if is_repository(name) else []
    DataLock(workspace).pin(f"weights of {name}", digest, *advice)


def check_fetched(workspace: Workspace, fetched: BackboneJob) -> None:
    """Compare weights that were fetched earlier with data.lock, which Git may have changed since.

    Damaged weights pass, since the job that reads them fetches them again.
    """
    name, folder = fetched.settings.name, workspace.root / fetched.path
    with suppress(DamagedError):
        manifest = Manifest(folder)
        memory = workspace.cache / "weights" / f"{manifest.digest}.json"
        if not memory.exists():
            manifest.verify()
            write_json(memory, weights_digest(name, folder / WEIGHTS))
        pin(workspace, name, read_json(memory))
