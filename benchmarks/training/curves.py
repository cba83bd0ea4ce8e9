"""What writing TensorBoard's curves costs a job, in CPU time, and what a restart does that writes them all again.

python benchmarks/training/curves.py [--epochs N]
"""

import argparse
import importlib
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from noisylab.pipeline.jobs.process import prepare_process
from noisylab.pipeline.store.curves import LIBRARY, TAGS, Curves
from noisylab.pipeline.store.workspace import Workspace


def cpu_ms(function: Callable[[], object]) -> float:
    started = time.process_time()
    function()
    return 1000 * (time.process_time() - started)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--epochs", type=int, default=300)
    epochs = parser.parse_args().epochs
    prepare_process(1)
    for module in ("noisylab.pipeline.jobs.training.train", LIBRARY):
        print(f"importing {module}: {cpu_ms(partial(importlib.import_module, module)):.0f} ms")
    job: Any = SimpleNamespace(path="runs/data/clean/ce/seed0-key", title="data clean ce seed 0")
    history = [dict.fromkeys(TAGS, 0.5) | {"epoch": number} for number in range(epochs)]
    with tempfile.TemporaryDirectory() as folder:
        workspace = Workspace(Path(folder), Path(folder))
        curves = Curves(workspace, job)
        total = sum(cpu_ms(partial(curves.show, history[: count + 1])) for count in range(epochs))
        print(f"an epoch of {len(TAGS)} curves: {total / epochs:.2f} ms")
        print(f"a restart after {epochs} epochs: {cpu_ms(partial(Curves(workspace, job).show, history)):.0f} ms")


if __name__ == "__main__":
    main()
