"""The two stages of fine-tuning: a patch head on the frozen backbone, and then both together.

This order is that of Kumar et al., "Fine-Tuning can Distort Pretrained Features and Underperform Out-of-Distribution"
(ICLR 2022).
"""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, cast

import numpy as np
import torch
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn
from torch.nn import functional

from noisylab.audit.scan.scanner import Scanner
from noisylab.audit.train.learners import NetworkLearner
from noisylab.audit.train.samples import Samples, Splits
from noisylab.classifier.patch_network import PatchHead, PatchNetwork
from noisylab.features.embedding import spread_sample
from noisylab.features.extractor import LARGEST_HALF, Extractor
from noisylab.features.precision import has_onednn
from noisylab.features.transformer import can_rewrite, fast_blocks
from noisylab.methods.contract import Steps
from noisylab.models.backbones import pretrained
from noisylab.models.sizes import at_own_size
from noisylab.recipe import Recipe
from noisylab.training.data.feeds import Feed, Seed
from noisylab.utils.streams import Stream, generator

_BATCH = 32
_PROBE_EPOCHS, _FEWEST_STEPS, _ENOUGH_STEPS = 25, 100, 2000
_PROBE_RATE, _PROBE_DECAY = 1.15, 0.1
"""The rate is divided by the number of features, since Adam moves each weight by about as much."""
_STANDARDISED_ON = 128


class StoredFeed(Feed):
    """The activations of some `rows` of an array, which may be too large for the memory."""

    def __init__(self, values: np.ndarray, rows: np.ndarray, labels: np.ndarray, device: torch.device) -> None:
        super().__init__(labels, device)
        self._values, self._rows, self.shape = values, rows, values.shape[1:]

    def inputs(self, steps: Steps, indices: Sequence[Tensor], seed: Seed | None) -> Iterator[Tensor]:
        return (torch.from_numpy(self._values[self._rows[step]]).to(self.device).float() for step in steps)


def in_order(feed: Feed) -> Iterator[Tensor]:
    return (batch.images for batch in feed.batches(np.split(np.arange(len(feed)), range(8, len(feed), 8))))


@torch.no_grad()
def probabilities(network: nn.Module, feed: Feed) -> np.ndarray:
    network = network.eval().to(feed.device)
    return torch.cat([network(inputs).softmax(1) for inputs in in_order(feed)]).cpu().numpy()


def fit_patch_head(patches: Feed, classes: int, seed: int) -> PatchHead:
    """By AdamW, on batches in which the classes are equally frequent."""
    labels, epoch = patches.labels.numpy(), len(patches) / _BATCH
    steps = math.ceil(max(min(_PROBE_EPOCHS * epoch, _ENOUGH_STEPS), _FEWEST_STEPS, 3 * epoch))
    chances = 1 / np.bincount(labels)[labels]
    rows = generator(seed, Stream.AUDIT).choice(len(labels), (steps, _BATCH), p=chances / chances.sum())
    head = PatchHead(patches.shape[-1], classes).to(patches.device)
    sample = next(patches.batches([spread_sample(len(labels), _STANDARDISED_ON)])).images.flatten(0, 1)
    head.mean, deviation = sample.mean(0), sample.std(0, correction=0)
    head.deviation = deviation.maximum(0.1 * deviation.mean()).clamp(min=1e-3)
    optimizer = torch.optim.AdamW(head.parameters(), weight_decay=_PROBE_DECAY)
    for step, batch in enumerate(patches.batches(list(rows))):
        ramp, decay = min(1, 10 * (step + 1) / steps), (1 + math.cos(math.pi * step / steps)) / 2
        optimizer.param_groups[0]["lr"] = _PROBE_RATE / head.in_features * ramp * decay
        functional.cross_entropy(head(batch.images), batch.labels).backward()
        optimizer.step()
        optimizer.zero_grad()
    return head


