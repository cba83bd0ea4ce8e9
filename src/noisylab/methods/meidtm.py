"""MEIDTM: a transition matrix for each sample, as a function of its prediction that is smooth within a class."""

from collections.abc import Iterator
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from noisylab.errors import NoisylabError
from noisylab.methods.common.embeddings import in_parts
from noisylab.methods.common.matrices import safe_log
from noisylab.methods.common.objectives import pick, smallest, soft_cross_entropy
from noisylab.methods.common.scheduled import Scheduled
from noisylab.methods.contract import Batch, Epoch, Group, Method, Steps, Task
from noisylab.settings import Fraction, Positive, Weight

MARGIN = 1e-5
MAX_CLASSES = 300


def squared_distances(rows: Tensor) -> Tensor:
    """(B, B), from the Gram matrix. Centring spares it the rounding error of rows that are nearly equal."""
    rows = rows - rows.mean(0)
    lengths = rows.square().sum(1)
    return lengths[:, None] + lengths - 2 * rows @ rows.T


def affinities(probabilities: Tensor, width: float) -> Tensor:
    tops = probabilities.argmax(1)
    return torch.where(tops[:, None] == tops, 1, -1) * (-squared_distances(probabilities) / (2 * width**2)).exp()


def manifold_term(probabilities: Tensor, matrices: Tensor, width: float) -> Tensor:
    """The mean of s_ab ‖T_a − T_b‖². The graph's Laplacian gives it and its gradient by one product, not three."""
    rows = matrices.flatten(1)
    with torch.no_grad():
        weights, centred = affinities(probabilities, width), rows - rows.mean(0)
        gradient = 4 / len(rows) ** 2 * (weights.sum(1).diag() - weights) @ centred
        value = centred.flatten() @ gradient.flatten() / 2
    linear = rows.flatten() @ gradient.flatten()
    return value + (linear - linear.detach())


class Meidtm(Scheduled):
    name = "meidtm"
    label = "MEIDTM"
    citation = "Cheng, Liu, Ning, Wang, Han, Niu, Gao and Sugiyama, Manifold-Regularized Transition Matrix, CVPR 2022"

    class Settings(Method.Settings):
        manifold_weight: Weight = 0.35
        """λ: the weight of the term that makes matrices alike within a predicted class, and unlike across classes."""
        kernel_width: Positive = 1.1
        """σ, on the distance between two predictions."""
        matrix_lr: Positive = 0.005
        """The constant rate of plain SGD on the matrices' weights."""
        keep: Literal["most", "least"] = "most"
        """Whether it trains on the most confident samples, or on the least as the authors' code does."""
        kept_share: Fraction = 0.8
        """The share of the samples that is kept."""
        choose_every: Fraction = 1 / 6
        """The fraction of the run after which they are chosen anew."""

    chosen: Tensor
    mean_prediction: Tensor
    warming_up = True

    def __init__(self, settings: Settings, task: Task) -> None:
        super().__init__(settings, task)
        start = 0.9 * torch.eye(task.classes) + 0.1 / task.classes
        self.weights = nn.Parameter(start.flatten().repeat(task.classes, 1))
        self.register_buffer("chosen", torch.ones(len(task.labels), dtype=torch.bool))
        self.register_buffer("mean_prediction", torch.full((task.classes,), 1 / task.classes))

    @classmethod
    def resolve(cls, settings: Any, classes: int) -> Any:
        if classes > MAX_CLASSES:
            raise NoisylabError(
                f"the size of meidtm grows with the cube of the number of classes, so it takes up to {MAX_CLASSES}"
                f" classes, and not {classes}"
            )
        return settings

    @classmethod
    def form(cls, settings: Any) -> str:
        return f"{settings.keep} confident"

    def groups(self, stage: str) -> list[Group]:
        return [*super().groups(stage), Group([self.weights], "sgd", self.settings.matrix_lr, 0, 0, scheduled=False)]

    def start_epoch(self, epoch: Epoch) -> None:
        since = epoch.index - epoch.at(self.task.recipe.warmup)
        self.warming_up = since < 0
        due = self.task.recipe.epoch_samples is not None or since % max(epoch.at(self.settings.choose_every), 1) == 0
        if self.warming_up or not due:
            return
        tops, total = [], torch.zeros(self.task.classes)
        for part in in_parts(epoch.pool, self.task.classes):
            probabilities = epoch.logits(self.network, part).softmax(1).cpu()
            tops.append(probabilities.amax(1))
            total += probabilities.sum(0)
        order = torch.cat(tops) * (-1 if self.settings.keep == "most" else 1)
        chosen = torch.zeros(len(self.chosen), dtype=torch.bool)
        chosen[epoch.pool] = smallest(order, max(round(self.settings.kept_share * len(order)), 2))
        self.chosen.copy_(chosen)
        self.mean_prediction.copy_(total / len(order))

    def passes(self, epoch: Epoch) -> Iterator[Steps]:
        if not self.warming_up:
            pool = torch.from_numpy(epoch.pool).to(self.chosen.device)
            self.keep(pool, self.chosen[pool])
        yield epoch.batches(epoch.pool[self.chosen.cpu().numpy()[epoch.pool]])

    def matrices(self, probabilities: Tensor) -> Tensor:
        entries = (probabilities @ self.weights).clamp(MARGIN, 1 - MARGIN)
        return functional.normalize(entries.view(len(entries), self.task.classes, -1), p=1, dim=2)

    def loss(self, batch: Batch) -> Tensor:
        self.require_epoch("warming_up")
        logits = self.network(batch.images)
        probabilities = logits.softmax(1)
        if self.warming_up:
            return functional.cross_entropy(logits, batch.labels) - soft_cross_entropy(logits, probabilities).mean()
        matrices = self.matrices(probabilities)
        fit = -safe_log(pick((probabilities[:, None] @ matrices)[:, 0], batch.labels)).mean()
        return fit + self.settings.manifold_weight * manifold_term(probabilities, matrices, self.settings.kernel_width)

    def transition(self) -> Tensor:
        return self.matrices(self.mean_prediction[None])[0]

    def predict_noisy(self, images: Tensor) -> Tensor:
        parts = self.predict(images).split(2**22 // self.task.classes**2)
        return torch.cat([(part[:, None] @ self.matrices(part))[:, 0] for part in parts])
