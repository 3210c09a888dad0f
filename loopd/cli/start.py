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
    detach: Annotated[bool, typer.Option("--detach", help="Run in the background.")] = False,
    extend: Annotated[
        bool, typer.Option("--extend", help="Add the config's new agents, routes and seeds to an existing run.")
    ] = False,
    race: Annotated[bool, typer.Option("--race", help="Stop each agent that is clearly worse than another.")] = False,
    against: Annotated[
        str | None,
        typer.Option(
            metavar="BASELINE",
            help="Stop an agent once it is clearly better or worse than this run, RUN:AGENT or results file.",
        ),
    ] = None,
    finish: Annotated[bool, typer.Option("--finish", help="End the run's race, and drive every task.")] = False,
) -> None:
    """Drive all the routes of a config, or resume a run.

    Without CONFIG, it uses the config of the run that it resumes, or else the demo. Exits 1 if a task is left without a
    result.

    \b
    Examples:
      loopd start loopd.toml --run baseline --detach
      loopd start --run baseline
      loopd start loopd.toml --route 0-9 --set simulator.slots=2
    """
    from loopd.cli._driving import drive
    from loopd.cli._failures import only_failures
    from loopd.cli._sweeps import RaceOptions, extend_live, log_to_extend
    from loopd.config.options import RunOptions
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
    if detach:
        _detach(opened)
    drive(opened)
    raise typer.Exit(1 if opened.state.due() else 0)


def _detach(run: "OpenRun") -> None:
    """Returns only in the daemon."""
    from loopd.daemon.opening.detach import early_exit, fork_daemon, output_of

    output = output_of(run)
    earlier = output.stat().st_size if output.exists() else 0
    if not (pid := fork_daemon(run)):
        return
    if (status := early_exit(run, pid)) is None:
        say(f"{run.log.stem} is running in the background, as pid {pid}.")
        say(f"Watch it with `loopd-tui {run.log}` or `loopd status {run.log}`; end it with `loopd stop {run.log}`.")
        raise typer.Exit
    say("\n".join(output.read_bytes()[earlier:].decode(errors="replace").splitlines()[-20:]))
    raise typer.Exit(status if status >= 0 else 1)
