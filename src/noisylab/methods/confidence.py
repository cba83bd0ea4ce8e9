"""The confidence-based sample filter with an uncertainty penalty. M is the count of members."""

import math
from collections.abc import Iterator
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor, nn

from noisylab.methods.common.auto import fill_auto
from noisylab.methods.common.objectives import pick, smallest
from noisylab.methods.common.posterior import Posterior, log_mean
from noisylab.methods.common.scheduled import Scheduled
from noisylab.methods.contract import Batch, Epoch, Group, Steps, Task
from noisylab.methods.hyper_ensemble import HyperPosterior, HyperSettings
from noisylab.methods.mean_field import MeanFieldPosterior, MeanFieldSettings
from noisylab.methods.swag import SwagPosterior, SwagSettings
from noisylab.models.shared_ensembles import with_dropout, with_rank_one_members
from noisylab.settings import Fraction, Weight, added

POSTERIORS: dict[str, type[Posterior]] = {
    "mean_field": MeanFieldPosterior,
    "swag": SwagPosterior,
    "hyper": HyperPosterior,
}


def disagreement(log_probs: Tensor, log_consensus: Tensor) -> Tensor:
    """(M, B) KL divergence of each member from the consensus. Its mean over members is the mutual information."""
    return (log_probs.exp() * (log_probs - log_consensus)).sum(-1)


def without_lowest(scores: Tensor, fraction: float) -> Tensor:
    """A mask that drops the floor(fraction × B) lowest scores; of equal ones, the first."""
    return ~smallest(scores, math.floor(fraction * len(scores) + 1e-9))


def without_lowest_among(scores: Tensor, among: Tensor, fraction: float) -> Tensor:
    """`among`, less the floor(fraction × its count) of it with the lowest scores."""
    return among & ~smallest(torch.where(among, scores, torch.inf), (among.sum() * fraction + 1e-4).floor())


def passes_filters(consensus: Tensor, labels: Tensor, threshold: Tensor | float | None, image_settings: Any) -> Tensor:
    """(B,) from the (B, C) mean probabilities. None turns off the label filter, or the image filter."""
    mask = torch.ones_like(labels, dtype=torch.bool) if threshold is None else pick(consensus, labels) > threshold
    if image_settings is None:
        return mask
    top = consensus.amax(1)
    if image_settings.image_threshold is not None:
        return mask & (top > image_settings.image_threshold)
    if isinstance(image_settings, BothFiltersSettings) and image_settings.image_filter_among == "survivors":
        return without_lowest_among(top, mask, image_settings.image_fraction)
    return mask & without_lowest(top, image_settings.image_fraction)


def filtered_loss(fit: Tensor, penalty: Tensor, trusted: Tensor, settings: Any) -> Tensor:
    """`fit` where a sample is trusted, and `penalty` elsewhere. Both are (M, B)."""
    # Summed over members, so that each gets the gradient of its own objective.
    return torch.where(trusted, fit, penalty * (settings.penalty * settings.penalty_weight)).sum(0).mean()


def class_thresholds(confidence: Tensor, labels: Tensor, classes: int, usual: float, floor: float) -> Tensor:
    """(C,) `usual`, or less where that would keep under `floor` of the samples with a label."""
    thresholds = torch.full((classes,), usual)
    for label in labels.unique():
        own = confidence[labels == label]
        least_kept = own.topk(math.ceil(floor * len(own))).values[-1]
        thresholds[label] = min(usual, float(least_kept.nextafter(least_kept - 1)))
    return thresholds


def default_label_threshold(classes: int) -> float:
    """The paper's 0.02 at 100 classes, and no more than chance for ten classes or fewer."""
    return min(2 / classes, 0.1)


