from typing import Annotated

import typer

from loopd.cli._selecting import Agents, Routes, Seeds
from loopd.cli._shared import DEFAULT_LOGS, Logs, Run, say
from loopd.errors import InputError


def skip(
    run: Run,
    route: Routes = None,
    agent: Agents = None,
    seed: Seeds = None,
    reason: Annotated[str, typer.Option("--reason", metavar="TEXT", help="Why. Every report shows it.")] = "",
    undo: Annotated[bool, typer.Option("--undo", help="Take these skipped tasks up again.")] = False,
    logs: Logs = DEFAULT_LOGS,
) -> None:
    """Set tasks aside, also one that is being driven. They score 0, and every report lists them."""
    from loopd.control.channel import send
    from loopd.control.requests import Skip, Unskip
    from loopd.journal.reader import find_log, read_run
    from loopd.journal.selection import Selection

    if not (route or agent or seed):
        raise InputError("Say which tasks: --route, --agent or --seed.")
    log = find_log(run, logs)
    tasks = Selection(route, agent, seed).pick_tasks(read_run(log)[0])
    say(send(log, Unskip(tasks=tasks) if undo else Skip(tasks=tasks, reason=reason)))
