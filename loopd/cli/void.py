from loopd.cli._selecting import Agents, Attempts, Causes, Outcomes, Reason, Routes, Seeds, Since, Slots, Until
from loopd.cli._shared import DEFAULT_LOGS, Logs, Run, say
from loopd.errors import InputError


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
    cause: Causes = None,
    outcome: Outcomes = None,
    logs: Logs = DEFAULT_LOGS,
) -> None:
    """Take results out of the score, to drive them again.

    Every report shows the reason.

    \b
    Example:
      loopd void run1 --route 3 --reason "the GPU was shared"
    """
    from loopd.control.channel import send
    from loopd.control.requests import Void
    from loopd.journal.reader import find_log, read_run
    from loopd.journal.selection import Selection

    selection = Selection(route, agent, seed, slot, attempt, since, until, cause, outcome)
    if selection == Selection():
        options = "--route, --agent, --seed, --slot, --attempt, --cause, --outcome, --since or --until"
        raise InputError(f"Say which attempts: {options}.")
    log = find_log(run, logs)
    state, _ = read_run(log)
    counted = [found.id for found in selection.pick(state) if state.counted(found.task) is found]
    if not counted:
        raise InputError(f"{log}: no counted attempt matches, so there is nothing to void. See `loopd report`.")
    say(send(log, Void(attempts=counted, reason=reason)))
