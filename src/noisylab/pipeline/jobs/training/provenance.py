"""Where and with what a run was made. None of it is in a key."""

import platform
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import PIL
import torch

import noisylab
from noisylab.training.loop import Progress


def _commit(root: Path) -> str | None:
    try:
        command = ["git", "--no-optional-locks", "rev-parse", "HEAD"]
        return subprocess.run(command, cwd=root, capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.SubprocessError):
        return None


def provenance(root: Path, progress: Progress) -> dict[str, Any]:
    libraries = {"noisylab": noisylab, "torch": torch, "numpy": np, "pillow": PIL}
    libraries |= {name: sys.modules[name] for name in ("torchvision", "timm") if name in sys.modules}
    return {
        "versions": {"python": platform.python_version()}
        | {name: str(lib.__version__) for name, lib in libraries.items()},
        "devices": progress.devices,
        "threads": torch.get_num_threads(),
        "compile": "partly" if len(progress.step_modes) > 1 else progress.step_modes == ["compiled"],
        "compile_error": progress.compile_error,
        "commit": _commit(root),
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "seconds": round(progress.seconds, 2),
        "cpu_seconds": round(progress.cpu_seconds, 2),
    }
