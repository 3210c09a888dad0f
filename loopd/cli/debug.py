from typing import TYPE_CHECKING, Annotated

import typer

from loopd.cli._shared import DEFAULT_LOGS, Config, Logs, PostMortem, Settings, say

if TYPE_CHECKING:
    from loopd.daemon.opening.open_run import OpenRun

FOLDER = "debug"
"""Debug runs go in this subfolder of the logs, so that other commands never use one as the latest run."""


def debug(
    config: Config = None,
    agent: Annotated[str | None, typer.Option(metavar="NAME", help="The agent. Default: the config's first.")] = None,
    route: Annotated[str | None, typer.Option(metavar="ID", help="The route. Default: the config's first.")] = None,
    seed: Annotated[
        int | None, typer.Option(metavar="N", min=0, max=2**31 - 1, help="The seed. Default: the config's first.")
    ] = None,
    on: Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Use a CARLA that is already running.")] = None,
    pdb: PostMortem = False,
    settings: Settings = None,
    logs: Logs = DEFAULT_LOGS,
) -> None:
    """Drive one route, with the agent on your terminal.

    print, input and breakpoint() work, and the agent has no timeout. The result never counts.

    \b
    Example:
      loopd debug loopd.toml --route 24240 --pdb
    """
    import asyncio

    from loopd.cli._terminal import lent_terminal
    from loopd.config.debugging import for_debugging
    from loopd.config.options import RunOptions
    from loopd.config.plan import load_plan
    from loopd.daemon.daemon import run_daemon
    from loopd.daemon.opening.open_run import DEMO, new_run
    from loopd.errors import check_utf8

    check_utf8(logs.absolute())
    plan = load_plan(config or DEMO, None, RunOptions(settings=settings or [], routes=[route] if route else []))
    with lent_terminal(pdb) as terminal:
        run = new_run(for_debugging(plan, terminal, agent, seed, on), None, logs / FOLDER)
        for problem in run.warnings:
            say(f"Warning: {problem.text}")
        say(f"Debugging {next(iter(run.state.tasks))}. Ctrl-C stops it.")
        asyncio.run(run_daemon(run, on_start=lambda: None))
    raise typer.Exit(_sum_up(run))


def _sum_up(run: "OpenRun") -> int:
    """Returns the exit status: 0 if the rules ended the route."""

    from loopd.contract.causes import Cause, Failure
    from loopd.contract.words import Outcome
    from loopd.control.channel import send
    from loopd.control.requests import Void
    from loopd.journal.reader import run_folder
    from loopd.results.sources.runs import sets_of_run
    from loopd.views.site.addresses import default_folder, task_address
    from loopd.views.site.writer import write_site
    from loopd.views.terminal.why import debugged, explain_run

    (results,), folder = sets_of_run(run.log), run_folder(run.log)
    assert results.run
    say()
    last = results.attempts[-1] if results.attempts else None
    if not (last and last.ended):
        say("\n".join(explain_run(results.run, folder)))
        return 1
    has_quit = Failure(Cause(last.ended.cause), last.ended.detail).is_a_quit
    say("You quit the debugger." if has_quit else "\n".join(debugged(last, results.run, folder)))
    status = 0 if last.outcome is Outcome.SCORED else 1
    if last.may_count:
        send(run.log, Void(attempts=[last.id], reason=f"it was driven by `loopd debug`, and ended as {last.ended}"))
    if last.has_driven:
        page = write_site(sets := sets_of_run(run.log), default_folder(sets) or folder)
        say(f"Watch it: {page.absolute().as_uri()}{task_address(*last.task)}")
    return status
