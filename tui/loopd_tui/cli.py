"""The `loopd-tui` command."""

import gc
import sys

import typer

from loopd.cli._shared import DEFAULT_LOGS, LatestRun, Logs, say
from loopd.errors import InputError


def console(run: LatestRun = None, logs: Logs = DEFAULT_LOGS) -> None:
    """Watch a run live, or replay a finished one. Closing the console does not stop the run."""
    # A long run's events all stay in use, and garbage collection over them would double the time to open it.
    gc.disable()
    from loopd.journal.reader import find_log
    from loopd_tui.feed import Feed

    feed = Feed(find_log(run, logs))
    if not sys.stdin.isatty():
        raise InputError("The console needs a terminal. Use `ssh -t`, or `loopd status` for plain text.")
    from loopd_tui.app import Console

    app = Console(feed)
    gc.freeze()
    gc.enable()
    app.run()
    raise typer.Exit(app.return_code or 0)


def main() -> None:
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.command()(console)
    try:
        app(prog_name="loopd-tui")
    except InputError as error:
        say(f"loopd-tui: {error}", file=sys.stderr)
        sys.exit(2)
