import shlex
import sys
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from noisylab.errors import NoisylabError
from noisylab.pipeline.jobs.process import prepare_process
from noisylab.utils import system
from noisylab.workflow.pipeline import Pipeline


@given(st.lists(st.text()))
def test_a_posix_shell_reads_back_every_word(words):
    assert shlex.split(system.command_line(words)) == words


@pytest.mark.parametrize(
    ("word", "quoted"),
    [
        (r"C:\Users\José\photos", r"C:\Users\José\photos"),
        (r"C:\My photos (2)\R&D", r'"C:\My photos (2)\R&D"'),
        ("Ann's,b;c", '"Ann\'s,b;c"'),
        ("$(exit)", "'$(exit)'"),
        ("Ann's ‘%PATH%’", "'Ann''s ‘‘%PATH%’’'"),
        ("a” b", "'a” b'"),
        ("", "''"),
    ],
)
def test_a_word_stays_text_in_powershell(word, quoted, monkeypatch):
    monkeypatch.setattr(system, "on_windows", lambda: True)
    assert system.command_line(["noisylab", word]) == f"noisylab {quoted}"


def test_windows_expands_the_home_folder_and_nothing_else(monkeypatch):
    monkeypatch.setenv("HOME", "/home/ann")
    monkeypatch.setattr(sys, "argv", ["noisylab", "~/photos", "~root", "*", "$HOME"])
    assert system.program_arguments() == sys.argv[1:]
    monkeypatch.setattr(system, "on_windows", lambda: True)
    assert system.program_arguments() == ["/home/ann/photos", "~root", "*", "$HOME"]


@pytest.mark.parametrize(
    ("method", "script", "would"),
    [
        ("spawn", "my_script.py", True),
        ("fork", "my_script.py", False),
        ("spawn", None, False),
        ("spawn", "noisylab.exe/__main__.py", False),
    ],
)
def test_only_a_spawned_worker_of_a_users_script_would_run_it_again(method, script, would, monkeypatch):
    monkeypatch.setattr("multiprocessing.get_start_method", lambda allow_none: method)
    monkeypatch.setitem(sys.modules, "__main__", SimpleNamespace(__file__=script))
    assert system.workers_would_rerun_script() == would


def test_the_workflow_asks_for_wsl(monkeypatch, capsys):
    monkeypatch.setattr(system, "on_windows", lambda: True)
    with pytest.raises(NoisylabError, match="Run it in WSL"):
        prepare_process(1)
    monkeypatch.setattr("os._exit", sys.exit)
    with pytest.raises(SystemExit) as end:
        Pipeline(None, {})
    assert "Run it in WSL" in f"{end.value}{capsys.readouterr().err}"