class EnsembleSettings(HyperSettings, SwagSettings, MeanFieldSettings):
    penalty: bool = True
    """Whether the members are pulled together on the samples that are filtered out."""
    penalty_weight: Weight = added(1.0, as_before=1.0)
    """The penalty's factor. Cross-entropy is summed over the members, so their count puts both on one scale."""
    ensemble: Literal["deep", "dropout", "batch", "mean_field", "swag", "hyper", "single"] = "deep"
    """Separate networks, Monte Carlo dropout, BatchEnsemble, another model of uncertainty, or one plain network."""
    dropout: Fraction = 0.1
    """The rate, for `ensemble: dropout`."""


class LabelFilterSettings(EnsembleSettings):
    label_threshold: Fraction | Literal["auto"] = "auto"
    """ε1: a label is used if the ensemble gives it more than this. auto is min(2 / classes, 0.1)."""
    class_floor: Fraction = added(0.0, as_before=0.0)
    """At least this share of each class's labels is used: its threshold falls below ε1 as far as it must."""


class ImageFilterSettings(EnsembleSettings):
    image_fraction: Fraction = 0.05
    """ε2: the share of each batch, by lowest top probability, that counts as corrupted."""
    image_threshold: Fraction | None = None
    """If set, an image counts as corrupted when its top probability is at most this, and ε2 is not used."""


class BothFiltersSettings(ImageFilterSettings, LabelFilterSettings):
    image_filter_among: Literal["batch", "survivors"] = added("batch", as_before="batch")
    """Of which samples ε2 is a share: the whole batch, or those that the label filter has kept."""


