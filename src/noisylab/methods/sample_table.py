"""A row of class weights for each training sample, which a loss both reads and updates."""

import torch
from torch import Tensor, nn

from noisylab.errors import NoisylabError

PATIENCE = 10
"""How many times over a table may be written before a missing `commit` is an error."""


class SampleTable(nn.Module):
    """Rows start at zero. What is written, which is never all zero, takes effect with `commit` at the epoch's end.

    A compiled backward pass may read a buffer again after the loss has overwritten it, and then gives a wrong gradient
    with no error. That is why the writes go to a second table.
    """

    values: Tensor
    pending: Tensor
    expects_commit = False
    """Whether something is known to call `commit`."""
    _written = 0

    def __init__(self, samples: int, classes: int) -> None:
        super().__init__()
        self.register_buffer("values", torch.zeros(samples, classes))
        self.register_buffer("pending", torch.zeros(samples, classes), persistent=False)

    def write(self, index: Tensor, rows: Tensor) -> None:
        self.pending.index_put_((index,), rows.detach())
        if not (torch.compiler.is_compiling() or self.expects_commit):
            self._written += len(index)
            if self._written > PATIENCE * len(self.values):
                raise NoisylabError(
                    f"a SampleTable has been written {PATIENCE} times over with no effect, since nothing has called its"
                    " commit(). Call it in end_epoch; in a training loop of your own, call that after each epoch."
                )

    def commit(self) -> None:
        self.expects_commit = True
        torch.where(self.pending.any(1, keepdim=True), self.pending, self.values, out=self.values)
        self.pending.zero_()
