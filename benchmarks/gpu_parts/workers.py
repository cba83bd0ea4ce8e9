"""A process that does the work. A fault on a GPU spoils its whole process, and only a process can be cut short."""

import importlib
import json
import os
import signal
import subprocess
import sys
import threading
import time
import traceback
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from noisylab.errors import NoisylabError
from noisylab.pipeline.jobs.process import prepare_process


class Worker:
    """Calls functions of this package, one at a time. Arguments and results are JSON."""

    def __init__(self, log: Path, cache: Path) -> None:
        self._connection, theirs = Pipe()
        command = [sys.executable, "-u", "-P", "-m", __name__, str(theirs.fileno()), str(os.getpid()), str(cache)]
        with theirs, log.open("ab") as output:
            self._process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, pass_fds=[theirs.fileno()],
                start_new_session=True,
            )  # fmt: skip

    def start(self, function: str, arguments: dict[str, Any]) -> None:
        with suppress(ConnectionError):  # `result` says how it died.
            self._connection.send_bytes(json.dumps([function, arguments]).encode())

    def result(self) -> dict[str, Any] | None:
        """None while it works. An exception or a crash gives a result with `problems`."""
        with suppress(EOFError, ConnectionError):
            if self._connection.poll():
                return dict(json.loads(self._connection.recv_bytes()))
        if (status := self._process.poll()) is None:
            return None
        return {"problems": [f"its process ended: {signal.strsignal(-status) if status < 0 else f'status {status}'}"]}

    def stop(self) -> None:
        """With its loaders and compilers."""
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._connection.close()


def _end_with(parent: int) -> None:
    """A worker that outlived a killed command would share the GPU with the next slice, and spoil its timings."""
    while os.getppid() == parent:
        time.sleep(0.2)
    os.killpg(0, signal.SIGKILL)


def _serve(connection: Connection) -> None:
    while True:
        name, arguments = json.loads(connection.recv_bytes())
        print(f"== {time.strftime('%F %T')} {name} {arguments}")
        module, function = name.split(".")
        try:
            result = getattr(importlib.import_module(f"gpu_parts.{module}"), function)(**arguments)
            answer = json.dumps(result, allow_nan=False)
        except Exception as error:
            traceback.print_exc()
            cause = str(error) if isinstance(error, NoisylabError) else f"{type(error).__name__}: {error}"
            answer = json.dumps({"problems": [cause.strip().partition("\n")[0]]})
        connection.send_bytes(answer.encode())


if __name__ == "__main__":
    threading.Thread(target=_end_with, args=[int(sys.argv[2])], daemon=True).start()
    prepare_process(1, Path(sys.argv[3]))
    with suppress(EOFError, ConnectionError):
        _serve(Connection(int(sys.argv[1])))
    os.killpg(0, signal.SIGKILL)
