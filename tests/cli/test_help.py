import pytest
import typer
from typer.testing import CliRunner

from noisylab.cli import app


@pytest.mark.parametrize("command", [[], *([name] for name in typer.main.get_command(app).commands)], ids=str)
def test_each_command_has_help(command):
    result = CliRunner().invoke(app, [*command, "--help"], catch_exceptions=False)
    assert result.exit_code == 0
    assert result.stdout.startswith("Usage:") and "--help" in result.stdout
