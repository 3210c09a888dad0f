from pathlib import Path
from typing import Annotated

import typer

from loopd.cli._results import write_json
from loopd.cli._shared import DEFAULT_LOGS, Logs, Run, say

OneAttempt = Annotated[int | None, typer.Option(metavar="N", help="Show only this attempt.")]
Speedscope = Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the stacks, for speedscope.")]


def profile(run: Run, attempt: OneAttempt = None, speedscope: Speedscope = None, logs: Logs = DEFAULT_LOGS) -> None:
    """Show which lines of the agent take the most time.

    Exits 1 if the run has no profile.

    \b
    Example:
      loopd profile run1
    """
    from loopd.journal.profile import read_profile
    from loopd.journal.reader import find_log
    from loopd.judge.step_costs import MOST_COSTS, added_up
    from loopd.results import profiles
    from loopd.results.intervals import grouped
    from loopd.results.live.followed import FollowedRun
    from loopd.views.terminal.step_costs import in_lines

    followed = FollowedRun(find_log(run, logs))
    followed.poll(since=None)
    chosen = followed.state.attempts.values() if attempt is None else [followed.state.attempt(attempt)]
    found = ((each.task.agent, profiles.costs_so_far(each, followed.folder(each))) for each in chosen)
    by_agent = grouped((agent, costs) for agent, costs in found if costs)
    if not by_agent:
        say("There is no profile yet. An agent gets one as it drives, unless it is under the command runner.")
        raise typer.Exit(1)
    for agent, parts in by_agent.items():
        say(f"{agent}: " + "\n  ".join(in_lines(added_up(parts), MOST_COSTS)))
    if speedscope:
        folders = grouped((each.task.agent, followed.folder(each)) for each in chosen)
        stacks = {agent: filter(None, map(read_profile, its)) for agent, its in folders.items()}
        write_json(profiles.speedscope(stacks, followed.state.header.name), speedscope, "--speedscope", followed.log)
        say(f"Wrote {speedscope}. Open it with speedscope.")
