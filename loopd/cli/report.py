import json
import sys
from dataclasses import asdict

import typer

from loopd.cli._shared import DEFAULT_LOGS, AsJson, Logs, Run, say


def report(run: Run, as_json: AsJson = False, logs: Logs = DEFAULT_LOGS) -> None:
    """Show a run's scores. Exits 1 unless every task has a counted result."""
    from loopd.analysis.report.attempts import attempt_rows
    from loopd.analysis.totals import agent_totals
    from loopd.journal.reader import find_log, read_run

    state, reader = read_run(find_log(run, logs))
    if warning := reader.warning():
        say(warning, file=sys.stderr)
    agents = {agent: asdict(agent_totals(state, agent)) for agent in state.header.agents}
    attempts = [asdict(row) for row in attempt_rows(state)]
    if as_json:
        say(json.dumps({"agents": agents, "attempts": attempts}, indent=2))
    else:
        from tabulate import tabulate

        say(tabulate([{"agent": name, **figures} for name, figures in agents.items()], "keys", floatfmt=".2f"))
        say()
        say(tabulate(attempts, "keys", floatfmt=".2f"))
    raise typer.Exit(1 if state.missing() else 0)
