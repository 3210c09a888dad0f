from typing import Annotated

import typer

from loopd.cli._shared import DEFAULT_LOGS, Config, Logs, say
from loopd.text import count


def doctor(
    config: Config = None,
    logs: Logs = DEFAULT_LOGS,
    load: Annotated[
        bool, typer.Option("--load", help="Also import and set up each agent, up to its first tick.")
    ] = False,
) -> None:
    """Check a config, and list each problem with its fix.

    It checks the files, interpreters, ports and disk, and starts the simulator once. It runs your agent's code only
    with --load. Exits 2 if there is a problem.

    \b
    Examples:
      loopd doctor loopd.toml
      loopd doctor loopd.toml --load
    """
    from loopd.config.plan import load_plan
    from loopd.daemon.opening.open_run import DEMO
    from loopd.preflight.doctor import examine
    from loopd.slot.runners import runner_for

    plan = load_plan(config or DEMO)
    timeouts = plan.config.timeouts.model_dump(exclude_none=True)
    is_auto, slots = plan.config.simulator.is_auto, count(plan.config.slot_count, "slot")
    where = ". The number of slots is chosen automatically" if is_auto else f" on {slots}"
    say(f"{plan.path}: {count(plan.task_count, 'task')}{where}")
    say("Timeouts: " + ", ".join(f"{key} {seconds:g} s" for key, seconds in timeouts.items()))
    found = examine(runner_for(plan), logs, say, load)
    for problem in found:
        say(f"{'warning' if problem.warning else 'PROBLEM'}: {problem.text}")
    problems = sum(not problem.warning for problem in found)
    say(f"{count(problems, 'problem')} to fix." if problems else "Ready to start.")
    raise typer.Exit(2 if problems else 0)
