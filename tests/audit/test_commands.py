import subprocess
import sys

import pytest
import typer
from typer.testing import CliRunner

from noisylab.cli import photos as commands
from noisylab.utils import progress
from noisylab.utils.progress import Reporter


@pytest.fixture
def run():
    app = typer.Typer()
    for command in (commands.audit, commands.train, commands.predict):
        app.command()(command)
    return lambda *arguments: CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_from_photos_to_predictions(run, easy, tiny, kit, tmp_path):
    flags = ["--backbone", tiny["backbone"], "--weights", tiny["weights"], "--image-size", 32, "--cache", tiny["cache"]]
    assert "Suspect labels        5\n" in run("audit", easy.root, "--out", tmp_path / "a", *flags).stdout
    trained = run("train", easy.root, "--out", tmp_path / "m", "--head-only", "--epochs", 3, *flags)
    assert "That takes about" in trained.stderr
    assert "% by plain cross-entropy" in trained.stdout and "this shows nothing either way" in trained.stdout
    assert "labelled: 95" in run("predict", tmp_path / "m", easy.root, "--out", tmp_path / "p.csv").stdout
    assert len(kit.read_csv(tmp_path / "p.csv")) == 95


def test_each_command_names_a_card_that_it_cannot_use(run, easy, tiny, tmp_path, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    flags = ["--backbone", tiny["backbone"], "--weights", tiny["weights"], "--image-size", 32, "--cache", tiny["cache"]]
    predict = ["predict", tmp_path / "m", easy.root, "--out", tmp_path / "p.csv"]
    for command in (
        ["audit", easy.root, "--out", tmp_path / "a", *flags],
        ["train", easy.root, "--out", tmp_path / "m", "--epochs", 1, "--no-compare", *flags],
        predict,
    ):
        assert run(*command).stderr.count("Warning: a GPU is visible, but PyTorch cannot use it") == 1
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert "GPU" not in run(*predict).stderr


def test_the_commands_import_nothing_heavy():
    program = "import sys, noisylab.cli.photos; print({'torch', 'numpy', 'pandas'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "set()\n"


def test_a_log_gets_the_time_left_and_names_as_plain_text(capsys, monkeypatch):
    clock = iter([0, 10, 11, 70])
    monkeypatch.setattr(progress, "time", type("Clock", (), {"monotonic": lambda: next(clock)}))
    teller = Reporter()
    with teller.bar("Work", 1000) as update:
        for done in (100, 100, 200):
            update(done)
    teller.warn("[red]:smile:\x1b[2J")
    assert capsys.readouterr().err == "Work: 200 of 1,000, 8 min left\nWarning: [red]:smile: [2J\n"
