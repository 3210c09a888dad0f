"""The commands that tell what a run is doing, and what happened in it."""

import json
import math
import shutil
import sys
import time
from pathlib import Path
from typing import Annotated, Any

import typer

from loopd.cli._shared import DEFAULT_LOGS, Agents, AsJson, Attempts, LatestRun, Logs, Run, Seeds, say, say_json
from loopd.errors import InputError
from loopd.text import count

MOST_STORIES = 20
OneAttempt = Annotated[int | None, typer.Option(metavar="N", help="Show only this attempt, with every wait in it.")]
Perfetto = Annotated[Path | None, typer.Option(metavar="FILE", help="Also write a trace that Perfetto opens.")]


def status(run: LatestRun = None, as_json: AsJson = False, logs: Logs = DEFAULT_LOGS) -> None:
    """Show how far a run is, what each slot is doing, and any alert. Exits 1 unless all is well so far."""
    from loopd.journal.reader import find_log
    from loopd.views.followed import FollowedRun
    from loopd.views.overview import alert_line, overview
    from loopd.views.words import console

    followed = FollowedRun(find_log(run, logs), brief=True)
    followed.poll(since=math.inf)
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


def why(
    run: LatestRun = None,
    route: Annotated[str | None, typer.Argument(metavar="ROUTE", help="Default: what was not scored.")] = None,
    agent: Agents = None,
    seed: Seeds = None,
    attempt: Attempts = None,
    logs: Logs = DEFAULT_LOGS,
) -> None:
    """Tell how attempts ended: cause, phase, last tick, where a process hung, and the end of its output."""
    from loopd.journal.reader import find_log, read_run, run_folder
    from loopd.journal.selection import Selection
    from loopd.views.why import explain_attempt, explain_run

    log = find_log(run, logs)
    state, reader = read_run(log)
    if warning := reader.warning():
        say(warning, file=sys.stderr)
    told = Selection([route] if route else None, agent, seed, attempts=attempt).pick(state)
    if not route and not attempt:
        told = [found for found in told if found.outcome not in ("scored", None)]
    missing = [task for task in state.missing() if route in (None, task.route)]

    for found in told[-MOST_STORIES:]:
        say("\n".join(explain_attempt(found, state, run_folder(log))) + "\n")
    if len(told) > MOST_STORIES:
        say(f"These are the last {MOST_STORIES} of {len(told)}. Name a route, or use --attempt, for the others.")
    if not told:
        say(f"No attempt {'fits that' if route or attempt else 'went wrong'}.")
    for line in explain_run(state, run_folder(log)):
        say(line)
    if missing:
        say(f"Without a counted result: {count(len(missing), 'task')}.")
    raise typer.Exit(1 if missing else 0)


def timeline(
    run: Run, as_json: AsJson = False, attempt: OneAttempt = None, perfetto: Perfetto = None, logs: Logs = DEFAULT_LOGS
) -> None:
    """Show who waited for whom, and who gave up when. Exits 1 if something went wrong and a task is uncounted."""
    from loopd.journal.reader import find_log
    from loopd.results.timeline.perfetto import perfetto_trace
    from loopd.results.timeline.whole import build_timeline
    from loopd.views.followed import FollowedRun
    from loopd.views.lanes import lanes_chart
    from loopd.views.timeline import chronicle, findings_text, wait_totals
    from loopd.views.words import console

    followed = FollowedRun(find_log(run, logs))
    events = followed.poll()
    if warning := followed.reader.warning():
        say(warning, file=sys.stderr)
    shown = build_timeline(followed.state, events, time.time() if followed.live else None)
    if attempt is not None:
        if attempt not in followed.state.attempts:
            known = count(len(followed.state.attempts), "attempt")
            raise InputError(f"{followed.log}: there is no attempt {attempt}. The run has {known}, numbered from 1.")
        shown = shown.of_attempt(attempt)
    if perfetto:
        _export(perfetto_trace(shown), perfetto, followed.log)
    if as_json:
        say_json(shown)
    else:
        waits = wait_totals(shown) if attempt is None else chronicle(shown)
        console().print(lanes_chart(shown, shutil.get_terminal_size().columns), "", waits, "")
        console().print(findings_text(shown.findings))
    raise typer.Exit(1 if shown.findings and followed.state.missing() else 0)


def _export(trace: dict[str, Any], path: Path, log: Path) -> None:
    try:
        if path.suffix == ".log" or (path.exists() and path.samefile(log)):
            raise InputError(f"{path}: that would write over a log. Give --perfetto a name such as trace.json.")
        path.write_text(json.dumps(trace))
    except OSError as error:
        raise InputError(f"{path}: cannot write the trace: {error.strerror}. Give --perfetto another path.") from error
