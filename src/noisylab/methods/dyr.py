"""Dynamic bootstrapping: a label counts less, and the network's own guess more, the likelier it is to be noisy."""

from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional

from noisylab.methods.common.beta_mixture import TABLE_SIZE, fit_mixture, noisy_table
from noisylab.methods.common.objectives import mixup_draw, one_hot, prior_penalty, soft_cross_entropy
from noisylab.methods.common.scheduled import Scheduled
from noisylab.methods.contract import Batch, Epoch, Method, Task
from noisylab.settings import Fraction, Positive, Weight


class Dyr(Scheduled):
    name = "dyr"
    label = "DYR"
    citation = "Arazo, Ortego, Albert, O'Connor and McGuinness, Unsupervised Label Noise Modeling, ICML 2019"

    class Settings(Method.Settings):
        targets: Literal["hard", "soft"] = "hard"
        """Whether the network's guess is its top class or its whole prediction."""
        prior_weight: Weight = 1.0
        """η: the weight of the term that keeps the batch's mean prediction uniform."""
        warmup: Fraction = 0.25
        """The fraction of the run before bootstrapping starts."""

    bounds: Tensor
    table: Tensor
    bootstrapping = False

    def __init__(self, settings: Settings, task: Task) -> None:
        super().__init__(settings, task)
        self.register_buffer("bounds", torch.tensor([0.0, 1.0]))
        self.register_buffer("table", torch.zeros(TABLE_SIZE))

    def start_epoch(self, epoch: Epoch) -> None:
        self.bootstrapping = epoch.reached(self.settings.warmup)
        if self.bootstrapping:
            logits = epoch.logits(self.network, epoch.pool, augment=True).cpu()
            if not self.refit(functional.cross_entropy(logits, self.task.labels[epoch.pool], reduction="none")):
                epoch.warn("in some epochs the losses allowed no mixture fit, and all labels were trusted")

    def refit(self, losses: Tensor) -> bool:
        low, high = losses.quantile(torch.tensor([0.05, 0.95]))
        self.bounds.copy_(torch.stack([low + 1e-5, high]))
        inner = losses[(low <= losses) & (losses <= high)].to(self.bounds.device)
        mixture = fit_mixture(self.scaled(inner).cpu().numpy()) if high > low + 1e-5 and len(inner) > 1 else None
        self.table.copy_(torch.zeros(TABLE_SIZE) if mixture is None else torch.from_numpy(noisy_table(*mixture)))
        return mixture is not None

    def scaled(self, losses: Tensor) -> Tensor:
        scaled = ((losses - self.bounds[0]) / (self.bounds[1] - self.bounds[0] + 1e-6)).nan_to_num(0.0)
        return torch.where(scaled >= 1, 0.999, torch.where(scaled <= 0, 0.001, scaled))

    @torch.no_grad()
    def noisiness(self, batch: Batch) -> Tensor:
        """(B,) the probability that each label is wrong."""
        self.network.eval()
        losses = functional.cross_entropy(self.network(batch.images), batch.labels, reduction="none")
        self.network.train()
        noisy = self.table[(self.scaled(losses) * TABLE_SIZE).long().clamp(max=TABLE_SIZE - 1)].clamp(1e-4, 1 - 1e-4)
        self.keep(batch.index, 1 - noisy)
        return noisy

    def targets(self, logits: Tensor, labels: Tensor, noisy: Tensor) -> Tensor:
        hard = self.settings.targets == "hard"
        guess = one_hot(logits.argmax(1), self.task.classes) if hard else logits.detach().softmax(1)
        return torch.lerp(one_hot(labels, self.task.classes), guess, noisy[:, None])

    def loss(self, batch: Batch) -> Tensor:
        self.require_epoch("bootstrapping")
        if not self.bootstrapping:
            return functional.cross_entropy(self.network(batch.images), batch.labels)
        noisy = self.noisiness(batch)
        logits = self.network(batch.images)
        fit = soft_cross_entropy(logits, self.targets(logits, batch.labels, noisy)).mean()
        return fit + self.settings.prior_weight * prior_penalty(logits)


class MixupDyr(Dyr):
    name = "m_dyr"
    label = "M-DYR"

    class Settings(Dyr.Settings):
        warmup: Fraction = 0.35
        """The fraction of the run before bootstrapping starts."""
        alpha: Positive = 32.0
        """Mixup draws its weight from Beta(alpha, alpha)."""

    def loss(self, batch: Batch) -> Tensor:
        self.require_epoch("bootstrapping")
        targets = one_hot(batch.labels, self.task.classes)
        if self.bootstrapping:
            noisy = self.noisiness(batch)
            with torch.no_grad():
                targets = self.targets(self.network(batch.images), batch.labels, noisy)
        weight, order = mixup_draw(self.settings.alpha, batch.images)
        logits = self.network(torch.lerp(batch.images[order], batch.images, weight))
        fit = soft_cross_entropy(logits, torch.lerp(targets[order], targets, weight)).mean()
        return fit + self.settings.prior_weight * prior_penalty(logits) if self.bootstrapping else fit
