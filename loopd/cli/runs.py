import sys

import typer

from loopd.cli._results import say_json
from loopd.cli._shared import DEFAULT_LOGS, AsJson, Logs, say


def runs(as_json: AsJson = False, logs: Logs = DEFAULT_LOGS) -> None:
    """List the runs, with the latest last.

    Exits 1 if a log cannot be read.

    \b
    Example:
      loopd runs
    """
    from loopd.results.live.runs import list_runs
    from loopd.views.tables import as_text
    from loopd.views.tables.runs import runs_table

    listed = list_runs(logs)
    for problem in listed.unreadable:
        say(problem, file=sys.stderr)
    if as_json:
        say_json(listed)
    else:
        say(as_text(runs_table(listed)) if listed.runs else f"There is no run in {logs}. `loopd start` begins one.")
    raise typer.Exit(1 if listed.unreadable else 0)
