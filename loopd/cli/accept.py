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
