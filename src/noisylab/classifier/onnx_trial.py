"""Running an ONNX file once in ONNX Runtime, with its telemetry off.

ONNX Runtime reads ORT_DISABLE_TELEMETRY only when it starts, and `disable_telemetry_events` stops only some of its
events. The caller's program may have started it already, so the file runs in a new process, as this script.
"""

import io
import os
import subprocess
import sys

import numpy as np


class TrialError(Exception):
    """ONNX Runtime could not run the model. The message is the last line that it printed."""


def probabilities(model: bytes, image: np.ndarray) -> np.ndarray:
    """The model's output `probabilities` for an (H, W, 3) uint8 image."""
    np.save(request := io.BytesIO(), image)
    request.write(model)
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "1", "PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    command = [sys.executable, "-P", __file__]
    done = subprocess.run(command, input=request.getvalue(), capture_output=True, env=environment, check=False)
    if done.returncode:
        last_line = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise TrialError(last_line or f"it ended with status {done.returncode}")
    return np.array(done.stdout.splitlines()[-1].split(), np.float32)


def _answer() -> None:
    import onnxruntime

    request = io.BytesIO(sys.stdin.buffer.read())
    image = np.load(request, allow_pickle=False)
    session = onnxruntime.InferenceSession(request.read(), providers=["CPUExecutionProvider"])
    [found] = session.run(["probabilities"], {"image": image})
    sys.stdout.write("\n" + " ".join(map(str, found.tolist())))


if __name__ == "__main__":
    _answer()
