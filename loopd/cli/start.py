from typing import TYPE_CHECKING, Annotated

import typer

from loopd.cli._shared import DEFAULT_LOGS, Config, Logs, RunName, Settings, say
from loopd.errors import InputError

if TYPE_CHECKING:
    from loopd.daemon.opening.open_run import OpenRun


def start(
    config: Config = None,
    run: RunName = None,
    logs: Logs = DEFAULT_LOGS,
    route: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Drive only this route, or range of routes. Repeatable.")
    ] = None,
    failed_in: Annotated[
        list[str] | None,
        typer.Option(metavar="RUN", help="Drive only the routes that failed in this run or results file. Repeatable."),
    ] = None,
    settings: Settings = None,
    detach: Annotated[bool, typer.Option("--detach", help="Go on in the background.")] = False,
    extend: Annotated[
        bool, typer.Option("--extend", help="Add the config's new agents, routes and seeds to the run, live or not.")
    ] = False,
    race: Annotated[bool, typer.Option("--race", help="Stop each agent that is decidedly worse than another.")] = False,
    against: Annotated[
        str | None,
        typer.Option(
            metavar="BASELINE",
            help="Stop an agent once it is decidedly better or worse than this run, RUN:AGENT or results file.",
        ),
    ] = None,
    finish: Annotated[bool, typer.Option("--finish", help="Call the run's race off, and drive every task.")] = False,
) -> None:
    """Drive a run to its end. With no CONFIG: the demo, or the config of the run that is resumed."""
    from loopd.cli._driving import drive
    from loopd.cli._failures import only_failures
    from loopd.cli._sweeps import RaceOptions, extend_live, log_to_extend
    from loopd.config.options import RunOptions
    from loopd.daemon.opening.detach import fork_daemon
    from loopd.daemon.opening.open_run import open_run
    from loopd.journal.reader import is_live

    wishes = RaceOptions.of(race, against, finish, logs)
    if failed_in and against:
        raise InputError(
            "--failed-in picks routes by their scores, so --against would be an unfair test. Leave one out."
        )
    options = RunOptions(settings=settings or [], routes=route or [])
    if failed_in:
        config, options = only_failures(failed_in, config, options, logs)
    if extend and is_live(log := log_to_extend(run, logs)):
        say(extend_live(log, config, options, wishes))
        raise typer.Exit
    opened = wishes.applied_to(open_run(config, run, logs, options, extend=extend))
    if detach and (pid := fork_daemon(opened)):
        raise typer.Exit(_see_off(opened, pid))
    drive(opened)
    raise typer.Exit(1 if opened.state.due() else 0)


def _see_off(run: "OpenRun", pid: int) -> int:
    from loopd.daemon.opening.detach import early_exit, output_of

    status = early_exit(run, pid)
    if status is None:
        say(f"{run.log.stem} goes on in the background, as pid {pid}.")
        say(f"Watch it with `loopd-tui {run.log}` or `loopd status {run.log}`; end it with `loopd stop {run.log}`.")
        return 0
    say("\n".join(output_of(run).read_text(errors="replace").splitlines()[-20:]))
    return status if status >= 0 else 1
