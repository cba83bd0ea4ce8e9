"""The benchmarks still run. How fast anything is, no test says."""

import json
import sys

import pytest
from workspaces import Lab

from noisylab.workflow.files import SOURCE

pytestmark = pytest.mark.slow


def test_the_speed_benchmark_writes_every_contenders_figure(tmp_path):
    lab = Lab(tmp_path / "lab")
    lab.run(sys.executable, SOURCE / "benchmarks" / "speed", "--only", "CNN 8-16-32 ce", "--repeats", 1, "--threads", 1)
    (workload,) = json.loads((lab.root / "speed.json").read_text())["workloads"]
    assert workload["epoch_seconds"].keys() == {"ours", "floor", "usual 0", "usual 1", "usual 2"}
    assert workload["whole_job"]["epochs"] == 4


def test_the_streaming_benchmark_serves_every_image(tmp_path):
    output = Lab(tmp_path / "lab").run(sys.executable, SOURCE / "benchmarks" / "streaming.py", "--images", 70)
    assert output.count("70 images") == 2
