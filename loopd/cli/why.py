import sys
from typing import Annotated

import typer

from loopd.cli._selecting import Agents, Attempts, Seeds
from loopd.cli._shared import DEFAULT_LOGS, LatestRun, Logs, say
from loopd.text import count

MOST_STORIES = 20


def why(
    run: LatestRun = None,
    route: Annotated[
        str | None, typer.Argument(metavar="ROUTE", help="The route. Default: all attempts that were not scored.")
    ] = None,
    agent: Agents = None,
    seed: Seeds = None,
    attempt: Attempts = None,
    logs: Logs = DEFAULT_LOGS,
) -> None:
    """Explain how a route ended.

    It shows the cause, the last tick, the infractions, where a process hung, and the end of its output. Exits 1 if a
    task has no counted result.

    \b
    Examples:
      loopd why run1
      loopd why run1 24240
    """
    from loopd.contract.words import Outcome
    from loopd.journal.reader import find_log, read_run, run_folder
    from loopd.journal.selection import Selection
    from loopd.views.terminal.why import explain_attempt, explain_run

    log = find_log(run, logs)
    state, reader = read_run(log)
    if warning := reader.warning():
        say(warning, file=sys.stderr)
    told = Selection([route] if route else None, agent, seed, attempts=attempt).pick(state)
    if not route and not attempt:
        told = [found for found in told if found.outcome not in (Outcome.SCORED, None)]
    missing = [task for task in state.due() if route in (None, task.route)]

    for found in told[-MOST_STORIES:]:
        say("\n".join(explain_attempt(found, state, run_folder(log))) + "\n")
    if len(told) > MOST_STORIES:
        say(f"These are the last {MOST_STORIES} of {len(told)}. Name a route, or use --attempt, for the others.")
    if not told:
        say(f"No attempt {'matches' if route or attempt else 'went wrong'}.")
    for line in explain_run(state, run_folder(log)):
        say(line)
    for task, reason in state.skipped().items():
        if route in (None, task.route):
            say(f"Skipped by the user: {task}: {reason}")
    if missing:
        say(f"Without a counted result: {count(len(missing), 'task')}.")
    raise typer.Exit(1 if missing else 0)
