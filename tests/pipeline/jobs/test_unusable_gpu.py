"""A card that PyTorch cannot use. The errors are those of PyTorch and CUDA, raised here by stand-ins."""

import pytest
import torch

from noisylab.results.tables.table_files import render_table
from noisylab.training.device import find_device
from noisylab.utils.gpus import VISIBLE, NoGpuError

OLD = "The NVIDIA driver on your system is too old (found version 12020)"
MISMATCH = "Error 803: system has unsupported display driver / cuda driver combination"


def raising(message):
    def fail(*arguments, **keywords):
        raise RuntimeError(message)

    return fail


@pytest.fixture
def card(monkeypatch):
    """Shows a card, and gives a function that names what is wrong with it."""
    monkeypatch.setenv(VISIBLE, "0")
    monkeypatch.setattr(torch.backends.cudnn, "benchmark", False)

    def give(fault, message="CUDA error: no kernel image is available for execution on the device\nCUDA kernel"):
        ones = torch.ones
        monkeypatch.setattr(torch.version, "cuda", None if fault == "cpu build" else "13.0")
        monkeypatch.setattr(torch.cuda, "is_available", lambda: fault == "kernel")
        if fault == "driver":
            monkeypatch.setattr(torch.cuda, "init", raising(message))
        if fault == "kernel":
            monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "Tesla V100")
            monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: (7, 0))
            monkeypatch.setattr(torch, "ones", lambda *a, **k: (raising(message) if k.get("device") else ones)(*a, **k))

    return give


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (["cpu build"], "is built without CUDA. "),
        (["driver", f"{OLD}. Please update your GPU driver. Alternatively, go to"], f"for CUDA 13.0 says '{OLD}'. "),
        (["driver", f"Unexpected error from cudaGetDeviceCount(). Did you run some? {MISMATCH}"], f"'{MISMATCH}'. "),
        (["kernel"], "for CUDA 13.0 has no kernels for the Tesla V100 (compute capability 7.0). "),
    ],
)
def test_the_cause_is_named(fault, cause, card):
    card(*fault)
    warnings = []
    assert find_device("cpu", warn=warnings.append).type == "cpu" and not warnings
    assert find_device(warn=warnings.append).type == "cpu"
    assert len(warnings) == 1 and cause in warnings[0]
    with pytest.raises(NoGpuError, match="cannot use the one here") as refusal:
        find_device("cuda")
    assert cause in str(refusal.value)


def test_a_hidden_or_absent_card_gets_no_warning_but_one_that_nvidia_smi_misses_does(card, monkeypatch, tmp_path):
    warnings = []
    card("driver", MISMATCH)
    monkeypatch.setenv(VISIBLE, "")
    find_device(warn=warnings.append)
    monkeypatch.delenv(VISIBLE)
    monkeypatch.setenv("PATH", str(tmp_path))
    card("driver", "Found no NVIDIA driver on your system. Please check")
    find_device(warn=warnings.append)
    assert not warnings
    card("driver", MISMATCH)
    find_device(warn=warnings.append)
    assert len(warnings) == 1


def test_a_card_that_is_full_for_now_is_not_passed_over(card):
    card("kernel", "CUDA error: out of memory")
    assert find_device().type == "cuda"


@pytest.mark.parametrize("epoch", [0, 1, 2])
def test_the_console_the_summary_and_the_table_say_so_whenever_the_run_met_it(epoch, one_run, card, capsys):
    card("cpu build")
    for number in range(3):
        one_run.train(one_epoch=True, device="auto" if number == epoch else "cpu")
    (warning,) = one_run.read("summary")["warnings"]
    assert "built without CUDA" in warning and "set `device: cpu` in params.yaml" in warning
    assert capsys.readouterr().err == f"{one_run.job.title}: {warning}\n"
    assert warning in " ".join(render_table(one_run.plan.table("t"), one_run.lab.root).text.split())


def test_a_required_gpu_fails_the_run(one_run, card):
    card("kernel")
    with pytest.raises(NoGpuError):
        one_run.train(device="cuda")
