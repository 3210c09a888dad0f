import sys

import typer

from loopd.cli._results import say_json
from loopd.cli._shared import DEFAULT_LOGS, AsJson, LatestRun, Logs, say


def status(run: LatestRun = None, as_json: AsJson = False, logs: Logs = DEFAULT_LOGS) -> None:
    """Show a run's progress, slots and alerts.

    Exits 1 if an alert is active, or if the run has ended with a task that has no result. For a live view, use
    `loopd-tui`.

    \b
    Example:
      loopd status run1
    """
    from loopd.journal.facts import Depth
    from loopd.journal.reader import find_log
    from loopd.results.live.followed import FollowedRun
    from loopd.views.terminal.overview import alert_line, overview
    from loopd.views.terminal.words import console

    followed = FollowedRun(find_log(run, logs), Depth.BRIEF)
    followed.poll(since=None)
    if warning := followed.reader.warning():
        say(warning, file=sys.stderr)
    now = followed.now()
    if as_json:
        say_json(now)
    else:
        console().print(overview(now))
        for alert in now.alerts:
            console().print("", alert_line(alert), sep="\n")
    raise typer.Exit(0 if now.all_is_well else 1)