class PatchLearner(NetworkLearner):
    """Fine-tunes a copy of `start`, once that has its fitted head."""

    @cached_property
    def start(self) -> PatchNetwork:
        name, weights, size = self.backbone.name, self.backbone.weights, self.backbone.size
        return PatchNetwork(pretrained.backbone(name, weights, 0, size), size, len(self.classes)).to(self.device)

    def image_feed(self, samples: Samples) -> Feed:
        return super().feed(samples)

    def patches(self, samples: Samples, folder: Path, stack: ExitStack) -> np.ndarray:
        """(N, P, D) by the frozen backbone, in a temporary file in `folder` that lasts as long as `stack`."""
        return self._stored("Computing patches", self.start.patches_of, self.image_feed(samples), folder, stack)

    def new_network(self) -> nn.Module:
        return self.thaw_later_half(copy.deepcopy(self.start).cpu())

    def whole(self, trained: nn.Module) -> PatchNetwork:
        """The network to store, from one that `new_network` made."""
        return cast(PatchNetwork, trained)

    @torch.no_grad()
    def _stored(
        self, title: str, compute: Callable[[Tensor], Tensor], feed: Feed, folder: Path, stack: ExitStack
    ) -> np.ndarray:
        folder.mkdir(parents=True, exist_ok=True)
        file, done = stack.enter_context(TemporaryFile(dir=folder)), 0  # noqa: SIM115
        with self.scanner.reporter.bar(title, len(feed)) as update:
            for inputs in in_order(feed):
                values = compute(inputs).clamp(-LARGEST_HALF, LARGEST_HALF).half().cpu().numpy()
                file.write(values.tobytes())
                update(done := done + len(values))
        file.flush()
        return np.asarray(np.memmap(file, np.float16, "r", shape=(done, *values.shape[1:])))


class LastBlockLearner(PatchLearner):
    """For a vision transformer. Only its last block learns, so the blocks before it see each image once."""

    def patches(self, samples: Samples, folder: Path, stack: ExitStack) -> np.ndarray:
        self._tokens = self._stored("Computing tokens", self._front(), self.image_feed(samples), folder, stack)
        stack.callback(delattr, self, "_tokens")  # Windows keeps a file for as long as it is mapped.
        self._row_of = {path: row for row, path in enumerate(samples.paths)}
        return self._stored("Computing patches", self._tail(self.start)[:-1], self.feed(samples), folder, stack)

    def recipe(self, count: int, epochs: int | None) -> Recipe:
        return super().recipe(count, epochs or 2).model_copy(update={"lr": 1e-4, "augment": "none"})

    def feed(self, samples: Samples) -> Feed:
        rows = np.array([self._row_of[path] for path in samples.paths])
        return StoredFeed(self._tokens, rows, samples.labels, self.device)

    def new_network(self) -> nn.Module:
        return copy.deepcopy(self._tail(self.start)).cpu()

    def whole(self, trained: nn.Module) -> PatchNetwork:
        network = copy.deepcopy(self.start)
        self._tail(network).load_state_dict(trained.state_dict())
        return network

    @staticmethod
    def _tail(network: PatchNetwork) -> nn.Sequential:
        return nn.Sequential(network.backbone.blocks[-1], network.backbone.norm, network.patches, network.head)

    def _front(self) -> Callable[[Tensor], Tensor]:
        """The blocks before the last, in the arithmetic of the frozen features."""
        front: Any = copy.deepcopy(self.start.backbone)
        front.blocks, front.norm = front.blocks[:-1], nn.Identity()
        if not (
            (asked := self.backbone.precision) and self.device.type == "cpu" and has_onednn() and can_rewrite(front)
        ):
            return lambda images: front.forward_features(at_own_size(front, images))
        trial = Extractor(copy.deepcopy(self.start.backbone), self.backbone.name, self.backbone.size, stages=False)
        front.blocks = fast_blocks(front, trial.speed_up(asked, self.device, 1).precision, first_only=False)
        return lambda images: torch.cat([front.forward_features(one) for one in at_own_size(front, images).split(1)])


def patch_learner(scanner: Scanner, splits: Splits, device: torch.device, mirror: bool) -> PatchLearner:
    learner = PatchLearner(scanner, splits, device, mirror)
    if type(learner.start.backbone) is VisionTransformer:
        return LastBlockLearner(scanner, splits, device, mirror)
    return learner
