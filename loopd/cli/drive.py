"""The commands that drive a run in this process."""

import textwrap
from typing import TYPE_CHECKING, Annotated

import typer

from loopd import bundled
from loopd.cli._shared import DEFAULT_LOGS, Config, Logs, RunName, say, stems_in
from loopd.errors import InputError, RefusedRun

if TYPE_CHECKING:
    from loopd.daemon.open_run import OpenRun

DrillName = Annotated[
    str | None,
    typer.Argument(metavar="NAME", help="With none, they are listed.", autocompletion=stems_in(bundled.DRILLS)),
]


def start(
    config: Config = None,
    run: RunName = None,
    logs: Logs = DEFAULT_LOGS,
    detach: Annotated[bool, typer.Option("--detach", help="Go on in the background.")] = False,
) -> None:
    """Drive a run to its end. With no CONFIG: the demo, or the config of the run that is resumed."""
    from loopd.cli._driving import drive
    from loopd.daemon.detach import fork_daemon
    from loopd.daemon.open_run import open_run

    opened = open_run(config, run, logs)
    if detach and (pid := fork_daemon(opened)):
        raise typer.Exit(_see_off(opened, pid))
    drive(opened)
    raise typer.Exit(1 if opened.state.missing() else 0)


def _see_off(run: "OpenRun", pid: int) -> int:
    from loopd.daemon.detach import early_exit, output_of

    status = early_exit(run, pid)
    if status is None:
        say(f"{run.log.stem} goes on in the background, as pid {pid}.")
        say(f"Watch it with `loopd-tui {run.log}` or `loopd status {run.log}`; end it with `loopd stop {run.log}`.")
        return 0
    say("\n".join(output_of(run).read_text(errors="replace").splitlines()[-20:]))
    return status if status >= 0 else 1


def drill(name: DrillName = None, run: RunName = None, logs: Logs = DEFAULT_LOGS) -> None:
    """Replay a known incident on the practice simulator. Exits 0 if loopd responded as it should."""
    from loopd.cli._driving import drive
    from loopd.daemon.open_run import open_run
    from loopd.drills.catalogue import drill_names, find_drill, staged
    from loopd.drills.expectations import is_met
    from loopd.journal.reader import LogReader, log_path, run_folder

    if name is None:
        for known in drill_names():
            incident = find_drill(known)[1].incident
            say(textwrap.fill(incident, 100, initial_indent=f"{known:20}", subsequent_indent=" " * 20))
        return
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
