"""The `losem` command. It imports the numerical libraries only once a command needs them."""

import atexit
import gc
import re
import sys
from typing import Annotated

import typer

from .. import __version__
from ..errors import LosemError
from ..registry import ANALYSES
from . import analyses, tools
from .convert import RENAMED

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(tools.demo)
for name, analysis in ANALYSES.items():
    app.command(name, help=analysis.about)(analyses.command(name))
for command in (tools.batch, tools.simulate, tools.power, tools.models, tools.show, tools.plot):
    app.command()(command)

_FLAGS = {argument: option.replace("_", "-") for option, argument in RENAMED.items() if option != "contrast"}


def _version(asked: bool) -> None:
    if asked:
        typer.echo(f"losem-sem {__version__}")
        raise typer.Exit


@app.callback()
def _losem(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_version, is_eager=True)
    ] = False,
) -> None:
    """Twin models and gene-by-environment curves. Start with `losem demo`."""


def as_flags(message: str) -> str:
    """A message with its Python arguments, such as `mz=[1, 3]`, spelled as options."""

    def flag(match: re.Match[str]) -> str:
        name, value = match[1].replace("_", "-"), match[2]
        if value in ("True", "False"):
            return f"--{'no-' * (value == 'False')}{name}"
        value = re.sub(r"[\[\]{}' ]", "", value.replace(":", "="))
        return f"--{_FLAGS.get(name, name)}{'=' if value.startswith('-') else ' '}{value}".rstrip()

    return re.sub(r"`(\w+)=([^`~=]*)`", flag, message)


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    # The imports make so many lasting objects that looking for garbage among them, at the end too, slows a command.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        getattr(stream, "reconfigure", lambda errors: None)(errors="replace")
    try:
        app(arguments, prog_name="losem")
    except LosemError as error:
        sys.stderr.write(f"Error: {str(error) if arguments[:1] == ['batch'] else as_flags(str(error))}\n")
        sys.exit(2)
    except OSError as error:
        sys.stderr.write(f"Error: {error.filename}: {error.strerror}. Check the path and its permissions.\n")
        sys.exit(2)
