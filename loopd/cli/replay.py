import math
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from loopd.cli._selecting import Attempts, Seeds
from loopd.cli._shared import DEFAULT_LOGS, LatestRun, Logs, PostMortem, say
from loopd.errors import InputError
from loopd.text import count

if TYPE_CHECKING:
    from loopd.contract.results import Replay


def replay(
    run: LatestRun = None,
    route: Annotated[
        str | None, typer.Argument(metavar="ROUTE", help="The route. Default: all recorded routes.")
    ] = None,
    seed: Seeds = None,
    attempt: Attempts = None,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Take the agent from this config. Default: the run's.")
    ] = None,
    agent: Annotated[
        str | None, typer.Option(metavar="NAME", help="Run this agent. Default: the one that drove.")
    ] = None,
    tolerance: Annotated[float, typer.Option(metavar="X", min=0, help="Ignore differences up to this size.")] = 0,
    pdb: PostMortem = False,
    logs: Logs = DEFAULT_LOGS,
) -> None:
    """Run an agent on recorded sensor data, with no simulator.

    It shows the first tick at which the controls differ from the recorded ones, and then exits 1. To record a run, set
    recording.ticks in its config.

    \b
    Examples:
      loopd replay run1 3
      loopd replay run1 3 --config new.toml
    """
    import asyncio

    from loopd.cli._terminal import lent_terminal
    from loopd.config.load import load_config
    from loopd.config.options import NO_OPTIONS
    from loopd.daemon.opening.run_settings import stored_options
    from loopd.journal.reader import find_log, read_run, run_folder
    from loopd.journal.selection import Selection
    from loopd.remote.serve.service import runnable_agent
    from loopd.slot.model.replay import RECORDING, replay_alone

    if not math.isfinite(tolerance):
        raise InputError(f"--tolerance {tolerance} would accept any control. Give a number such as 0.001.")
    log = find_log(run, logs)
    state, _ = read_run(log)
    picked = Selection([route] if route else None, seeds=seed, attempts=attempt).pick(state)
    recorded = [(one, path) for one in picked if (path := run_folder(log) / one.started.folder / RECORDING).is_file()]
    if not recorded or not state.daemon:
        raise InputError(f"{log}: no such attempt was recorded. Set ticks in the config's [recording], and drive it.")
    options = NO_OPTIONS if config else stored_options(run_folder(log))
    settings = load_config(config := config or Path(state.daemon.config_path), None, options)
    if sys.stdin.isatty():  # The user may stop at a breakpoint.
        settings = settings.model_copy(update={"timeouts": settings.timeouts.for_debugging()})

    verdicts = []
    for one, path in recorded:
        name = agent or one.task.agent
        fed = runnable_agent(config, settings, name)
        say(f"Attempt {one.id} ({one.task}), fed to {name}:")
        with lent_terminal(pdb) as terminal:
            recording = path.absolute()
            result, folder = asyncio.run(replay_alone(settings, name, fed.on(terminal), recording, recording.parent))
        if result.recorded or result.failure:
            verdicts.append(_show(result, tolerance))
        elif one.has_driven or (one.ended and one.ended.ticks):
            raise InputError(f"{path}: the recording has no whole tick. Is recording.megabytes too low?")
        else:
            say(f"  The agent loads. The attempt has no tick to replay: {one.cause or 'it has not begun to drive'}")
        say(f"  The agent's output is in {folder}")
    if not verdicts:
        raise InputError(f"{log}: no such attempt reached its first tick. Name another, or see `loopd why`.")
    raise typer.Exit(0 if all(verdicts) else 1)


def _show(result: "Replay", tolerance: float) -> bool:
    """Whether the controls are the same."""
    from loopd.slot.model.replay import first_difference, gaps, how_it_failed

    each = gaps(result.recorded, result.replayed)
    tick = first_difference(result.recorded, result.replayed, tolerance)
    if tick:
        apart = sum(gap > tolerance for gap in each)
        say(
            f"  The controls first differ at tick {tick}. "
            f"They differ on {apart} of {len(each)} ticks, by at most {max(each):.3g}."
        )
        say(" " * 12 + "".join(f"{part.removesuffix('_gear_shift'):>12}" for part in result.replayed[0]._fields))
        for label, controls in (("recorded", result.recorded), ("replayed", result.replayed)):
            say(f"  {label:10}" + "".join(f"{part:12.7g}" for part in controls[tick - 1] or ()))
    else:
        say(f"  The controls are the same on {count(len(each), 'tick')}{f', within {tolerance:g}' * bool(tolerance)}.")
    unanswered = None in result.recorded
    if result.failure and result.failure.is_a_quit:
        say("  You quit the debugger.")
    elif result.failure:
        say(f"  The agent {how_it_failed(result)}")
    if unanswered:
        say(
            f"  In the recording, tick {len(result.recorded)} got no answer{'' if result.failure else '; now it does'}."
        )
    return not (tick or result.failure or unanswered)
