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
    reason: Annotated[str, typer.Option("--reason", metavar="TEXT", help="Your reason. Every report shows it.")] = "",
    undo: Annotated[bool, typer.Option("--undo", help="Undo the skip, so that the tasks are driven.")] = False,
    logs: Logs = DEFAULT_LOGS,
) -> None:
    """Leave tasks out of a run. They score 0.

    A task that is being driven is interrupted. Every report lists the skipped tasks.

    \b
    Examples:
      loopd skip run1 --route 11715 --reason "it crashes the simulator"
      loopd skip run1 --route 11715 --undo
    """
    from loopd.control.channel import send
    from loopd.control.requests import Skip, Unskip
    from loopd.journal.reader import find_log, read_run
    from loopd.journal.selection import Selection

    if not (route or agent or seed):
        raise InputError("Say which tasks: --route, --agent or --seed.")
    log = find_log(run, logs)
    tasks = Selection(route, agent, seed).pick_tasks(read_run(log)[0])
    say(send(log, Unskip(tasks=tasks) if undo else Skip(tasks=tasks, reason=reason)))
