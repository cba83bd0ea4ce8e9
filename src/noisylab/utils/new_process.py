"""Calling a function on arrays in a new Python process, for a library that cannot share a process with PyTorch.

`multiprocessing` would not do, since its new process first runs the user's script, which imports PyTorch.
"""

import importlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from noisylab.errors import NoisylabError


def call_in_new_process(
    purpose: str, function: Callable[..., Sequence[np.ndarray]], *arguments: np.ndarray | int
) -> list[np.ndarray]:
    """`function` must be defined at the top level of a module. `purpose` names the work in an error message."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    with tempfile.TemporaryDirectory() as folder:
        np.savez(file := Path(folder, "arrays.npz"), *arguments)
        command = [sys.executable, "-P", "-m", __name__, function.__module__, function.__name__, str(file)]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, env=environment, check=False)
        if done.returncode:
            last_line = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise NoisylabError(f"{purpose} failed: {last_line or f'its process ended with status {done.returncode}'}")
        return _load(file)


def _load(file: Path | str) -> list[np.ndarray]:
    with np.load(file, allow_pickle=False) as arrays:
        return list(arrays.values())


def _answer(module: str, name: str, file: str) -> None:
    arguments = [array if array.ndim else array.item() for array in _load(file)]
    np.savez(file, *getattr(importlib.import_module(module), name)(*arguments))


if __name__ == "__main__":
    _answer(*sys.argv[1:])
