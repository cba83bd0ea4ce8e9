"""What the jobs that run a network share: finding its device and its pretrained weights."""

import logging
from pathlib import Path

import torch

from noisylab.datasets.fetch.digests import file_digest
from noisylab.errors import NoisylabError
from noisylab.pipeline.jobs.context import Context
from noisylab.pipeline.store.artefacts import WEIGHTS
from noisylab.shards.manifest import Manifest
from noisylab.training.device import find_device
from noisylab.utils.gpus import CHOOSE_CPU

log = logging.getLogger(__name__)


def job_device(wanted: str) -> tuple[torch.device, list[str]]:
    """With the warning about a GPU that was passed over, if one was."""
    warnings: list[str] = []
    device = find_device(wanted, warn=warnings.append, choose_cpu=f"set {CHOOSE_CPU} in params.yaml")
    for warning in warnings:
        log.warning("%s", warning)
    return device, warnings


def backbone_weights(context: Context, local: str | None, digest: str | None) -> Path | None:
    """The fetched weights, or else the `local` file, which had `digest` at planning."""
    if "backbone" in context.job.inputs:
        Manifest(context.input("backbone")).verify()
        return context.input("backbone") / WEIGHTS
    if local is None:
        return None
    path = context.workspace.locate(local)
    if file_digest(path, context.workspace.cache) != digest:
        raise NoisylabError(f"{path} has changed since this job was planned. Run the same command again.")
    return path
