"""The benchmarks still run. How fast anything is, no test says."""

import json
import runpy
import shutil
import subprocess
import sys

import psutil
import pytest
from toy import METHODS
from workspaces import Lab, copy_sources, wait_for

from noisylab.pipeline.commands.init import SOURCE

pytestmark = pytest.mark.slow


def test_the_speed_benchmark_writes_every_contenders_figure(tmp_path):
    lab = Lab(tmp_path / "lab")
    lab.run(sys.executable, SOURCE / "benchmarks" / "speed", "--only", "CNN 8-16-32 ce", "--repeats", 1, "--threads", 1)
    (workload,) = json.loads((lab.root / "speed.json").read_text())["workloads"]
    assert workload["epoch_seconds"].keys() == {"ours", "floor", "usual 0", "usual 1", "usual 2"}
    assert workload["whole_job"]["epochs"] == 4


def test_the_curves_benchmark(tmp_path):
    output = Lab(tmp_path / "lab").run(sys.executable, SOURCE / "benchmarks" / "training" / "curves.py", "--epochs", 3)
    assert "a restart after 3 epochs" in output and "cannot write" not in output


def test_the_streaming_benchmark_serves_every_image(tmp_path):
    output = Lab(tmp_path / "lab").run(
        sys.executable, SOURCE / "benchmarks" / "training" / "streaming.py", "--images", 70, "--rounds", 1
    )
    assert output.count("70 images") == 3


NOT_NEEDED = "snakemake dvc webdataset matplotlib pandas requests rich sklearn tensorboard timm typer urllib3 yaml"
BARE_MACHINE = """
import gc
import sys
from importlib.machinery import PathFinder

gc.set_threshold(100_000)
BLOCKED, find = {blocked!r}.split(), PathFinder.find_spec
PathFinder.find_spec = staticmethod(lambda name, *at, **to: None if name in BLOCKED else find(name, *at, **to))

def no_network(event, arguments):
    if event in ("socket.getaddrinfo", "socket.connect") and not isinstance(arguments[1], str | bytes):
        raise OSError("this machine has no network")

sys.addaudithook(no_network)
"""
PLANTED = """
import os

import torch

from noisylab.methods.contract import Method


class Steeper(Method):
    name = "steeper"

    def loss(self, batch):
        loss = torch.nn.functional.cross_entropy(self.network(batch.images), batch.labels)
        return 2 * loss - loss.detach() if torch.compiler.is_compiling() else loss


class Crashing(Steeper):
    name = "crashing"

    def start_epoch(self, epoch):
        if "CRASH" in os.environ:
            os._exit(3)
"""


