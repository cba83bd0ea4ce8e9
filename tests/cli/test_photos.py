import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from noisylab.audit import api
from noisylab.audit.review.next_steps import next_commands
from noisylab.cli import app
from noisylab.errors import NoisylabError
from noisylab.utils import progress
from noisylab.utils.progress import Reporter


@pytest.fixture
def run():
    return lambda *arguments: CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_from_photos_to_predictions(run, easy, tiny, kit, tmp_path):
    flags = ["--backbone", tiny["backbone"], "--weights", tiny["weights"], "--image-size", 32, "--cache", tiny["cache"]]
    assert "Suspect labels        5\n" in run("audit", easy.root, "--out", tmp_path / "a", *flags).stdout
    trained = run("train", easy.root, "--out", tmp_path / "m", "--head-only", "--epochs", 3, *flags)
    assert "That takes about" in trained.stderr
    assert "% by plain cross-entropy" in trained.stdout and "no clear difference" in trained.stdout
    assert "labelled: 95" in run("predict", tmp_path / "m", easy.root, "--out", tmp_path / "p.csv").stdout
    assert len(kit.read_csv(tmp_path / "p.csv")) == 95


def test_an_audit_without_out_replaces_only_an_audit_of_the_same_images(run, tiny, kit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = ["--backbone", tiny["backbone"], "--weights", tiny["weights"], "--image-size", 32, "--cache", tiny["cache"]]
    kit.fill(Path("photos"), {"red": 4, "blue": 4})
    kit.fill(Path("others"), {"red": 3, "green": 3})
    assert "Open audit/report.html" in run("audit", "photos", *flags).stdout
    assert "as in the last audit" in run("audit", tmp_path / "others/../photos", *flags).stdout
    with pytest.raises(NoisylabError, match=r"audit holds an audit of .*photos\. Choose another folder"):
        run("audit", "others", *flags)
    assert len(kit.read_csv(Path("audit/issues.csv"))) == 8
    run("audit", "others", "--out", "audit", *flags)
    assert len(kit.read_csv(Path("audit/issues.csv"))) == 6
    Path("audit/audit.json").unlink()
    with pytest.raises(NoisylabError, match="an audit of unknown images"):
        run("audit", "photos", *flags)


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


def parsed_inputs(command, *words):
    """What the command hands on, given these words."""
    given = typer.main.get_command(app).commands[command].make_context(command, list(words)).params
    return api._inputs(given["images"], {name: given[name] for name in api.PhotoOptions.__annotations__})


@pytest.mark.parametrize("command", ["audit", "train"])
def test_a_shared_flag_has_the_default_of_its_keyword(command):
    assert parsed_inputs(command, "photos", "--out", "out") == api._inputs("photos", {})


@pytest.mark.parametrize("function", [api.audit, api.train])
def test_a_misspelt_keyword_is_named(function):
    with pytest.raises(TypeError, match="unexpected keyword argument 'lables'"):
        function("photos", "out", lables="labels.csv")


def test_the_review_pages_commands_repeat_every_shared_flag():
    files = {name: f"/{name}" for name in ("labels", "test_labels", "weights", "cache")}
    files["decisions"] = "/out/decisions.csv"
    names = {"backbone": "resnet18", "encoding": "cp1251", "path_column": "file", "label_column": "kind"}
    shared = files | names | {"image_size": 64, "splits": False, "mirror": False, "value_range": (-5.5, 4095.0)}
    assert shared.keys() == api.PhotoOptions.__annotations__.keys()
    inputs = api._inputs("/photos", shared)
    commands = next_commands(inputs, Path("/out"), 10, True)
    for purpose in ("Audit again", "Train a model"):
        assert parsed_inputs(*shlex.split(commands[purpose])[1:]) == inputs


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
