"""What a run reports, none of which is in a key: its progress and curves, and where and with what it was made."""

import logging
import platform
import statistics
import subprocess
import sys
import time
from collections import deque
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import PIL
import torch

import noisylab
from noisylab.pipeline.jobs.context import Context
from noisylab.pipeline.store.artefacts import PROGRESS
from noisylab.pipeline.store.curves import Curves
from noisylab.pipeline.store.specs import TrainJob
from noisylab.training.loop import Progress, Trainer
from noisylab.utils.files import write_json
from noisylab.utils.text import duration

log = logging.getLogger(__name__)
SILENCE_SECONDS = 60
"""After this long without a line, a run says where it is: within an epoch too, and even if it is quiet."""
PACE_EPOCHS = 5
"""The time left follows the latest epochs, since the first compiles and a warm-up is cheaper than what follows it."""


class RunReporter:
    """Writes lines with the time left, the file that `status` reads, and the curves."""

    def __init__(self, context: Context[TrainJob], trainer: Trainer) -> None:
        self._trainer, self._file, self._epochs = trainer, context.work / PROGRESS, len(trainer.schedule)
        self._curves = Curves(context.workspace, context.job, scratch=context.scratch)
        self._paces: deque[float] = deque(maxlen=PACE_EPOCHS)
        self._epoch_began = self._logged = self._shown = time.monotonic()

    def start(self) -> None:
        """Once the checkpoint, if any, is read."""
        history = self._trainer.progress.history
        self._curves.show(history)
        if not history:  # That of a try whose checkpoint is lost.
            self._file.unlink(missing_ok=True)
        self._epoch_began = time.monotonic()

    def after_step(self, step: int, steps: int) -> None:
        if (now := time.monotonic()) - self._logged >= SILENCE_SECONDS:
            done, left = len(self._trainer.progress.history), self._seconds_left()
            # An epoch that takes longer than those before it says nothing of its own rest.
            left = left and left - min(now - self._epoch_began, statistics.median(self._paces))
            self._say(f"in epoch {done + 1} of {self._epochs}: step {step:,} of {steps:,}", left, now)

    def after_epoch(self, record: dict[str, Any]) -> None:
        progress, done, now = self._trainer.progress, record["epoch"] + 1, time.monotonic()
        self._paces.append(now - self._epoch_began)
        self._epoch_began, left = now, self._seconds_left()
        self._curves.show(progress.history)
        accuracies = {"validation": record["validation"]} | record["test"]
        figures = [f"loss {record['loss']:.4f}"]
        figures += [f"{name} {value:.2f} %" for name, value in accuracies.items() if value is not None]
        figures += [] if record["kept"] is None else [f"kept {record['kept']:.2f}"]
        self._say(f"epoch {done} of {self._epochs}: {', '.join(figures)}", left, now)
        write_json(self._file, {"epoch": done, "epochs": self._epochs, "seconds": progress.seconds, "left": left})

    def _seconds_left(self) -> float | None:
        epochs = self._epochs - len(self._trainer.progress.history)
        return epochs * statistics.median(self._paces) if self._paces else None

    def _say(self, line: str, left: float | None, now: float) -> None:
        shown = now - self._shown >= SILENCE_SECONDS
        log.info("%s%s", line, f"; {duration(left)} left" if left else "", extra={"even_if_quiet": shown})
        self._logged, self._shown = now, now if shown else self._shown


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
