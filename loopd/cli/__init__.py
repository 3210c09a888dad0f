"""The `loopd` command. Each public function of a public module here is a command of that name.

Commands import what they need when they run, so that `loopd --help` stays quick.
"""

import inspect
import pkgutil
import sys
from importlib import import_module

import typer

from loopd import __version__
from loopd.cli._shared import say
from loopd.errors import InputError


def _show_version(asked: bool) -> None:
    if asked:
        say(f"loopd {__version__}")
        raise typer.Exit


def _options(
    version: bool = typer.Option(False, "--version", callback=_show_version, is_eager=True, help="Show the version."),
) -> None:
    """Closed-loop driving evaluations on CARLA: the batch finishes unattended, and every score is the model's."""


def main() -> None:
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    app = typer.Typer(callback=_options, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
    modules = [f"{__name__}.{found.name}" for found in pkgutil.iter_modules(__path__) if not found.name.startswith("_")]
    functions = dict(each for name in modules for each in inspect.getmembers(import_module(name), inspect.isfunction))
    for name, function in sorted(functions.items()):
        if function.__module__ in modules and not name.startswith("_"):
            app.command()(function)
    try:
        app(prog_name="loopd")
    except InputError as error:
        say(f"loopd: {error}", file=sys.stderr)
        sys.exit(2)
