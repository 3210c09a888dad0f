import time
from typing import Annotated

import typer

from loopd.cli._shared import DEFAULT_LOGS, LatestRun, Logs, say

PATIENCE = 60


def stop(
    run: LatestRun = None,
    logs: Logs = DEFAULT_LOGS,
    now: Annotated[
        bool, typer.Option("--now/--after-routes", help="Interrupt the current routes, or let them finish.")
    ] = True,
) -> None:
    """Stop a run. You can resume it later.

    `loopd start --run NAME` resumes it, and keeps all its results.

    \b
    Examples:
      loopd stop run1
      loopd stop run1 --after-routes
    """
    from loopd.control.channel import send
    from loopd.control.requests import Stop
    from loopd.journal.reader import find_log, is_live

    log = find_log(run, logs)
    if not is_live(log):
        say(f"{log.stem} is not running.")
        return
    say(send(log, Stop(now=now)))
    deadline = time.monotonic() + PATIENCE
    while now and is_live(log):
        if time.monotonic() > deadline:
            say(f"It is still stopping after {PATIENCE} s. See `loopd status {log}`.")
            raise typer.Exit(1)
        time.sleep(0.05)
