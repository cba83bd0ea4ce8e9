"""JoCoR: two networks learn together from the samples that both fit and on which they agree."""

from torch import Tensor

from noisylab.methods.common.objectives import masked_mean, pick, smallest
from noisylab.methods.common.small_loss import SmallLoss
from noisylab.methods.contract import Batch
from noisylab.settings import Fraction


def joint_losses(log_probs: Tensor, labels: Tensor, weight: float) -> Tensor:
    """From (2, B, C) log-probabilities, each sample's loss for both networks together."""
    first, second = log_probs[0], log_probs[1]
    divergence = ((first.exp() - second.exp()) * (first - second)).sum(1)  # KL in both directions
    return (1 - weight) * -pick(log_probs, labels).sum(0) + weight * divergence


class Jocor(SmallLoss):
    name = "jocor"
    label = "JoCoR"
    citation = "Wei, Feng, Chen and An, Combating Noisy Labels by Agreement, CVPR 2020"

    class Settings(SmallLoss.Settings):
        agreement_weight: Fraction = 0.1
        """λ: the weight of the divergence between the networks. Their cross-entropies get 1 - λ."""

    def loss(self, batch: Batch) -> Tensor:
        self.require_epoch()
        losses = joint_losses(self.both(batch.images), batch.labels, self.settings.agreement_weight)
        chosen = smallest(losses, self.remembered(len(losses)))
        self.keep(batch.index, chosen)
        return masked_mean(losses, chosen)
