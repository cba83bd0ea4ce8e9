"""ProMix: each of two networks grows a reliable set, and learns from it with mixtures and debiased logits."""

import math
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from noisylab.methods.common.auto import MANY_CLASSES, fill_auto
from noisylab.methods.common.embeddings import is_frozen
from noisylab.methods.common.mixing import fmix_within, mixup_within
from noisylab.methods.common.objectives import masked_mean, one_hot, pick, smallest, soft_cross_entropy
from noisylab.methods.common.predictions import pool_losses
from noisylab.methods.common.scheduled import Scheduled
from noisylab.methods.contract import Batch, Epoch, Group, Method, Task, feature_width, logits_and_features
from noisylab.settings import Fraction, Weight

ALPHA, LARGEST_SHARE, UNLABELLED_WEIGHT = 4.0, 0.9, 0.1
STRONG_RAMP, UNLABELLED_UNTIL = 50 / 600, 100 / 600


def smallest_of_each_label(losses: Tensor, labels: Tensor, count: int) -> Tensor:
    mask = torch.zeros(len(labels), dtype=torch.bool)
    for label in labels.unique():
        mask[labels == label] = smallest(losses[labels == label], count)
    return mask


def guess(logits: Tensor, shift: Tensor) -> Tensor:
    """The debiased prediction, squared and normalised."""
    return (2 * (logits.detach() - shift)).softmax(1)


