"""Co-teaching: each of two networks learns from the samples on which the other's loss is small."""

import torch
from torch import Tensor

from noisylab.methods.common.objectives import masked_mean, pick, smallest
from noisylab.methods.common.small_loss import SmallLoss
from noisylab.methods.contract import Batch, Epoch
from noisylab.settings import Fraction


def exchanged_loss(losses: Tensor, chosen: Tensor) -> Tensor:
    """Each network's mean loss on the samples that the other has chosen, summed. Both arguments are (2, B)."""
    return masked_mean(losses[0], chosen[1]) + masked_mean(losses[1], chosen[0])


class CoTeaching(SmallLoss):
    name = "co_teaching"
    label = "Co-teaching"
    citation = "Han, Yao, Yu, Niu, Xu, Hu, Tsang and Sugiyama, Co-teaching, NeurIPS 2018"

    def choose(self, losses: Tensor, log_probs: Tensor) -> Tensor:
        """(2, B) the samples that each network hands to the other."""
        return smallest(losses, self.remembered(losses.shape[1]))

    def loss(self, batch: Batch) -> Tensor:
        self.require_epoch()
        log_probs = self.both(batch.images)
        losses = -pick(log_probs, batch.labels)
        chosen = self.choose(losses, log_probs)
        self.keep(batch.index, chosen.float().mean(0))
        return exchanged_loss(losses, chosen)


class CoTeachingPlus(CoTeaching):
    name = "co_teaching_plus"
    label = "Co-teaching+"
    citation = "Yu, Han, Yao, Niu, Tsang and Sugiyama, How does Disagreement Help Generalization?, ICML 2019"

    class Settings(CoTeaching.Settings):
        disagreement_after: Fraction = 0.1
        """The fraction of the run after which only the samples that the networks disagree on are used."""

    disagreeing = False

    def start_epoch(self, epoch: Epoch) -> None:
        super().start_epoch(epoch)
        # An estimate of the noise rate needs networks that have learnt from all samples.
        self.disagreeing = epoch.reached(self.settings.disagreement_after) and not self.noise_rate.isnan()

    def choose(self, losses: Tensor, log_probs: Tensor) -> Tensor:
        if not self.disagreeing:
            return super().choose(losses, log_probs)
        disputed = log_probs[0].argmax(1) != log_probs[1].argmax(1)
        candidates = disputed | ~disputed.any()
        count = self.remembered(candidates.sum())
        return smallest(torch.where(candidates, losses, torch.inf), torch.where(count > 0, count, candidates.sum()))
