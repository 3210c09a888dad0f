from pathlib import Path
from typing import Annotated

import typer

from loopd.cli._shared import DEFAULT_LOGS, Logs, Run, say
from loopd.text import count


def export(
    run: Run,
    to: Annotated[Path, typer.Option(metavar="DIR", help="Where to make a folder for each agent and seed.")],
    logs: Logs = DEFAULT_LOGS,
) -> None:
    """Write a run's results in the official layout. Exits 1 unless every task has a counted result.

    An agent that a race stopped is left out: the benchmarks' tools would give it a score.
    """
    from loopd.journal.facts import Depth
    from loopd.journal.reader import find_log
    from loopd.results.export import export as export_sets
    from loopd.results.sources.runs import sets_of_run

    sets = sets_of_run(find_log(run, logs), Depth.FIGURES)
    for file in export_sets(sets, to):
        say(f"{file.path}: {file.records} of {count(file.planned, 'route')}, {file.metrics} with metric_info.json")
    for results in sets:
        for remark in (*results.remarks, *results.notes):
            say(f"{results.name}: {remark}")
    raise typer.Exit(1 if any(results.missing and not results.stopped for results in sets) else 0)
