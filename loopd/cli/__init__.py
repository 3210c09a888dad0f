"""The `loopd` command. Each public module here is one command: a function of the module's name.

Commands import what they need when they run, so that `loopd --help` stays quick.
"""

import atexit
import gc
import importlib
import os
import pkgutil
import sys

import typer

from loopd import __version__
from loopd.cli._shared import say
from loopd.contract.secrets import mask_for
from loopd.errors import InputError

_READERS = {"audit", "compare", "export", "report", "runs", "status", "timeline", "why"}
"""These end soon, and keep all that they read. To search it for garbage would take a sixth of their time."""


def _show_version(asked: bool) -> None:
    if asked:
        say(f"loopd {__version__}")
        raise typer.Exit


def _options(
    context: typer.Context,
    version: bool = typer.Option(False, "--version", callback=_show_version, is_eager=True, help="Show the version."),
) -> None:
    """Closed-loop driving evaluations on CARLA: the batch finishes unattended, and every score is the model's."""
    if context.invoked_subcommand in _READERS:
        gc.disable()
        os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Its threads take longer to start than any sum here.


def main() -> None:
    # Imports make many objects and no garbage. Searching them, as they grow and at exit, is a sixth of a start.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    app = typer.Typer(callback=_options, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
    commands = [module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_")]
    for name in set(sys.argv[1:2]).intersection(commands) or commands:
        app.command()(getattr(importlib.import_module(f"{__name__}.{name}"), name))
    try:
        app(prog_name="loopd")
    except InputError as error:
        say(f"loopd: {mask_for()(str(error))}", file=sys.stderr)
        sys.exit(2)
    except SystemExit as ending:
        if not gc.isenabled() and isinstance(ending.code, int):  # Nor do these commands need to free it piece by piece.
            sys.stdout.flush()
            os._exit(ending.code)
        raise
