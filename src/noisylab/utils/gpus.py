"""The GPUs that a process can see. Nothing here imports torch, which may be unable to use them."""

import os
import subprocess

from noisylab.errors import NoisylabError

VISIBLE = "CUDA_VISIBLE_DEVICES"
CHOOSE_CPU = "`device: cpu`"
"""In the warning of a run that had to pass over a GPU, and in no other."""


class NoGpuError(NoisylabError):
    """A GPU is required, and there is none that PyTorch can use. Another try would end the same way."""


def visible_gpus(device: str) -> list[str]:
    """The GPUs that this process may use. Where a scheduler has assigned some, only those."""
    if device == "cpu":
        return []
    if VISIBLE in os.environ:
        return [
            card for card in os.environ[VISIBLE].replace(" ", "").split(",") if card not in ("", "-1", "NoDevFiles")
        ]
    try:
        query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
        return subprocess.run(query, capture_output=True, text=True, check=True, timeout=60).stdout.split()
    except (OSError, subprocess.SubprocessError):
        return []
