"""What the command needs of Python. This runs before anything else, and so imports only the standard library."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path

BENCHMARKS = Path(__file__).resolve().parents[1]
SOURCE = BENCHMARKS.parent / "src"
DONE, FAILED, CANNOT_RUN, MORE_LEFT = 0, 1, 2, 75
PACKAGES = {
    "filelock": "filelock",
    "numpy": "numpy",
    "PIL": "pillow",
    "pydantic": "pydantic",
    "ruamel.yaml": "ruamel.yaml",
    "safetensors": "safetensors",
    "scipy": "scipy",
    "torch": "torch",
    "torchvision": "torchvision",
}
"""By module, the name to install."""
WITH_PYDANTIC = {
    "annotated_types": "annotated-types",
    "pydantic_core": "pydantic-core",
    "typing_inspection": "typing-inspection",
}
"""Named too, since a machine without a network gets its wheels one by one."""


def _is_missing(module: str) -> bool:
    try:
        return find_spec(module) is None
    except ImportError:  # Its parent is missing.
        return True


def missing_packages() -> list[str]:
    return [package for module, package in (PACKAGES | WITH_PYDANTIC).items() if _is_missing(module)]


def use_this_checkout() -> None:
    """Here and in every worker, whichever noisylab is installed."""
    sys.path.insert(0, str(SOURCE))
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(SOURCE), str(BENCHMARKS), os.getenv("PYTHONPATH")]))
