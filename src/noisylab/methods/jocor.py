"""JoCoR: two networks learn together from the samples that both fit and on which they agree."""

from torch import Tensor

from noisylab.methods.contract import Batch
from noisylab.methods.objectives import masked_mean, pick, smallest
from noisylab.methods.small_loss import SmallLoss
from noisylab.settings import Fraction


class Jocor(SmallLoss):
    name = "jocor"
    label = "JoCoR"
    citation = "Wei, Feng, Chen and An, Combating Noisy Labels by Agreement, CVPR 2020"

    class Settings(SmallLoss.Settings):
        agreement_weight: Fraction = 0.1
        """λ: the weight of the divergence between the networks. Their cross-entropies get 1 - λ."""

    def loss(self, batch: Batch) -> Tensor:
        log_probs, weight = self.both(batch.images), self.settings.agreement_weight
        first, second = log_probs[0], log_probs[1]
        divergence = ((first.exp() - second.exp()) * (first - second)).sum(1)  # KL in both directions
        losses = (1 - weight) * -pick(log_probs, batch.labels).sum(0) + weight * divergence
        chosen = smallest(losses, self.remembered(len(losses)))
        self.keep(batch.index, chosen)
        return masked_mean(losses, chosen)
