import textwrap
from typing import Annotated

import typer

from loopd import bundled
from loopd.cli._shared import DEFAULT_LOGS, Logs, RunName, say, stems_in
from loopd.errors import InputError

Name = Annotated[
    str | None,
    typer.Argument(
        metavar="NAME", help="The drill. Leave it out to list them.", autocompletion=stems_in(bundled.DRILLS)
    ),
]


def drill(name: Name = None, run: RunName = None, logs: Logs = DEFAULT_LOGS) -> None:
    """See how loopd handles a known kind of failure.

    It stages the failure on the practice simulator. `loopd drill` alone lists the drills. Exits 0 if loopd responded as
    it should.

    \b
    Example:
      loopd drill simulator-crash
    """
    from loopd.cli._driving import drive
    from loopd.daemon.opening.open_run import open_run
    from loopd.drills import find_drill, is_met, staged
    from loopd.errors import RefusedRun
    from loopd.journal.reader import LogReader, log_path, run_folder

    if name is None:
        return _list_drills()
    path, script = find_drill(name)
    if run and log_path(run, logs).exists():
        raise InputError(f"{log_path(run, logs)} exists, and a drill needs a new run. Choose another name.")
    opened = open_run(path, run, logs)
    say(f"The incident: {script.incident}\n")
    with staged(script, path, run_folder(opened.log)) as testimony:
        try:
            drive(opened)
        except RefusedRun:
            say("loopd refused to drive.")

    events = list(LogReader(opened.log).read())
    checks = [(is_met(expectation, events), expectation.says) for expectation in script.expect] + testimony
    say("\nWhat loopd must do:")
    for met, text in checks:
        say(f"  {'✓ done  ' if met else '✗ FAILED'}  {text}")
    raise typer.Exit(0 if all(met for met, _ in checks) else 1)


def _list_drills() -> None:
    from loopd.drills import drill_names, find_drill

    for name in drill_names():
        say(textwrap.fill(find_drill(name)[1].incident, 100, initial_indent=f"{name:20}", subsequent_indent=" " * 20))
