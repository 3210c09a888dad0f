from typing import Annotated

import typer

from loopd.cli._selecting import Agents, Attempts, Reason, Routes, Seeds
from loopd.cli._shared import DEFAULT_LOGS, Logs, Run, say
from loopd.errors import InputError


def accept(
    run: Run,
    reason: Reason,
    route: Routes = None,
    agent: Agents = None,
    seed: Seeds = None,
    attempt: Attempts = None,
    changes: Annotated[
        bool, typer.Option("--changes", help="Continue although the agent's files, variables or simulator changed.")
    ] = False,
    logs: Logs = DEFAULT_LOGS,
) -> None:
    """Count a void attempt, or accept a changed agent.

    If several void attempts of one task match, the first counts. Every report shows the reason.

    \b
    Examples:
      loopd accept run1 --route 3 --reason "no autopilot is installed"
      loopd accept run1 --changes --reason "fixed a crash"
    """
    from loopd.contract.words import Outcome
    from loopd.control.channel import send
    from loopd.control.requests import Accept, AcceptChanges
    from loopd.daemon.opening.changed_agents import acceptances
    from loopd.journal.reader import find_log, read_run
    from loopd.journal.selection import Selection

    selection = Selection(routes=route, agents=agent, seeds=seed, attempts=attempt)
    if changes and (route or seed or attempt):
        raise InputError("A change is accepted for a whole agent. With --changes, give only --agent.")
    if selection == Selection() and not changes:
        raise InputError("Say which attempts: --route, --agent, --seed or --attempt. For a changed agent: --changes.")
    log = find_log(run, logs)
    state, _ = read_run(log)
    if changes:
        say(send(log, AcceptChanges(accepted=acceptances(log, state, agent or state.header.agents, reason))))
        return
    firsts = {found.task: found.id for found in reversed(selection.pick(state)) if found.outcome is Outcome.VOID}
    if not firsts:
        raise InputError(f"{log}: no void attempt matches, so there is nothing to accept. See `loopd report`.")
    say(send(log, Accept(attempts=sorted(firsts.values()), reason=reason)))
