import sys

import typer

from loopd.cli._results import say_json
from loopd.cli._shared import DEFAULT_LOGS, AsJson, LatestRun, Logs, say


def status(run: LatestRun = None, as_json: AsJson = False, logs: Logs = DEFAULT_LOGS) -> None:
    """Show how far a run is, what each slot is doing, and any alert. Exits 1 unless all is well so far."""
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
