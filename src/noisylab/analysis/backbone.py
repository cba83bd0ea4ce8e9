"""The frozen backbone of a finished run, as the job that embedded its images had it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from noisylab.audit.scan.cache import open_cache
from noisylab.config.reading import read_params
from noisylab.datasets.fetch.digests import file_digest
from noisylab.errors import NoisylabError
from noisylab.features.backbone import batch_size, find_backbone, normalise
from noisylab.features.extractor import Extractor
from noisylab.features.folders import folder_digest
from noisylab.features.pixels import square
from noisylab.models.backbones import pretrained
from noisylab.models.backbones.sources import is_path
from noisylab.pipeline.store.artefacts import WEIGHTS
from noisylab.pipeline.store.workspace import PARAMS, RAW, Workspace
from noisylab.results.run import Run
from noisylab.shards.manifest import Manifest
from noisylab.utils.progress import Reporter


class RunBackbone:
    def __init__(self, run: Run, features: Manifest, workspace: Workspace, device: torch.device) -> None:
        name, weights = run.spec["identity"]["features.backbone"], backbone_weights(run.spec, workspace, Reporter())
        self._about, self._size, self._device = pretrained.describe(name, weights), features.facts["size"], device
        with torch.random.fork_rng([]):  # The caller's own random numbers must go on as they were.
            network = pretrained.backbone(self._about.architecture, weights, 0, self._size)
        self._extractor = Extractor(network, name, self._size, stages=False)
        self._extractor.speed_up(features.facts["ran"]["precision"], device, torch.get_num_threads())

    def __call__(self, images: Sequence[np.ndarray]) -> Tensor:
        """From uint8 (H, W, 1 or 3) images to (N, D) features on the CPU."""
        squares = [square(np.broadcast_to(image, (*image.shape[:2], 3)), self._size) for image in images]
        step = batch_size(self._size, self._device, threaded=True)
        batches = (squares[start : start + step] for start in range(0, len(squares), step))
        parts = [self._extractor(normalise(one, self._about.mean, self._about.std, self._device)) for one in batches]
        return torch.cat(parts).cpu()


def backbone_weights(spec: dict[str, Any], workspace: Workspace, reporter: Reporter) -> Path:
    """A run knows local files by their content, so they are sought among those that the recipes name."""
    name, digest = (spec["identity"][f"features.{key}"] for key in ("backbone", "weights"))
    recipes = read_params(workspace).recipes.values() if (workspace.root / PARAMS).is_file() else ()
    files = (workspace.locate(own["weights"]) for own in recipes if own.get("weights"))
    folders = (workspace.locate(own["features"]) for own in recipes if is_path(own.get("features") or ""))
    with open_cache(None) as cache:
        if digest:
            found = next((file for file in files if file.is_file() and file_digest(file, cache.folder) == digest), None)
        elif "backbone.name" in spec["identity"]:
            found = next(
                (workspace.root / RAW / "weights").glob(f"{name.replace('/', '--')}-{'?' * 16}/{WEIGHTS}"), None
            )
            found = found or find_backbone(name, None, None, cache.folder, reporter).weights
        else:
            own = (one for one in folders if one.is_dir() and folder_digest(one, str(one), cache.folder) == name)
            found = next((find_backbone(str(one), None, None, cache.folder, reporter).weights for one in own), None)
        features = workspace.root / spec["inputs"]["features"]
        if found is None or (
            features.is_dir() and Manifest(features).facts["weights"] != file_digest(found, cache.folder)
        ):
            raise NoisylabError(
                f"the backbone that this run was trained with cannot be found. Name its files in a recipe of {PARAMS}."
            )
    return found