class ProMix(Scheduled):
    name = "promix"
    label = "ProMix"
    citation = "Xiao, Dong, Wang, Feng, Wu, Chen and Zhao, ProMix, IJCAI 2023"
    joint = True
    auto_compile = False  # Compiled on a GPU, its mixtures gave other losses than on a CPU, for a cause not yet found.
    forward_passes = 3  # Beside the two views come four mixtures.

    class Settings(Method.Settings):
        small_loss_share: Fraction = 0.5
        """ρ: each label keeps its ρ N / C samples of smallest loss. It must not exceed the share of right labels."""
        threshold: Fraction | Literal["auto"] = "auto"
        """τ: the probability above which a label is kept, or guessed. auto is 0.95 from 100 classes up, or 0.99."""
        debias: Weight | Literal["auto"] = "auto"
        """κ: the weight of the log prior on the logits. auto is 0.5 from 100 classes up, and 0.8 below."""
        prior_momentum: Fraction = 0.9999
        """Of the priors, for each step."""
        guess_after: Fraction = 350 / 600
        """The fraction of the run after which the reliable set also takes labels that both networks guess."""
        confidence_penalty: bool = False
        """Whether the warm-up rewards entropy, which helps where labels flip to one other class."""

    small_loss: Tensor
    priors: Tensor
    """(2, 2, C): for each network, the mean prediction inside and outside its reliable set."""
    factors: Tensor
    """γ, λ_u, and the share of a batch up to which guesses are added."""
    strong_view = False

    def __init__(self, settings: Settings, task: Task) -> None:
        super().__init__(settings, task)
        width = feature_width(self.network, task.input_shape)
        self.auxiliary = nn.ModuleList(nn.Linear(width, task.classes) for _ in range(2))
        self.register_buffer("small_loss", torch.zeros(2, len(task.labels), dtype=torch.bool))
        self.register_buffer("priors", torch.full((2, 2, task.classes), 1 / task.classes))
        self.register_buffer("factors", torch.zeros(3))

    @classmethod
    def members(cls, settings: Any, asked: int | None, usual: int) -> int:
        return 2

    @classmethod
    def resolve(cls, settings: Any, classes: int) -> Any:
        threshold, debias = (0.95, 0.5) if classes >= MANY_CLASSES else (0.99, 0.8)
        return fill_auto(settings, threshold=threshold, debias=debias)

    def groups(self, stage: str) -> list[Group]:
        return [*super().groups(stage), Group(self.auxiliary.parameters())]

    def start_epoch(self, epoch: Epoch) -> None:
        task, done = self.task, epoch.index / epoch.count
        self.strong_view = epoch.reached(task.recipe.warmup)
        if not self.strong_view:
            return
        unlabelled = UNLABELLED_WEIGHT * done / UNLABELLED_UNTIL * (done < UNLABELLED_UNTIL)
        guessed = LARGEST_SHARE * epoch.reached(self.settings.guess_after)
        self.factors.copy_(torch.tensor([min(done / STRONG_RAMP, 1), unlabelled, guessed]))
        count = math.ceil(self.settings.small_loss_share * len(epoch.pool) / task.classes)
        masks = torch.zeros(self.small_loss.shape, dtype=torch.bool)
        for mask, network in zip(masks, self.networks, strict=True):
            mask[epoch.pool] = smallest_of_each_label(pool_losses(network, epoch, task), task.labels[epoch.pool], count)
        self.small_loss.copy_(masks)

    def reliable(self, own: int, logits: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        """A network's set and its labels, from the (2, B, C) logits of both."""
        probabilities, threshold = logits.softmax(2), self.settings.threshold
        given = self.small_loss[own, batch.index] | (pick(probabilities[own], batch.labels) > threshold)
        top, classes = probabilities.max(2)
        agreed = ~given & (classes[0] == classes[1]) & (top > threshold).all(0)
        room = (self.factors[2] * len(given) + 1e-3).floor() - given.sum()
        agreed &= smallest(torch.where(agreed, -top.mean(0), 0), room)
        guessed = (logits[own] - self.settings.debias * self.priors[own, 0].log()).argmax(1)
        return given | agreed, torch.where(agreed, guessed, batch.labels)

    def own_loss(
        self, own: int, views: tuple[Tensor, Tensor], inside: Tensor, labels: Tensor, images: Tensor
    ) -> Tensor:
        """`views` holds the logits and the features of the weak rows and then the strong ones."""
        (shift, outside_shift), targets = (
            self.settings.debias * self.priors[own].log(),
            one_hot(labels, self.task.classes),
        )
        network, auxiliary, strength = self.networks[own], self.auxiliary[own], self.factors[0]

        def on_both_views(logits: Tensor, targets: Tensor, rows: Tensor) -> Tensor:
            weak, strong = (masked_mean(soft_cross_entropy(view, targets), rows) for view in logits.chunk(2))
            return weak + strength * strong

        heads = views[0], auxiliary(views[1])
        guesses = guess(heads[0][: len(labels)], outside_shift)
        loss = self.factors[1] * on_both_views(heads[1] + outside_shift, guesses, ~inside)
        for head, logits in enumerate(heads):
            loss = loss + on_both_views(logits + shift, targets, inside)
            mixtures = [mixup_within(inside, images, targets, ALPHA)]
            for mixture in mixtures + ([] if is_frozen(self.task) else [fmix_within(inside, images, targets)]):
                mixed, features = logits_and_features(network, mixture.images)
                loss = loss + strength * mixture.loss((auxiliary(features) if head else mixed) + shift)
        return loss

    def loss(self, batch: Any) -> Tensor:
        self.require_epoch("strong_view")
        if not self.strong_view:
            logits = torch.cat([network(batch.images) for network in self.networks])
            entropy = soft_cross_entropy(logits, logits.softmax(1)).mean() * self.settings.confidence_penalty
            return 2 * (functional.cross_entropy(logits, batch.labels.repeat(2)) - entropy)
        views = [logits_and_features(network, torch.cat([batch.images, batch.strong])) for network in self.networks]
        weak = torch.stack([logits[: len(batch.labels)].detach() for logits, _ in views])
        sets = [self.reliable(own, weak, batch) for own in (0, 1)]
        self.keep(batch.index, torch.stack([inside & (new == batch.labels) for inside, new in sets]).float().mean(0))
        self.latest = weak.softmax(2), torch.stack([torch.stack([inside, ~inside]) for inside, _ in sets]).float()
        return self.own_loss(0, views[0], *sets[0], batch.images) + self.own_loss(1, views[1], *sets[1], batch.images)

    def after_step(self, batch: Batch) -> None:
        if self.strong_view:
            probabilities, sets = self.latest
            counts = sets.sum(2, keepdim=True)
            means = torch.where(counts > 0, sets @ probabilities / counts, self.priors)
            self.priors.lerp_(means, 1 - self.settings.prior_momentum).clamp_(min=1e-12)

    def predict(self, images: Tensor) -> Tensor:
        return ((self.networks[0](images) + self.networks[1](images)) / 2).softmax(1)
