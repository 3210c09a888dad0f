import shutil
import sys
import time
from pathlib import Path
from typing import Annotated

import typer

from loopd.cli._results import say_json, write_json
from loopd.cli._shared import DEFAULT_LOGS, AsJson, Logs, Run, say

OneAttempt = Annotated[int | None, typer.Option(metavar="N", help="Show only this attempt, with every wait in it.")]
Perfetto = Annotated[Path | None, typer.Option(metavar="FILE", help="Also write a trace that Perfetto opens.")]


def timeline(
    run: Run, as_json: AsJson = False, attempt: OneAttempt = None, perfetto: Perfetto = None, logs: Logs = DEFAULT_LOGS
) -> None:
    """Draw which process waited for which, and each fault.

    Exits 1 if something went wrong and a task has no counted result.

    \b
    Examples:
      loopd timeline run1
      loopd timeline run1 --attempt 3
    """
    from loopd.journal.reader import find_log
    from loopd.results.live.followed import FollowedRun
    from loopd.results.timeline import build_timeline
    from loopd.results.timeline.perfetto import perfetto_trace
    from loopd.views.terminal.lanes import lanes_chart
    from loopd.views.terminal.timeline import chronicle, findings_text, wait_totals
    from loopd.views.terminal.words import console

    followed = FollowedRun(find_log(run, logs))
    events = followed.poll()
    followed.read_traces(running=True)
    if warning := followed.reader.warning():
        say(warning, file=sys.stderr)
    shown = build_timeline(followed.state, events, time.time() if followed.live else None)
    if attempt is not None:
        shown = shown.of_attempt(followed.state.attempt(attempt).id)
    if perfetto:
        write_json(perfetto_trace(shown), perfetto, "--perfetto", followed.log)
    if as_json:
        say_json(shown)
    else:
        waits = wait_totals(shown) if attempt is None else chronicle(shown)
        console().print(lanes_chart(shown, shutil.get_terminal_size().columns), "", waits, "")
        console().print(findings_text(shown.findings))
    raise typer.Exit(1 if shown.findings and followed.state.due() else 0)
