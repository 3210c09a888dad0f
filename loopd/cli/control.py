"""The commands that change a run: its slots, whether it goes on, and which attempts count."""

import time
from datetime import datetime
from typing import Annotated

import typer

from loopd.cli._shared import DEFAULT_LOGS, Agents, Attempts, LatestRun, Logs, Run, Seeds, say
from loopd.errors import InputError

PATIENCE = 60


def _time(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text.strip())
    except ValueError:
        raise typer.BadParameter(
            f"{text!r} is not a time. Write 2026-03-01T22:30, with Z at the end for UTC."
        ) from None


Reason = Annotated[str, typer.Option("--reason", metavar="TEXT", help="Why. Every report shows it.")]
Routes = Annotated[list[str] | None, typer.Option("--route", metavar="ID", help="Of this route. Repeatable.")]
Slots = Annotated[list[int] | None, typer.Option("--slot", metavar="N", help="Made on this slot. Repeatable.")]
Since = Annotated[
    datetime | None, typer.Option(parser=_time, metavar="TIME", help="Running at or after this local time (ISO 8601).")
]
Until = Annotated[datetime | None, typer.Option(parser=_time, metavar="TIME", help="Running at or before it.")]


def slots(
    run: Run,
    number: Annotated[int, typer.Argument(metavar="N", help="How many slots should take tasks.")],
    logs: Logs = DEFAULT_LOGS,
) -> None:
    """Change the number of slots while a run goes on. A slot that closes finishes its route first."""
    from loopd.control.channel import send
    from loopd.control.requests import Resize
    from loopd.journal.reader import find_log

    say(send(find_log(run, logs), Resize(slots=number)))


def stop(
    run: LatestRun = None,
    logs: Logs = DEFAULT_LOGS,
    now: Annotated[
        bool, typer.Option("--now/--after-routes", help="Interrupt the routes being driven, or let them end.")
    ] = True,
) -> None:
    """Stop a run. `loopd start --run NAME` resumes it."""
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


def void(
    run: Run,
    reason: Reason,
    route: Routes = None,
    agent: Agents = None,
    seed: Seeds = None,
    slot: Slots = None,
    attempt: Attempts = None,
    since: Since = None,
    until: Until = None,
    logs: Logs = DEFAULT_LOGS,
) -> None:
    """Take attempts out of the score, so that their tasks are driven again. Reports show that it happened."""
    from loopd.control.channel import send
    from loopd.control.requests import Void
    from loopd.journal.reader import find_log, read_run
    from loopd.journal.selection import Selection

    selection = Selection(route, agent, seed, slot, attempt, since, until)
    if selection == Selection():
        raise InputError("Say which attempts: --route, --agent, --seed, --slot, --attempt, --since or --until.")
    log = find_log(run, logs)
    state, _ = read_run(log)
    counted = [found.id for found in selection.pick(state) if state.counted(found.task) is found]
    if not counted:
        raise InputError(f"{log}: no counted attempt fits that, so there is nothing to void. See `loopd report`.")
    say(send(log, Void(attempts=counted, reason=reason)))


def accept(
    run: Run,
    reason: Reason,
    route: Routes = None,
    agent: Agents = None,
    seed: Seeds = None,
    attempt: Attempts = None,
    logs: Logs = DEFAULT_LOGS,
) -> None:
    """Count a void attempt after all: for each task, the first that fits. Every report shows the reason."""
    from loopd.control.channel import send
    from loopd.control.requests import Accept
    from loopd.journal.reader import find_log, read_run
    from loopd.journal.selection import Selection

    selection = Selection(routes=route, agents=agent, seeds=seed, attempts=attempt)
    if selection == Selection():
        raise InputError("Say which attempts: --route, --agent, --seed or --attempt.")
    log = find_log(run, logs)
    state, _ = read_run(log)
    firsts = {found.task: found.id for found in reversed(selection.pick(state)) if found.outcome == "void"}
    if not firsts:
        raise InputError(f"{log}: no void attempt fits that, so there is nothing to accept. See `loopd report`.")
    say(send(log, Accept(attempts=sorted(firsts.values()), reason=reason)))
