from functools import partial

import numpy as np
import pytest
import torch
from toy import METHODS, trainer_for

from noisylab.testing.checks import can_be_compiled


def check(step):
    """Check a loss that also calls `step(w, x)`, for a buffer w and values x from the batch."""

    class Stepping(METHODS["ce"]):
        def __init__(self, settings, task):
            super().__init__(settings, task)
            self.register_buffer("w", torch.ones(4))

        def loss(self, batch):
            step(self.w, batch.labels[:4].float())
            return super().loss(batch)

    can_be_compiled(partial(trainer_for, Stepping, epochs=1))


@pytest.mark.parametrize(
    "read",
    [
        lambda x: x.tolist(),
        lambda x: x.numpy(),
        lambda x: x.cpu(),
        lambda x: x[0].item(),
        lambda x: bool(x[0]),
        lambda x: x[x > 0],
        lambda x: x.long().bincount(),
        lambda x: x.unique(),
        lambda x: x.nonzero(),
        lambda x: x.masked_select(x > 0),
        lambda x: torch.equal(x, x),
        lambda x: torch.allclose(x, x),
        np.asarray,
        str,
    ],
)
def test_every_way_to_read_a_value_back_is_caught(read):
    with pytest.raises(AssertionError, match="makes a GPU wait"):
        check(lambda w, x: read(x))


@pytest.mark.parametrize(
    "write",
    [
        lambda w, x: w.copy_(x),
        lambda w, x: w[:2].add_(x[:2]),
        lambda w, x: torch.add(x, x, out=w),
        lambda w, x: torch.sort(x, out=(w, x.long())),
        lambda w, x: torch._foreach_add_([w], [x]),
    ],
)
@pytest.mark.parametrize("read", [lambda w, x: w * x, lambda w, x: torch.stack([w, x])])
def test_every_way_to_write_is_caught_after_a_read_and_allowed_before(read, write):
    with pytest.raises(AssertionError, match="reads and then writes 'w'"):
        check(lambda w, x: (read(w, x), write(w, x)))
    check(lambda w, x: (write(w, x), read(w, x)))
