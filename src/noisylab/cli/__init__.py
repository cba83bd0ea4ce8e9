"""The `noisylab` program. Each command imports what it needs when it runs, so none waits for torch without cause."""

import sys
from typing import Annotated

import typer

from noisylab import __version__
from noisylab.cli import evaluate, photos, workspace
from noisylab.errors import NoisylabError
from noisylab.utils.system import print_any_name, program_arguments

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


def _show_version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """Find wrong labels and bad images in a set of photos, and train classifiers on noisy data.

    To work on your own photos, start with `noisylab audit`. To compare training methods, start with `noisylab init`.
    """


app.registered_commands += workspace.app.registered_commands  # add_typer would list them after the photo commands.
for command in (photos.audit, photos.train, photos.predict, evaluate.evaluate, photos.clean, photos.export):
    app.command()(command)


def main() -> None:
    print_any_name()
    try:
        app(program_arguments(), prog_name="noisylab")
    except NoisylabError as error:
        sys.exit(f"noisylab: {error}")
