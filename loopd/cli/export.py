import shlex
from pathlib import Path
from typing import Annotated

import typer

from loopd.cli._shared import DEFAULT_LOGS, Logs, Run, say
from loopd.text import count, some


def export(
    run: Run,
    to: Annotated[Path, typer.Option(metavar="DIR", help="Where to make a folder for each agent and seed.")],
    logs: Logs = DEFAULT_LOGS,
) -> None:
    """Write the results in the benchmark's own layout.

    Data that an agent collected is linked into data/ROUTE. An agent that a race stopped is left out, because the
    benchmark's tools would give it a score. Exits 1 if a task has no counted result, or if a route's data is
    incomplete.

    \b
    Example:
      loopd export run1 --to results
    """
    from loopd.journal.facts import Depth
    from loopd.journal.reader import find_log
    from loopd.results.data_set import gather_data
    from loopd.results.export import export as export_sets
    from loopd.results.sources.runs import sets_of_run
    from loopd.views.terminal.standings import each_remark_once

    sets = sets_of_run(find_log(run, logs), Depth.FIGURES)
    is_partial = any(results.missing and not results.stopped for results in sets)
    for file in export_sets(sets, to):
        say(f"{file.path}: {file.records} of {count(file.planned, 'route')}, {file.metrics} with metric_info.json")
        if data := gather_data(file.results, file.seed, file.path.parent):
            say(f"{data.folder}: the data of {len(data.routes)} of {count(file.planned, 'route')}")
            for routes, why in (
                (data.halves, "a crash ended the drive"),
                (data.empty, "the agent saved nothing"),
                (list(data.unfinished), "the agent's destroy() did not finish"),
            ):
                if routes:
                    say(f"{data.folder}: left out, as {why}: {some(routes)}")
                    is_partial = True
            if data.unfinished:
                attempts = " ".join(f"--attempt {number}" for number in data.unfinished.values())
                where = shlex.join([run] if logs == DEFAULT_LOGS else [run, "--logs", str(logs)])
                say(f"To drive these again, run `loopd void {where} {attempts} --reason TEXT`, and resume the run.")
            if data.why_symbolic:
                say(
                    f"{data.folder}: hard links cannot be made ({data.why_symbolic}), so each route is a symbolic link "
                    "that only you can follow. Keep the run's folder, or export to the file system that holds it."
                )
    for line in each_remark_once({results.name: (*results.remarks, *results.notes) for results in sets}):
        say(line)
    raise typer.Exit(1 if is_partial else 0)
