"""The frozen backbone of a finished run, as the job that embedded its images had it."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from noisylab.audit.exporting import backbone_weights
from noisylab.features.backbone import batch_size, normalise
from noisylab.features.extractor import Extractor
from noisylab.features.pixels import square
from noisylab.models.backbones import pretrained
from noisylab.pipeline.store.workspace import Workspace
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
