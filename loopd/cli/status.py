import json
import sys
from dataclasses import asdict
from typing import Annotated

import typer

from loopd.cli._shared import DEFAULT_LOGS, AsJson, Logs, say

AnyRun = Annotated[str | None, typer.Argument(metavar="[RUN]", help="A log, or a run's name. Default: the latest run.")]


def status(run: AnyRun = None, as_json: AsJson = False, logs: Logs = DEFAULT_LOGS) -> None:
    """Show how far a run is, what each slot is doing, and any alert. Exits 1 unless all is well so far."""
    from rich.console import Console

    from loopd.views.followed import FollowedRun, chosen_log
    from loopd.views.overview import alert_line, overview

    followed = FollowedRun(chosen_log(run, logs))
    followed.poll()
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
