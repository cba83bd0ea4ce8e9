"""What a worker finds on this machine."""

from typing import Any

import torch

from noisylab.errors import NoisylabError
from noisylab.methods.registry import find_methods
from noisylab.training.device import describe


def survey(device: str) -> dict[str, Any]:
    try:
        torch.ones(2, device=device).sum().item()  # A GPU may be visible, and still lack a driver or kernels.
    except (AssertionError, RuntimeError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise NoisylabError(f"torch {torch.__version__} can use no GPU here ({cause}). Try --rehearse.") from error
    return {"device": describe(torch.device(device)), "torch": str(torch.__version__), "methods": list(find_methods())}
