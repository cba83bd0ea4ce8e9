"""PRISM: metric learning against a memory of kept samples, which also judges new ones. Cheng et al.'s NoiseResist."""

from collections.abc import Iterator
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from noisylab.methods.common.objectives import masked_mean, pick, smallest
from noisylab.methods.common.small_loss import ToldTheRate
from noisylab.methods.contract import Batch, Epoch, Group, Steps, Task, feature_width, logits_and_features
from noisylab.settings import Count, Weight

GROUP, WINDOW, MARGIN = 4, 30, 0.5
EMPTY = -1


def clean_scores(embeddings: Tensor, labels: Tensor, centres: Tensor, known: Tensor) -> Tensor:
    return torch.where(known[labels], pick((embeddings @ centres.T).softmax(1), labels), 1)


def pair_costs(cosines: Tensor, alike: Tensor) -> Tensor:
    return torch.where(alike, 1 - cosines, cosines * (cosines > MARGIN))


def select(scores: Tensor, dropped: Tensor, window: Tensor) -> tuple[Tensor, Tensor]:
    """Which samples are kept, and the window with this batch's bar. NaN is an empty place."""
    lowest = smallest(scores, dropped)
    bar = torch.where(lowest, scores, 0).amax()
    window = torch.where((dropped > 0) & (bar < 1), torch.cat([window[1:], bar[None]]), window)
    passes = scores > window.nanmean()
    return torch.where(passes.any() & (dropped > 0), passes, ~lowest), window


class Prism(ToldTheRate):
    name = "prism"
    label = "PRISM"
    citation = "Liu, Yu, Li, Shen, Gao, Ren, Xie, Cui and Miao, Noise-resistant Deep Metric Learning, CVPR 2021"

    class Settings(ToldTheRate.Settings):
        metric_weight: Weight = 1.0
        """The weight of the pairs' loss beside cross-entropy. That loss grows with the memory."""
        memory: Annotated[Count, Field(le=1_000_000)] = 9_500
        """The count of kept samples that is remembered, or N if that is less."""
        embedding: Annotated[Count, Field(le=8_192)] = 512
        """The embedding's width."""

    memory: Tensor
    memory_labels: Tensor
    """Both have a last place, for the samples that are not kept."""
    written: Tensor
    centres: Tensor
    known: Tensor
    window: Tensor

    def __init__(self, settings: Settings, task: Task) -> None:
        super().__init__(settings, task)
        self.embed = nn.Linear(feature_width(self.network, task.input_shape), settings.embedding)
        self.groups_per_step = max(min(task.recipe.batch_size, len(task.labels)) // GROUP, 1)
        places = max(min(settings.memory, len(task.labels)), GROUP * self.groups_per_step) + 1
        self.register_buffer("memory", torch.zeros(places, settings.embedding))
        self.register_buffer("memory_labels", torch.full((places,), EMPTY))
        self.register_buffer("written", torch.zeros((), dtype=torch.int64))
        self.register_buffer("centres", torch.zeros(task.classes, settings.embedding))
        self.register_buffer("known", torch.zeros(task.classes, dtype=torch.bool))
        self.register_buffer("window", torch.full((WINDOW,), torch.nan))

    @classmethod
    def form(cls, settings: Any) -> str:
        return "our adaptation"

    def groups(self, stage: str) -> list[Group]:
        return [*super().groups(stage), Group(self.embed.parameters())]

    def passes(self, epoch: Epoch) -> Iterator[Steps]:
        """A step has four samples of each of its classes."""
        pool = epoch.pool[self.task.labels[epoch.pool].argsort(stable=True).numpy()]
        _, starts, sizes = np.unique(self.task.labels[pool].numpy(), return_index=True, return_counts=True)
        groups, rng, steps = self.groups_per_step, epoch.rng, []
        for _ in range(-(-len(pool) // (GROUP * groups))):
            classes = rng.choice(len(sizes), groups, replace=len(sizes) < groups).repeat(GROUP)
            steps.append(pool[starts[classes] + rng.integers(sizes[classes])])
        yield steps

    def loss(self, batch: Batch) -> Tensor:
        self.require_epoch()
        (logits, features), labels = logits_and_features(self.network, batch.images), batch.labels
        embeddings = functional.normalize(self.embed(features))
        with torch.no_grad():
            dropped = (self.noise_rate.nan_to_num(0) * len(labels) + 1e-3).floor()
            kept, window = select(clean_scores(embeddings, labels, self.centres, self.known), dropped, self.window)
        # A step may draw a sample twice. Its last row counts, where a GPU would let any of them win.
        self.keep(batch.index, kept[(batch.index[:, None] == batch.index).cumsum(1).argmax(1)])
        self.latest = embeddings.detach(), kept, window
        within = pair_costs(embeddings @ embeddings.T, labels[:, None] == labels) * (kept[:, None] & kept)
        earlier = pair_costs(embeddings @ self.memory[:-1].T, labels[:, None] == self.memory_labels[:-1])
        metric = within.sum() / kept.sum().clamp(min=1) + (earlier.sum(1) * kept).mean()
        fit = masked_mean(functional.cross_entropy(logits, labels, reduction="none"), kept)
        return fit + self.settings.metric_weight * metric

    def after_step(self, batch: Batch) -> None:
        (embeddings, kept, window), size = self.latest, len(self.memory) - 1
        places = torch.where(kept, (self.written + kept.cumsum(0) - 1) % size, size)
        self.memory[places], self.memory_labels[places] = embeddings * kept[:, None], batch.labels * kept
        self.written += kept.sum()
        self.window.copy_(window)
        labels = self.memory_labels[:-1]
        counts = torch.zeros_like(self.centres[:, 0]).index_add_(0, labels.clamp(min=0), (labels != EMPTY).float())
        self.centres.zero_().index_add_(0, labels.clamp(min=0), self.memory[:-1]).div_(counts.clamp(min=1)[:, None])
        self.known.copy_(counts > 0)