class ConfidenceFilter(Scheduled):
    citation = "Cui, Yue, Deng and Zhu, Confidence-based Reliable Learning under Dual Noises, NeurIPS 2022"
    joint = True
    filters_labels: ClassVar[bool] = False
    filters_images: ClassVar[bool] = False
    filtering = False
    _thresholds: Tensor
    """(C,) with a `class_floor`, what stands for ε1 in this epoch."""

    def __init__(self, settings: Any, task: Task) -> None:
        super().__init__(settings, task)
        self._floor: float = getattr(self.settings, "class_floor", 0.0) if self.filters_labels else 0.0
        if self._floor:
            self.register_buffer("_thresholds", torch.zeros(task.classes), persistent=False)

    @classmethod
    def members(cls, settings: Any, asked: int | None, usual: int) -> int:
        return 1 if settings.ensemble == "single" else asked or usual

    @classmethod
    def resolve(cls, settings: Any, classes: int) -> Any:
        return fill_auto(settings, label_threshold=default_label_threshold(classes))

    @property
    def shares_weights(self) -> bool:
        return self.settings.ensemble in ("dropout", "batch")

    @property
    def _posterior(self) -> Posterior | None:
        return self.posterior if self.settings.ensemble in POSTERIORS else None

    def build_networks(self) -> list[nn.Module]:
        if kind := POSTERIORS.get(self.settings.ensemble):
            self.posterior = kind(self.settings, self.task, self.task.members, for_filter=True)
            return self.posterior.trained
        if self.settings.ensemble == "dropout":
            return [with_dropout(self.task.new_network(), self.settings.dropout)]
        if self.settings.ensemble == "batch":
            return [with_rank_one_members(self.task.new_network(), self.task.members)]
        return super().build_networks()

    def groups(self, stage: str) -> list[Group]:
        return self._posterior.groups() if self._posterior else super().groups(stage)

    def passes(self, epoch: Epoch) -> Iterator[Steps]:
        return self._posterior.passes(epoch) if self._posterior else super().passes(epoch)

    def start_epoch(self, epoch: Epoch) -> None:
        ready = self._posterior.start_epoch(epoch) if self._posterior else True
        self.filtering = ready and epoch.reached(self.task.recipe.warmup)
        if self.filtering and self._floor:
            labels, members = self.task.labels[epoch.pool], _Consensus(self)
            confidence = pick(epoch.logits(members, epoch.pool).cpu(), labels).exp()
            usual = self.settings.label_threshold
            self._thresholds.copy_(class_thresholds(confidence, labels, self.task.classes, usual, self._floor))
        by_share = self.filters_images and self.settings.image_threshold is None
        if by_share and 0 < self.settings.image_fraction * epoch.batch_size < 1 - 1e-9:
            epoch.warn(
                f"the image filter drops nothing: image_fraction is less than one of a batch of {epoch.batch_size}"
            )

    def all_members(self, images: Tensor) -> Tensor:
        """(M, B, C) log-probabilities."""
        if self._posterior:
            return self._posterior.vote(images)
        if not self.shares_weights:
            return torch.stack([network(images) for network in self.networks]).log_softmax(-1)
        logits = self.network(images.repeat_interleave(self.task.members, dim=0))
        return logits.view(len(images), self.task.members, -1).transpose(0, 1).log_softmax(-1)

    def trusted(self, consensus: Tensor, labels: Tensor) -> Tensor:
        """(B,) which samples pass the filters, given the (B, C) mean probabilities."""
        threshold = None
        if self.filters_labels:
            threshold = self._thresholds[labels] if self._floor else self.settings.label_threshold
        return passes_filters(consensus, labels, threshold, self.settings if self.filters_images else None)

    def fit(self, log_probs: Tensor, labels: Tensor) -> Tensor:
        """(M, B) each member's loss on a sample that is trusted."""
        return -pick(log_probs, labels)

    def loss(self, batch: Batch) -> Tensor:
        self.require_epoch("filtering")
        if self._posterior:
            return self._posterior_loss(self._posterior, batch) + self._posterior.regulariser()
        # With shared weights each sample trains one member, and the others only vote. That is what makes them cheap.
        live = (
            self.network(batch.images).log_softmax(1)[None] if self.shares_weights else self.all_members(batch.images)
        )
        fit = self.fit(live, batch.labels)
        if not self.filtering:
            return fit.sum(0).mean()
        with torch.no_grad():
            # In the KL form of the mutual information, a detached consensus leaves the gradient exact.
            log_consensus = log_mean(self.all_members(batch.images) if self.shares_weights else live)
            trusted = self.trusted(log_consensus.exp(), batch.labels)
        self.keep(batch.index, trusted)
        return filtered_loss(fit, disagreement(live, log_consensus) / self.task.members, trusted, self.settings)

    def _posterior_loss(self, posterior: Posterior, batch: Batch) -> Tensor:
        live = posterior.learners(batch.images)
        fit = posterior.fit(self.fit(live, batch.labels), live)
        if not self.filtering:
            return fit.sum(0).mean()
        with torch.no_grad():
            log_consensus = log_mean(posterior.vote(batch.images, live))
            trusted = self.trusted(log_consensus.exp(), batch.labels)
        self.keep(batch.index, trusted)
        penalty = disagreement(live, log_consensus) / self.task.members * posterior.pulls_together
        return filtered_loss(fit, penalty, trusted, self.settings)

    def predict(self, images: Tensor) -> Tensor:
        return self.all_members(images).exp().mean(0)


class _Consensus(nn.Module):
    """The ensemble as one network, whose logits are the logs of its members' mean probabilities."""

    def __init__(self, method: ConfidenceFilter) -> None:
        super().__init__()
        self.method = method

    def forward(self, images: Tensor) -> Tensor:
        return log_mean(self.method.all_members(images))


class ConfidenceL(ConfidenceFilter):
    name = "confidence_l"
    label = "Proposed-L"
    filters_labels = True

    class Settings(LabelFilterSettings):
        pass


class ConfidenceM(ConfidenceFilter):
    name = "confidence_m"
    label = "Proposed-M"
    filters_images = True

    class Settings(ImageFilterSettings):
        pass


class ConfidenceLM(ConfidenceFilter):
    name = "confidence_lm"
    label = "Proposed-LM"
    filters_labels = filters_images = True

    class Settings(BothFiltersSettings):
        pass
