import json
import math
import sys
from dataclasses import asdict

import typer

from loopd.cli._shared import DEFAULT_LOGS, AsJson, LatestRun, Logs, say


def status(run: LatestRun = None, as_json: AsJson = False, logs: Logs = DEFAULT_LOGS) -> None:
    """Show how far a run is, what each slot is doing, and any alert. Exits 1 unless all is well so far."""
    from rich.console import Console

    from loopd.journal.reader import find_log
    from loopd.views.followed import FollowedRun
    from loopd.views.overview import alert_line, overview

    followed = FollowedRun(find_log(run, logs), brief=True)
    followed.poll(since=math.inf)
    if warning := followed.reader.warning():
        say(warning, file=sys.stderr)
    now = followed.now()
    if as_json:
        slots = [{**asdict(slot), "task": slot.task and slot.task._asdict()} for slot in now.slots]
        say(json.dumps({**asdict(now), "slots": slots}, indent=2))
    else:
        console = Console()
        console.print(overview(now))
        for alert in now.alerts:
            console.print()
            console.print(alert_line(alert), soft_wrap=not console.is_terminal)
    raise typer.Exit(0 if now.all_is_well else 1)
