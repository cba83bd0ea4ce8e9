"""DivideMix: each of two networks splits the data for the other, which learns from both parts by MixMatch."""

from collections.abc import Iterator
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from noisylab.methods.common.gaussian_mixture import clean_probability
from noisylab.methods.common.objectives import mixup_draw, one_hot, prior_penalty, soft_cross_entropy
from noisylab.methods.common.predictions import pool_losses
from noisylab.methods.common.scheduled import Scheduled
from noisylab.methods.contract import Batch, Epoch, Method, Steps, Task
from noisylab.settings import Count, Fraction, Positive, Weight


def cycled(samples: np.ndarray, steps: int, size: int, rng: np.random.Generator) -> np.ndarray:
    """(steps, size) sample numbers, from as many shuffles as that takes."""
    shuffles = [rng.permutation(samples) for _ in range(-(-steps * size // len(samples)))]
    return np.concatenate(shuffles)[: steps * size].reshape(steps, size)


class DivideMix(Scheduled):
    """A step's rows are B labelled samples, the same again, B unlabelled samples and the same again."""

    name = "dividemix"
    label = "DivideMix"
    citation = "Li, Socher and Hoi, DivideMix, ICLR 2020"
    joint = True

    class Settings(Method.Settings):
        unlabelled_weight: Weight = 25.0
        """λ_u: the final weight of the unlabelled samples' squared error."""
        ramp: Fraction = 16 / 300
        """The fraction of the run, after the warm-up, over which λ_u rises from zero."""
        alpha: Positive = 4.0
        """Mixup draws its weight from Beta(alpha, alpha)."""
        temperature: Positive = 0.5
        """Targets are raised to the power 1 / temperature and normalised."""
        clean_threshold: Fraction = 0.5
        """A sample keeps its label if its probability of being clean is above this."""
        confidence_penalty: bool = False
        """Whether the warm-up rewards entropy, which helps where labels flip to one other class."""
        loss_epochs: Annotated[Count, Field(le=1_000)] = 1
        """The count of epochs over which a sample's loss is averaged before the split."""

    recent_losses: Tensor
    """(2, loss_epochs, N), scaled from 0 to 1. NaN where a sample was not in the pool."""
    clean: Tensor
    """(2, N) the probability that a label is right, as each network is told by the other."""
    ramp: Tensor
    """The share of λ_u at the start of this epoch, and its rise within it."""
    learner = 0
    mixing = False

    def __init__(self, settings: Settings, task: Task) -> None:
        super().__init__(settings, task)
        self.register_buffer("recent_losses", torch.full((2, settings.loss_epochs, len(task.labels)), torch.nan))
        self.register_buffer("clean", torch.ones(2, len(task.labels)))
        self.register_buffer("ramp", torch.zeros(2))

    @classmethod
    def members(cls, settings: Any, asked: int | None, usual: int) -> int:
        return 2

    def start_epoch(self, epoch: Epoch) -> None:
        since_warmup = epoch.index - epoch.at(self.task.recipe.warmup)
        self.ramp.copy_(torch.tensor([max(since_warmup, 0), 1]) / max(self.settings.ramp * epoch.count, 1e-6))

    def judge(self, judge: int, epoch: Epoch) -> np.ndarray | None:
        """One network's probability that each label of the pool is right; None if its losses do not differ."""
        losses = pool_losses(self.networks[judge], epoch, self.task)
        recent, pool = self.recent_losses[judge], torch.from_numpy(epoch.pool).to(self.clean.device)
        latest = recent[epoch.index % len(recent)].fill_(torch.nan)
        latest[pool] = ((losses - losses.min()) / (losses.max() - losses.min())).to(latest.device)
        return clean_probability(recent[:, pool].nanmean(0).cpu().numpy())

    def divide(self, epoch: Epoch) -> np.ndarray:
        """(2, pool) which samples keep their labels for each network."""
        pool = torch.from_numpy(epoch.pool).to(self.clean.device)
        for learner in (0, 1):
            clean = self.judge(1 - learner, epoch)
            self.clean[learner, pool] = 0.0 if clean is None else torch.from_numpy(clean).to(self.clean)
        labelled = self.clean[:, pool] > self.settings.clean_threshold
        self.keep(pool, labelled.float().mean(0))
        return labelled.cpu().numpy()

    def mixed_steps(self, epoch: Epoch, labelled: np.ndarray) -> np.ndarray:
        """(steps, 4 B) sample numbers. If every sample keeps its label, they stand in as the unlabelled ones too."""
        steps = -(-int(labelled.sum()) // epoch.batch_size)
        parts = epoch.pool[labelled], epoch.pool if labelled.all() else epoch.pool[~labelled]
        first, second = (cycled(part, steps, epoch.batch_size, epoch.rng) for part in parts)
        return np.hstack([first, first, second, second])

    def passes(self, epoch: Epoch) -> Iterator[Steps]:
        labelled = self.divide(epoch) if epoch.reached(self.task.recipe.warmup) else None
        for learner in (0, 1):
            self.learner, self.mixing = learner, labelled is not None and bool(labelled[learner].any())
            self.networks[learner].train()
            self.networks[1 - learner].eval()
            if labelled is not None and self.mixing:
                yield list(self.mixed_steps(epoch, labelled[learner]))
                continue
            if labelled is not None:
                epoch.warn("in some epochs the split kept 0% of the labels, and a network trained on all of them")
            yield epoch.batches(size=2 * epoch.batch_size)

    @torch.no_grad()
    def targets(self, batch: Batch) -> Tensor:
        """(4 B, C) refined labels for the labelled rows and guesses for the others."""
        size = len(batch.labels) // 4
        own = self.networks[self.learner](batch.images).softmax(1).view(2, 2, size, -1).mean(1)
        other = self.networks[1 - self.learner](batch.images[2 * size :]).softmax(1).view(2, size, -1).mean(0)
        clean = self.clean[self.learner, batch.index[:size], None]
        refined = torch.lerp(own[0], one_hot(batch.labels[:size], self.task.classes), clean)
        guessed = (own[1] + other) / 2
        return (torch.cat([refined, refined, guessed, guessed]).log() / self.settings.temperature).softmax(1)

    def mixed_loss(self, batch: Batch) -> Tensor:
        targets, half = self.targets(batch), len(batch.labels) // 2
        weight, order = mixup_draw(self.settings.alpha, batch.images)
        weight = torch.maximum(weight, 1 - weight)
        rows = 2 * half if self.settings.unlabelled_weight else half
        logits = self.networks[self.learner](torch.lerp(batch.images[order[:rows]], batch.images[:rows], weight))
        targets = torch.lerp(targets[order[:rows]], targets[:rows], weight)
        loss = soft_cross_entropy(logits[:half], targets[:half]).mean() + prior_penalty(logits)
        if not self.settings.unlabelled_weight:
            return loss
        risen = (self.ramp[0] + self.ramp[1] * batch.progress).clamp(max=1)
        error = functional.mse_loss(logits[half:].softmax(1), targets[half:])
        return loss + self.settings.unlabelled_weight * risen * error

    def loss(self, batch: Batch) -> Tensor:
        self.require_epoch("mixing")
        if self.mixing:
            return self.mixed_loss(batch)
        logits = self.networks[self.learner](batch.images)
        fit = functional.cross_entropy(logits, batch.labels)
        return fit - soft_cross_entropy(logits, logits.softmax(1)).mean() if self.settings.confidence_penalty else fit

    def predict(self, images: Tensor) -> Tensor:
        return (self.networks[0](images) + self.networks[1](images)).softmax(1)
