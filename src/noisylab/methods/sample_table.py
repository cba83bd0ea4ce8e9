"""A row of class weights for each training sample, which a loss both reads and updates."""

import torch
from torch import Tensor, nn


class SampleTable(nn.Module):
    """Rows start at zero. What is written, which is never all zero, takes effect with `commit` at the epoch's end.

    A compiled backward pass may read a buffer again after the loss has overwritten it, and then gives a wrong gradient
    with no error. That is why the writes go to a second table.
    """

    values: Tensor
    pending: Tensor

    def __init__(self, samples: int, classes: int) -> None:
        super().__init__()
        self.register_buffer("values", torch.zeros(samples, classes))
        self.register_buffer("pending", torch.zeros(samples, classes), persistent=False)

    def write(self, index: Tensor, rows: Tensor) -> None:
        self.pending.index_put_((index,), rows.detach())

    def commit(self) -> None:
        torch.where(self.pending.any(1, keepdim=True), self.pending, self.values, out=self.values)
        self.pending.zero_()
