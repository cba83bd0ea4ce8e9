import pytest
import typer
from typer.testing import CliRunner

from noisylab.cli import app


@pytest.mark.parametrize("command", [[], *([name] for name in typer.main.get_command(app).commands)], ids=str)
def test_each_command_has_help(command):
    result = CliRunner().invoke(app, [*command, "--help"], catch_exceptions=False)
    assert result.exit_code == 0
    assert result.stdout.startswith("Usage:") and "--help" in result.stdout


def test_every_visible_argument_and_option_is_explained():
    commands = typer.main.get_command(app).commands
    shown = [(name, one) for name, command in commands.items() for one in command.params if not one.hidden]
    assert shown and [(name, one.name) for name, one in shown if not one.help] == []
