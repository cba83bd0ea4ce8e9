"""CleanNet: a detector learns from a few verified labels whether an image fits its class, and weights the samples."""

import itertools
from collections.abc import Iterator
from typing import Annotated, Any, Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from noisylab.methods.common.embeddings import (
    features_by_label,
    features_of,
    features_of_batch,
    in_parts,
    is_frozen,
    width_of,
)
from noisylab.methods.common.scheduled import Scheduled
from noisylab.methods.contract import Batch, Epoch, Group, Method, Stage, Steps, Task
from noisylab.recipe import scaled_epochs
from noisylab.settings import Count, Fraction, Positive

PREPARE, DETECT = "prepare", "detect"
RIGHT, WRONG, UNVERIFIED = 1, -1, 0
MARGIN, WRONG_WEIGHT, SIDE_WEIGHT = 0.1, 5.0, 0.1
CLUSTERED = 2_048
"""The most samples of a class that its references are made of."""


def k_means(points: Tensor, centres: Tensor, rounds: int = 10) -> Tensor:
    """An empty cluster keeps its centre. Training needs no SciPy, which a GPU's machine may lack."""
    for _ in range(rounds):
        members = functional.one_hot(torch.cdist(points, centres).argmin(1), len(centres)).T.to(points.dtype)
        sizes = members.sum(1, keepdim=True)
        centres = torch.where(sizes > 0, members @ points / sizes.clamp(min=1), centres)
    return centres


def _layers(*widths: int) -> nn.Sequential:
    return nn.Sequential(*(part for pair in itertools.pairwise(widths) for part in (nn.Linear(*pair), nn.Tanh())))


def matching_loss(cosines: Tensor, verdicts: Tensor) -> Tensor:
    guessed = SIDE_WEIGHT * (1 - cosines) * (cosines >= MARGIN)
    verified = torch.where(verdicts == RIGHT, 1 - cosines, WRONG_WEIGHT * (cosines - MARGIN).relu())
    return torch.where(verdicts == UNVERIFIED, guessed, verified)


class Detector(nn.Module):
    references: Tensor

    def __init__(self, classes: int, references: int, width: int) -> None:
        super().__init__()
        self.register_buffer("references", torch.zeros(classes, references, width))
        self.encoder, self.decoder = _layers(width, 256, 128), _layers(128, 256, width)
        self.reference_encoder, self.class_encoder = _layers(width, 512, 256), _layers(256, 128)
        self.attention = nn.Sequential(_layers(256, 256), nn.Linear(256, 1, bias=False))

    def forward(self, vectors: Tensor) -> tuple[Tensor, Tensor]:
        """The (B, C) cosines to all classes, and the (B,) errors of the reconstruction."""
        queries, references = self.encoder(vectors), self.reference_encoder(self.references)
        classes = self.class_encoder((self.attention(references).softmax(1) * references).sum(1))
        cosines = functional.normalize(queries) @ functional.normalize(classes).T
        return cosines, (self.decoder(queries) - vectors).square().sum(1)