class Checkout(Lab):
    """A copy of the sources, on a machine that has only what the GPU's benchmark needs."""

    forks = False

    def __init__(self, folder, blocked=NOT_NEEDED):
        super().__init__(folder / "a checkout", fresh=False)
        copy_sources(self.root, "src", "benchmarks")
        (folder / "sitecustomize.py").write_text(BARE_MACHINE.format(blocked=blocked))
        self.env["PYTHONPATH"] = str(folder)
        self.command = (sys.executable, "benchmarks/gpu.py")

    def gpu(self, status, *options):
        done = subprocess.run([*self.command, *options], cwd=self.root, env=self.env, capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    def figures(self):
        return json.loads((self.root / "gpu-results" / "rehearsal.json").read_text())

    def statuses(self):
        return {name: entry["status"] for name, entry in self.figures()["items"].items()}


def test_the_gpu_rehearsal_does_everything_across_slices_and_a_kill(tmp_path):
    checkout = Checkout(tmp_path)
    assert "The same command carries on" in checkout.gpu(75, "--rehearse", "--minutes", "0")
    assert checkout.statuses() == {"eager ccr": "passed"}
    assert "paused after epoch 1 of 2" in checkout.gpu(75, "--rehearse", "--minutes", "0", "--only", "cell")

    # test_every_method.py compiles the other methods.
    compiled = {"ccr", "confidence_lm", "dividemix"}
    parts = ["eager", "speed", "cell", *(f"compiled {name}" for name in compiled)]
    rehearse = ["--rehearse", *(f"--only={part}" for part in parts)]
    with checkout.start(*checkout.command, *rehearse) as killed:
        try:
            wait_for(lambda: len(checkout.statuses()) > 6)
            assert "another call of this command" in checkout.gpu(2, "--rehearse")
            workers = psutil.Process(killed.pid).children(recursive=True)
        finally:
            killed.kill()
    assert workers
    wait_for(lambda: not any(one.is_running() and one.status() != psutil.STATUS_ZOMBIE for one in workers))
    before = {name: entry for name, entry in checkout.figures()["items"].items() if entry["status"] == "passed"}

    output, figures = checkout.gpu(0, *rehearse), checkout.figures()
    items = figures["items"]
    assert set(figures["left"]) == {f"compiled {name}" for name in METHODS.keys() - compiled}
    assert set(checkout.statuses().values()) == {"passed"}
    assert all(items[name] == entry and f"{name}: " not in output for name, entry in before.items())
    assert {f"eager {name}" for name in METHODS} | {f"compiled {name}" for name in compiled} < items.keys()
    for name in ("speed confidence_lm", "speed ccr"):
        assert items[name]["times_usual"] > 0 and items[name]["share_of_floor"] > 0
    cells = [(cell["method"], cell["seeds_done"], cell["gap"]) for cell in figures["cells"]]
    methods = ("t_for", "ccr", "ce", "ce", "ce_ensemble", "confidence_lm")
    assert cells == [(name, seeds, None) for name, seeds in zip(methods, (2, 2, 1, 1, 1, 1), strict=True)]
    out = checkout.root / "gpu-results"
    assert sorted(file.name for file in out.iterdir()) == ["rehearsal.json", "rehearsal.log", "rehearsal.md"]
    assert (out / "rehearsal.md").read_text().startswith("# Rehearsal")
    assert (out / "rehearsal.log").read_text().count("epoch 1 of 2: loss") == 8, "no epoch is trained twice"

    shutil.rmtree(checkout.root / "state")  # Another machine, which has only the figures.
    checkout.gpu(0, *rehearse, "--minutes", "0")
    assert checkout.figures()["items"] == items


def test_a_failure_stops_nothing_else_and_figures_of_other_code_are_set_aside(tmp_path):
    checkout = Checkout(tmp_path)
    checkout.gpu(0, "--rehearse", "--only", "eager gce")
    (checkout.root / "src" / "noisylab" / "methods" / "planted.py").write_text(PLANTED)
    checkout.env["CRASH"] = "1"
    output = checkout.gpu(1, "--rehearse", "--only", "eager crashing", "--only", "steeper")
    assert "do not count, as this differs: noisylab" in output
    assert checkout.statuses() == {"eager crashing": "failed", "eager steeper": "passed", "compiled steeper": "failed"}
    summary = (checkout.root / "gpu-results" / "rehearsal.md").read_text()
    assert "eager crashing: its process ended: status 3" in summary
    assert "compiled steeper: in step 1 of 'train', gradient" in summary
    del checkout.env["CRASH"]
    checkout.gpu(0, "--rehearse", "--only", "eager crashing", "--retry")
    assert checkout.statuses() == {"eager crashing": "passed", "eager steeper": "passed", "compiled steeper": "failed"}


@pytest.mark.parametrize(
    ("blocked", "options", "message"),
    [
        ("pydantic ruamel torchvision", [], "These packages are missing: pydantic ruamel.yaml torchvision"),
        ("", [], "can use no GPU here"),
        ("", ["--rehearse", "--cifar100", "nowhere"], "--cifar100: there is no"),
        ("", ["--rehearse", "--cifar100", "src"], "cifar-100-binary, cifar-100-python or an archive of either"),
        ("", ["--rehearse", "--only", "eager cee"], "no item has the words 'eager cee'"),
    ],
)
def test_the_gpu_benchmark_says_why_it_cannot_run(blocked, options, message, tmp_path):
    checkout = Checkout(tmp_path, blocked)
    output = checkout.gpu(2, *options)
    assert message in output and "Traceback" not in output
    assert not list(checkout.root.glob("gpu-results/*.json"))


def test_every_candidate_for_the_features_preset_can_be_planned(tmp_path):
    tuning = runpy.run_path(str(SOURCE / "benchmarks" / "tune_features.py"))
    trials = [trial for recipe in tuning["RECIPES"] for trial in tuning["recipe_trials"](recipe)]
    for recipe, methods in tuning["METHODS"].items():
        assert {len(candidates) for candidates in methods.values()} == {3}
        trials += tuning["method_trials"](recipe, ["methods"])
    params = tuning["params_for"](trials)
    plan = Lab(tmp_path, params).plan()
    assert [len(plan.runs([table])) for table in params["targets"]] == [len(trial.noises) for trial in trials]
