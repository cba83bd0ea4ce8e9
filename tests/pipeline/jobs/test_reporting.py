"""Curves as TensorBoard's own readers see them, and lines with the time left."""

import itertools
import re
import shutil
import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest
from tensorboard.backend.event_processing import event_accumulator, plugin_event_accumulator
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader
from workspaces import Lab, train_here

from noisylab.pipeline.commands import unused
from noisylab.pipeline.commands.status import run_status
from noisylab.pipeline.jobs.training import reporting
from noisylab.pipeline.plan.pending import WorkspaceState
from noisylab.pipeline.store import artefacts
from noisylab.pipeline.store.curves import LIBRARY, Curves
from noisylab.results.run import Run
from noisylab.utils.files import write_file


def curves_in(folder):
    """All that the files hold, with nothing purged."""
    found = {}
    for file in sorted(folder.iterdir()):
        for event in LegacyEventFileLoader(str(file)).Load():
            for value in event.summary.value:
                found.setdefault(value.tag, []).append((event.step, value.simple_value))
    return found


def points(values):
    return [(step, pytest.approx(value)) for step, value in enumerate(values)]


def test_each_run_of_a_sweep_has_its_folder_and_its_history(tmp_path):
    table = {"noises": ["0.2y"], "methods": ["mine"], "grid": {"widths": [[4, 8]], "lr": [0.01, 0.1]}}
    lab = Lab(tmp_path, {"methods": {"mine": {"base": "confidence_l"}}, "tables": {"t": table}})

    for run, lr in zip(train_here(lab), (0.01, 0.1), strict=True):
        folder = lab.root / f"logs/tensorboard/fashion_sample/0.2y/mine,widths=4_8,lr={lr}" / run.name
        reader, history = event_accumulator.EventAccumulator(str(folder)).Reload(), Run(run).history
        for tag, key in {"loss": "loss", "accuracy/validation": "validation", "kept/all": "kept"}.items():
            expected = [(epoch["epoch"], pytest.approx(epoch[key])) for epoch in history if epoch[key] is not None]
            assert [(one.step, one.value) for one in reader.Scalars(tag)] == expected != []
        assert curves_in(folder)["accuracy/test"] == points(epoch["test"]["test"] for epoch in history)
    assert unused.delete(lab.plan().workspace, run.relative_to(lab.root).as_posix())
    assert not folder.exists() and len(list(lab.root.glob("logs/tensorboard/*/*/*/*"))) == 1


def test_a_retry_from_an_earlier_checkpoint_doubles_and_loses_no_epoch(one_run):
    work = one_run.plan.workspace.work(one_run.job.path)
    one_run.train(one_epoch=True)
    earlier, folder = (work / "checkpoint").read_bytes(), one_run.lab.one("logs/tensorboard/*/*/*/*")
    assert [step for step, _ in curves_in(folder)["loss"]] == [0]
    one_run.train(one_epoch=True)
    (work / "checkpoint").write_bytes(earlier)
    one_run.train(one_epoch=True)
    assert [step for step, _ in curves_in(folder)["loss"]] == [0, 1]
    shutil.rmtree(one_run.lab.root / "logs")
    one_run.train()
    assert curves_in(folder)["loss"] == points(epoch["loss"] for epoch in one_run.read("history"))


def test_an_open_tensorboard_follows_a_run_that_starts_again(one_run):
    def history(*losses):
        return [{"epoch": n, "loss": loss, "terms": {"own": -loss, "nan": None}} for n, loss in enumerate(losses)]

    workspace, job = one_run.plan.workspace, one_run.job
    Curves(workspace, job).show(history(1, 2, 3))
    folder = one_run.lab.one("logs/tensorboard/*/*/*/*")
    reader = plugin_event_accumulator.EventAccumulator(str(folder), tensor_size_guidance={"scalars": 0}).Reload()

    def shown(tag):
        return [(one.step, one.tensor_proto.float_val[0]) for one in reader.Reload().Tensors(tag)]

    assert shown("terms/own") == points([-1, -2, -3])
    (again := Curves(workspace, job)).show(history(1))
    assert shown("loss") == points([1])
    again.show(history(1, 5))
    assert shown("loss") == points([1, 5]) == curves_in(folder)["loss"]
    shutil.rmtree(folder)
    again.show(history(1, 5, 6))
    assert curves_in(folder)["loss"] == points([1, 5, 6])


def test_a_run_has_one_folder_under_any_title(one_run):

    for value in ("0.1", "../../é" * 90):
        job = replace(one_run.job, title=f"fashion_sample clean ce features={value} seed 0")
        Curves(one_run.plan.workspace, job).show([{"epoch": 0, "loss": 1.0}])
    file = one_run.lab.one("logs/tensorboard/**/events.*")
    assert file.parents[2].name == "clean" and file.parents[1].name.startswith("ce,features=.._.._é")


@pytest.mark.parametrize("broken", ["folder", "library"])
def test_curves_that_cannot_be_written_fail_no_run(one_run, monkeypatch, broken):
    if broken == "folder":
        write_file(one_run.lab.root / "logs/tensorboard", "")
    else:
        monkeypatch.setitem(sys.modules, LIBRARY, None)
    one_run.train()
    assert one_run.read("summary")["status"] == "done" and one_run.read("summary")["warnings"] == []
    assert one_run.lab.logs().count("cannot write the curves") == 1


def test_a_long_run_tells_the_time_left_in_its_log_on_a_quiet_console_and_in_status(one_run, monkeypatch, capsys):
    """The clock moves by 10 s each time that it is read: at each of 4 steps, and at the end of an epoch."""
    monkeypatch.setattr(reporting, "time", SimpleNamespace(monotonic=itertools.count(0, 10).__next__))
    one_run.train(one_epoch=True)
    with artefacts.lock(one_run.plan.workspace, one_run.job.path):
        assert run_status(WorkspaceState(one_run.plan), one_run.job).detail == "epoch 1 of 3, about 1.7 min left"
    capsys.readouterr()
    shutil.rmtree(one_run.plan.workspace.work(one_run.job.path))
    shutil.rmtree(one_run.lab.root / "logs")
    monkeypatch.setattr(reporting, "SILENCE_SECONDS", 75)
    one_run.train()
    lines = re.findall(r"epoch (\d) of 3: loss .* %(.*)", one_run.lab.logs())
    assert lines == [("1", "; 1.7 min left"), ("2", "; 50 s left"), ("3", "")]
    (shown,) = capsys.readouterr().err.splitlines()
    assert re.fullmatch(r"fashion_sample clean ce seed 0: epoch 2 of 3: loss .*; 50 s left", shown)


def test_a_long_epoch_is_not_silent(one_run, monkeypatch, capsys):
    monkeypatch.setattr(reporting, "time", SimpleNamespace(monotonic=itertools.count(0, 20).__next__))
    one_run.train()
    shown = re.findall("in epoch .*", capsys.readouterr().err)
    assert shown[:2] == ["in epoch 1 of 3: step 2 of 4", "in epoch 2 of 3: step 3 of 4; 2.3 min left"]
