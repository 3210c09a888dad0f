"""The `loopd` command. Each public module here is one command: a function of the module's name.

Commands import what they need when they run, so that `loopd --help` stays quick.
"""

import atexit
import gc
import importlib
import os
import sys
from collections.abc import Iterable

import typer

from loopd import __version__
from loopd.cli._help import COMMANDS, CommandsByJob
from loopd.cli._shared import say
from loopd.contract.secrets import mask_for
from loopd.errors import InputError

_READERS = {"audit", "compare", "export", "report", "runs", "status", "timeline", "why"}
"""These commands are short, and keep all that they read. Garbage collection would take a sixth of their time."""


def _show_version(asked: bool) -> None:
    if asked:
        say(f"loopd {__version__}")
        raise typer.Exit


def _options(
    context: typer.Context,
    version: bool = typer.Option(False, "--version", callback=_show_version, is_eager=True, help="Show the version."),
) -> None:
    """Closed-loop driving evaluations on CARLA: the batch finishes unattended, and every score is the model's.

    `loopd COMMAND --help` gives a command's options and examples. `loopd-tui` shows a run live.
    """
    if context.invoked_subcommand in _READERS:
        gc.disable()
        os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Starting its threads takes longer than these commands' arithmetic.


def command_line(commands: Iterable[str] = COMMANDS) -> typer.Typer:
    """Only the modules of these commands are imported."""
    app = typer.Typer(
        cls=CommandsByJob,
        callback=_options,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for name in commands:
        app.command()(getattr(importlib.import_module(f"{__name__}.{name}"), name))
    return app


def main() -> None:
    # Imports make many objects and no garbage. Collecting during imports and at exit takes a sixth of a start.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        command_line(set(sys.argv[1:2]).intersection(COMMANDS) or COMMANDS)(prog_name="loopd")
    except InputError as error:
        say(f"loopd: {mask_for()(str(error))}", file=sys.stderr)
        sys.exit(2)
    except SystemExit as ending:
        if not gc.isenabled() and isinstance(ending.code, int):  # Skip freeing each object that was read.
            sys.stdout.flush()
            os._exit(ending.code)
        raise
