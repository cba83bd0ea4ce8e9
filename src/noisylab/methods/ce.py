"""Cross-entropy on the given labels."""

from typing import Any

from torch import Tensor
from torch.nn import functional

from noisylab.methods.contract import Batch, Method


class CrossEntropy(Method):
    name = "ce"
    label = "CE"
    citation = "Plain cross-entropy, always with one network"

    @classmethod
    def members(cls, settings: Any, asked: int | None, usual: int) -> int:
        return 1

    def loss(self, batch: Batch) -> Tensor:
        return functional.cross_entropy(self.network(batch.images), batch.labels)


class CrossEntropyEnsemble(CrossEntropy):
    name = "ce_ensemble"
    label = "DE-CE"
    citation = "Lakshminarayanan, Pritzel and Blundell, Deep Ensembles, NeurIPS 2017"

    @classmethod
    def members(cls, settings: Any, asked: int | None, usual: int) -> int:
        return asked or usual
