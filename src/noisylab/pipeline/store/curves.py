"""A run's curves as TensorBoard's event files. They are a view of its history, and nothing reads them back."""

import glob
import logging
import re
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from noisylab.pipeline.store.artefacts import discard
from noisylab.pipeline.store.specs import TrainJob
from noisylab.pipeline.store.workspace import Workspace

log = logging.getLogger(__name__)
LIBRARY = "tensorboard.summary.writer.record_writer"
EVENTS = "events.out.tfevents"
SCRATCH = "-scratch"
LONGEST_NAME = 200
"""In bytes."""
TAGS = {
    "loss": "loss",
    "validation": "accuracy/validation",
    "test": "accuracy",
    "test_top5": "top5",
    "kept": "kept/all",
    "flipped_kept": "kept/flipped",
    "corrupted_kept": "kept/corrupted",
    "memorised": "memorised",
    "matrix_error": "matrix_error",
    "terms": "terms",
}
"""By key of the history."""


def curve_folders(workspace: Workspace, path: str, suffix: str = "*") -> list[Path]:
    """Those of the run at `path`, whichever table named them."""
    _, dataset, noise, _, seed_and_key = path.split("/")
    return list((workspace.curves / dataset / noise).glob(f"*/{glob.escape(seed_and_key)}{suffix}"))


def _folder(workspace: Workspace, job: TrainJob, suffix: str) -> Path:
    """As the run's own, but with the method as its table names it, and its varied settings."""
    _, dataset, noise, _, seed_and_key = job.path.split("/")
    row = job.title.removeprefix(f"{dataset} {noise} ").rpartition(" seed ")[0]
    name = re.sub(r"[^\w.,=+-]+", "_", row.replace(", ", "_").replace(" ", ",").replace("[", "").replace("]", ""))
    return (
        workspace.curves
        / dataset
        / noise
        / name.encode()[:LONGEST_NAME].decode(errors="ignore")
        / (seed_and_key + suffix)
    )


def _scalars(record: dict[str, Any]) -> Iterator[tuple[str, float]]:
    for key, tag in TAGS.items():
        found = record.get(key)
        named = {f"{tag}/{name}": one for name, one in found.items()} if isinstance(found, dict) else {tag: found}
        yield from ((name, value) for name, value in named.items() if value is not None)


class Curves:
    def __init__(self, workspace: Workspace, job: TrainJob, *, scratch: bool = False) -> None:
        self._workspace, self._path, self._suffix = workspace, job.path, SCRATCH if scratch else ""
        self._folder = _folder(workspace, job, self._suffix)
        self._file: Path | None = None
        self._epochs, self._warned = 0, False

    def show(self, history: Sequence[dict[str, Any]]) -> None:
        """Make the files hold just these epochs. The first call replaces what an earlier try has written."""
        try:
            self._append(history)
        except Exception as error:  # Whatever it is, the run is worth more than its curves.
            self._file = None
            if not self._warned:
                log.warning("cannot write the curves to %s, and training goes on: %s", self._folder, error)
            self._warned = True

    def _append(self, history: Sequence[dict[str, Any]]) -> None:
        # The library's writers keep a thread, which decoding workers would be forked beside, and lose its errors.
        from tensorboard.compat.proto.event_pb2 import Event, SessionLog
        from tensorboard.summary.writer.record_writer import RecordWriter

        now, events = time.time(), []
        if self._file is None or not self._file.exists():
            self._file, self._epochs = self._start_over(), 0
            # The second makes a TensorBoard that is open forget the earlier try.
            events = [Event(file_version="brain.Event:2"), Event(session_log={"status": SessionLog.START})]
        for record in history[self._epochs :]:
            values = [{"tag": tag, "simple_value": value} for tag, value in _scalars(record)]
            events.append(Event(step=record["epoch"], summary={"value": values}))
        with self._file.open("ab") as file:
            for event in events:
                event.wall_time = now
                RecordWriter(file).write(event.SerializeToString())
        self._epochs = len(history)

    def _start_over(self) -> Path:
        for other in curve_folders(self._workspace, self._path, self._suffix):
            if other != self._folder:
                discard(other)
        self._folder.mkdir(parents=True, exist_ok=True)
        for earlier in self._folder.glob(f"{EVENTS}.*"):
            earlier.write_bytes(b"")  # An open TensorBoard would never get past a file that has gone.
        return self._folder / f"{EVENTS}.{time.time_ns()}"
