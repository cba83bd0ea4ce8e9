"""Where a backbone comes from, as far as its name and files tell. Nothing here imports torch."""

import math
import re
from pathlib import Path
from typing import Any

from noisylab.errors import NoisylabError

CONFIG, PREPROCESSOR = "config.json", "preprocessor_config.json"
WEIGHTS_FILES = ("model.safetensors", "pytorch_model.bin")


def is_repository(name: str) -> bool:
    """Whether it reads as OWNER/MODEL on Hugging Face."""
    return re.fullmatch(r"[A-Za-z0-9][\w.-]{0,95}/[A-Za-z0-9][\w.-]{0,95}", name, re.ASCII) is not None


def is_path(name: str) -> bool:
    """Whether it can only be a folder. So that a name means the same on every machine, `a/b` is written `./a/b`."""
    return name.startswith((".", "~")) or ("/" in name and not is_repository(name))


def shown_name(name: str) -> str:
    """For a table, which may be published: nothing of where a folder lies outside the workspace."""
    return Path(name).name if name.startswith(("/", "~", "..")) else name


def folder_files(folder: Path, source: str) -> list[str]:
    """The files that make up the model, with its weights last."""
    weights = next((name for name in WEIGHTS_FILES if (folder / name).is_file()), None)
    if weights is None or not (folder / CONFIG).is_file():
        raise NoisylabError(f"{source} lacks {CONFIG if weights else WEIGHTS_FILES[0]}, so it holds no model.")
    return [name for name in (CONFIG, PREPROCESSOR, weights) if (folder / name).is_file()]


def unusual_switches(preprocessor: dict[str, Any]) -> dict[str, Any]:
    """The entries of a preprocessor's config that switch off or alter a usual step. Null stands for the usual."""
    steps = ["do_rescale", "do_normalize"] + ["do_center_crop"] * bool(preprocessor.get("crop_size"))
    found: dict[str, Any] = {step: False for step in steps if preprocessor.get(step) is False}
    factor = preprocessor.get("rescale_factor")
    if factor is not None and not math.isclose(factor, 1 / 255, rel_tol=1e-4):
        found["rescale_factor"] = factor
    return found
