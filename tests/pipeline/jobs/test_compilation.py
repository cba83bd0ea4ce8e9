"""Where compiled kernels are kept, and what a run's provenance says of them."""

import os
import platform
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from toy import METHODS

from noisylab.errors import NoisylabError
from noisylab.pipeline.jobs.process import COMPILE_CACHE, compile_cache
from noisylab.pipeline.jobs.training.train import _compiles
from noisylab.recipe import Recipe
from noisylab.training import device
from noisylab.training.checkpoint import read_checkpoint, write_checkpoint


def refuse(graph, inputs):
    raise RuntimeError("no C++ compiler in /a/private/path")


COMPILERS = {
    "works": lambda function: torch.compile(function, backend="eager"),
    "fails": lambda function: torch.compile(function, backend=refuse),
    "gives up silently": lambda function: function,
}


@pytest.mark.parametrize(
    ("slices", "ran", "error"),
    [
        (["off"], False, None),
        (["works"], True, None),
        (["fails"], False, "BackendCompilerFailed"),
        (["gives up silently"], False, None),
        (["fails", "works"], "partly", "BackendCompilerFailed"),
        (["works", "off"], "partly", None),
    ],
)
def test_provenance_records_what_ran(slices, ran, error, one_run, monkeypatch):
    for number, compiler in enumerate(slices, 1):
        torch.compiler.reset()
        monkeypatch.setattr(device, "compiled", lambda function, *_, name=compiler: COMPILERS[name](function))
        one_run.train(one_epoch=number < len(slices), device="cpu", compile=compiler != "off")
    provenance = one_run.read("provenance")
    assert (provenance["compile"], provenance["compile_error"]) == (ran, error)
    assert one_run.read("summary")["warnings"] == []


def test_a_checkpoint_of_the_first_release_resumes(one_run):
    one_run.train(one_epoch=True, device="cpu")
    checkpoint = one_run.plan.workspace.work(one_run.job.path) / "checkpoint"
    tensors, progress = read_checkpoint(checkpoint)
    fields = ("history", "warnings", "devices", "seconds", "diverged")
    write_checkpoint(checkpoint, tensors, {name: progress[name] for name in fields})
    one_run.train(device="cpu")
    assert "resumed after epoch 1 of 3" in one_run.lab.logs() and one_run.read("provenance")["compile"] is False


@pytest.mark.parametrize("inherited", [None, "/login/tmp/torchinductor_me", "/my/kernels"])
def test_kernels_go_to_the_nodes_temporary_folder_unless_the_user_names_one(inherited, tmp_path):
    program = "import os; from noisylab.pipeline.jobs.process import *; prepare_process(1)\n"
    program += f"print(os.environ['{COMPILE_CACHE}'])"
    environment = {name: value for name, value in os.environ.items() if name != COMPILE_CACHE}
    environment |= {"TMPDIR": str(tmp_path)} | ({COMPILE_CACHE: inherited} if inherited else {})
    folder = Path(subprocess.check_output([sys.executable, "-c", program], env=environment, text=True).strip())
    assert folder == (Path(inherited) if inherited == "/my/kernels" else compile_cache(tmp_path))


def test_nodes_share_no_kernels_and_another_users_are_refused(tmp_path, monkeypatch):
    first = compile_cache(tmp_path)
    assert first.parent == tmp_path and first.stat().st_mode & 0o077 == 0
    monkeypatch.setattr(platform, "node", lambda: "another-node")
    assert compile_cache(tmp_path) != first
    monkeypatch.setattr(os, "getuid", lambda: first.stat().st_uid + 1)
    with pytest.raises(NoisylabError, match="belongs to another user"):
        compile_cache(tmp_path)


@pytest.mark.parametrize(
    ("name", "asked", "compiles"),
    [("ce", "auto", True), ("disc", "auto", False), ("promix", "auto", False), ("disc", True, True)],
)
def test_on_a_gpu_auto_compiles_only_what_matched_the_cpu(name, asked, compiles):
    context = SimpleNamespace(job=SimpleNamespace(options=SimpleNamespace(compile=asked)))
    assert _compiles(context, METHODS[name], Recipe(), torch.device("cuda")) is compiles
