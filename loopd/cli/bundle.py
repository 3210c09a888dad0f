import shlex
from pathlib import Path
from typing import Annotated

import typer

from loopd.cli._shared import DEFAULT_LOGS, Logs, Runs, say
from loopd.text import count


def bundle(
    runs: Runs,
    to: Annotated[Path, typer.Option(metavar="FILE.zip", help="The zip to write.")],
    anonymous: Annotated[
        bool, typer.Option("--anonymous", help="Also remove user names, hosts and paths, for double-blind review.")
    ] = False,
    clips: Annotated[bool, typer.Option("--clips", help="Include the clips.")] = False,
    code: Annotated[bool, typer.Option("--code", help="Include the agents' code.")] = False,
    logs: Logs = DEFAULT_LOGS,
) -> None:
    """Write one zip for a reviewer, with secrets removed.

    With several runs, it also holds the comparison of the first with each other run. Exits 1 unless every task has a
    counted result.

    \b
    Examples:
      loopd bundle run1 --to run1.zip
      loopd bundle run1 --to review.zip --anonymous
    """
    from loopd.journal.reader import find_log
    from loopd.results.bundle.anonymous import CANNOT_REMOVE
    from loopd.results.bundle.make import make_bundle
    from loopd.views.bundle import bundle_pages
    from loopd.views.terminal.standings import each_remark_once

    found = [find_log(run, logs) for run in runs]
    made = make_bundle(found, to, bundle_pages, anonymous=anonymous, clips=clips, code=code)
    its_logs = "the log" if len(runs) == 1 else f"{len(runs)} logs, {count(made.comparisons, 'comparison')}"
    held = f"{its_logs}, {count(made.traces, 'trace')}, {count(made.clips, 'clip') if clips else 'no clips'}"
    say(f"{to} ({to.stat().st_size / 1e6:.2f} MB): {held}, the results and the report")
    for line in (*made.warnings, *each_remark_once({results.name: results.remarks for results in made.sets})):
        say(line)
    if code:
        say("Text in the code that looks like a secret is masked. Read the folder code/ before you send it.")
    if anonymous:
        read = "run.log" if len(runs) == 1 else "the files in logs/"
        say(f"User names, hosts and paths are removed. {CANNOT_REMOVE} Read {read} before you send it.")
    say(f"To check it as a reviewer would: loopd audit {shlex.quote(str(to))}")
    raise typer.Exit(1 if any(results.missing and not results.stopped for results in made.sets) else 0)
