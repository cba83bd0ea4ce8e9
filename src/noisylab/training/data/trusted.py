"""The trusted subset: samples of which a privileged method is told whether their labels are right."""

import numpy as np
import torch
from torch import Tensor

from noisylab.errors import NoisylabError
from noisylab.utils.streams import Stream, generator


def trusted_subset(
    privileged: bool, flipped: np.ndarray | None, seed: int, share: float
) -> tuple[Tensor, Tensor] | None:
    """A larger share holds every smaller one."""
    if not privileged:
        raise NoisylabError("task.trusted is only for a method whose `privileged` gives True, which tables then mark")
    if not 0 <= share <= 1:
        raise NoisylabError(f"the share of trusted samples must lie between 0 and 1, not {share}")
    if flipped is None:
        return None
    order = generator(seed, Stream.TRUSTED_SAMPLES).permutation(len(flipped))
    samples = np.sort(order[: round(share * len(order))])
    return torch.from_numpy(samples), torch.from_numpy(~flipped[samples])
