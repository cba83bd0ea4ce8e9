"""A row of class weights for each training sample, which a loss both reads and updates."""

import torch
from torch import Tensor, nn

from noisylab.errors import NoisylabError

PATIENCE = 10
"""After this many epochs' worth of writes without any `commit`, `write` raises an error."""


class SampleTable(nn.Module):
    """A (samples, classes) table of state, such as a running mean of each sample's predictions.

    Read the rows from `values`, which starts at zero, and update them with `write`. The updates appear in `values` only
    when you call `commit`, so call it in `end_epoch`. A written row that is all zero is ignored.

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
        """Store new (B, C) rows for the samples in `index`. They take effect at the next `commit`."""
        self.pending.index_put_((index,), rows.detach())
        if not (torch.compiler.is_compiling() or self.expects_commit):
            self._written += len(index)
            if self._written > PATIENCE * len(self.values):
                raise NoisylabError(
                    f"a SampleTable has been written {PATIENCE} times over, but the writes have no effect until"
                    " its commit() is called. Call it in end_epoch. In a training loop of your own, call"
                    " end_epoch after each epoch."
                )

    def commit(self) -> None:
        """Move the rows that were written since the last call into `values`."""
        self.expects_commit = True
        torch.where(self.pending.any(1, keepdim=True), self.pending, self.values, out=self.values)
        self.pending.zero_()