class CleanNet(Scheduled):
    name = "cleannet"
    label = "CleanNet"
    citation = "Lee, He, Zhang and Yang, CleanNet, CVPR 2018"

    class Settings(Method.Settings):
        weighting: Literal["soft", "hard"] = "soft"
        """Whether a sample's weight is its cosine, or 1 from a cosine of 0.1 up."""
        verified: Fraction = 0.05
        """The share of the samples of which it is told whether their labels are right."""
        first_stage: Positive = 1.0
        """The length of the cross-entropy stage, as a multiple of the recipe's epochs and on top of them."""
        detector_stage: Positive = 1.0
        """Likewise that of the detector's stage."""
        detector_optimizer: Literal["sgd", "adam"] = "sgd"
        """The detector's optimiser."""
        detector_lr: Positive = 0.01
        """Its learning rate, which is divided by ten half-way."""
        references: Annotated[Count, Field(le=1_024)] = 32
        """The count of k-means centres that stand for a class."""

    verdicts: Tensor
    weights: Tensor
    stage = PREPARE

    def __init__(self, settings: Settings, task: Task) -> None:
        super().__init__(settings, task)
        self.detector = Detector(task.classes, settings.references, width_of(self.network, task))
        self.register_buffer("verdicts", torch.full(task.labels.shape, UNVERIFIED))
        self.register_buffer("weights", torch.ones(task.labels.shape))
        if (trusted := task.trusted(settings.verified)) is not None:
            self.verdicts[trusted[0]] = torch.where(trusted[1], RIGHT, WRONG)
        self.self_taught = not self.verdicts.any()

    @classmethod
    def privileged(cls, settings: Any) -> bool:
        return True

    @classmethod
    def form(cls, settings: Any) -> str:
        return str(settings.weighting)

    def stages(self) -> list[Stage]:
        lengths = {PREPARE: self.settings.first_stage, DETECT: self.settings.detector_stage}
        before = [Stage(name, scaled_epochs(self.task.recipe.epochs, one), False) for name, one in lengths.items()]
        return [*before[is_frozen(self.task) :], *super().stages()]

    def groups(self, stage: str) -> list[Group]:
        own = Group(self.detector.parameters(), self.settings.detector_optimizer, self.settings.detector_lr, 0.9, 1e-4)
        return [own] if stage == DETECT else super().groups(stage)

    def decay(self, epoch: Epoch) -> float:
        return super().decay(epoch) if epoch.stage != DETECT else 0.1 if epoch.reached(0.5) else 1.0

    def vectors(self, features: Tensor) -> Tensor:
        return functional.normalize(features) if is_frozen(self.task) else features.sign() * features.abs().log1p()

    def start_epoch(self, epoch: Epoch) -> None:
        self.stage = epoch.stage
        if epoch.stage == DETECT:
            self.network.eval()
        if epoch.index == 0 and epoch.stage != PREPARE:
            (self.choose_references if epoch.stage == DETECT else self.weigh)(epoch)

    def choose_references(self, epoch: Epoch) -> None:
        if self.self_taught:
            epoch.warn("no label is verified, so the given labels stand in for right ones, and all others for wrong")
        for label, features in features_by_label(self.network, CLUSTERED, epoch, self.task):
            start = features[np.resize(epoch.rng.permutation(len(features)), self.settings.references)]
            self.detector.references[label].copy_(self.vectors(k_means(features, start)))

    @torch.no_grad()
    def weigh(self, epoch: Epoch) -> None:
        task, device = self.task, self.weights.device
        for part in in_parts(np.arange(len(task.labels)), max(self.detector.references.shape[2], task.classes)):
            cosines = self.detector(self.vectors(features_of(self.network, part, epoch, task)).to(device))[0]
            own = cosines.gather(1, task.labels[part, None].to(device))[:, 0]
            self.weights[part[0] : part[-1] + 1] = own.relu() if self.settings.weighting == "soft" else own >= MARGIN
        self.network.load_state_dict(task.new_network().state_dict())

    def passes(self, epoch: Epoch) -> Iterator[Steps]:
        """For the detector, half of a step is verified, and the other half is drawn evenly from the classes."""
        if epoch.stage != DETECT:
            yield epoch.batches()
            return
        labels, verified = self.task.labels.numpy(), (self.verdicts != UNVERIFIED).cpu().numpy()
        shape = -(-len(epoch.pool) // epoch.batch_size), min(epoch.batch_size, len(labels) + 1) // 2
        even = 1 / np.bincount(labels)[labels]
        halves = [even if self.self_taught else verified, even if verified.all() else even * ~verified]
        yield list(np.hstack([epoch.rng.choice(len(labels), shape, p=half / half.sum()) for half in halves]))

    def loss(self, batch: Batch) -> Tensor:
        self.require_epoch("stage")
        if self.stage != DETECT:
            weights = self.weights[batch.index]
            if self.stage != PREPARE:
                self.keep(batch.index, weights >= MARGIN)
            return (
                weights * functional.cross_entropy(self.network(batch.images), batch.labels, reduction="none")
            ).mean()
        with torch.no_grad():
            vectors = self.vectors(features_of_batch(self.network, batch.images, self.task))
        cosines, errors = self.detector(vectors)
        own = cosines.gather(1, batch.labels[:, None])[:, 0]
        if self.self_taught:
            others = (cosines - MARGIN).relu().sum(1) - (own - MARGIN).relu()
            return (1 - own + WRONG_WEIGHT * others / (self.task.classes - 1) + SIDE_WEIGHT * errors).mean()
        return (matching_loss(own, self.verdicts[batch.index]) + SIDE_WEIGHT * errors).mean()
