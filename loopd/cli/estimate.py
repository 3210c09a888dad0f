import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from loopd.cli._results import say_json
from loopd.cli._shared import DEFAULT_LOGS, AsJson, Logs, say
from loopd.errors import InputError, did_you_mean
from loopd.text import count, duration

if TYPE_CHECKING:
    from loopd.config.agent import Agent
    from loopd.results.estimate import Estimate
    from loopd.results.sources.result_set import ResultSet


def estimate(
    config: Annotated[Path, typer.Argument(metavar="CONFIG", help="The config of the run.")],
    earlier: Annotated[
        list[str] | None,
        typer.Option(
            "--from", metavar="[AGENT=]PATH", help="Take an agent's speed from this run or results. Repeatable."
        ),
    ] = None,
    deadline: Annotated[
        float | None, typer.Option(metavar="HOURS", help="Show how many slots meet this deadline.")
    ] = None,
    stuck: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS", help="The game time of a stuck route. Default: the rules' limit for a blocked car."
        ),
    ] = None,
    as_json: AsJson = False,
    logs: Logs = DEFAULT_LOGS,
) -> None:
    """Estimate how long a run will take.

    It needs no simulator. Exits 1 if no number of slots meets the deadline.

    \b
    Example:
      loopd estimate loopd.toml --from run1 --deadline 12
    """
    from loopd.config.plan import load_plan
    from loopd.journal.values import PlannedRoute
    from loopd.results.estimate import estimate as estimate_run
    from loopd.slot.runners import runner_for

    for option, value in (("--deadline", deadline), ("--stuck", stuck)):
        if value is not None and not 0 < value < 1e9:
            raise InputError(f"{option} {value:g} is not a length of time. Give a positive number.")
    plan = load_plan(config)
    estimated = estimate_run(
        plan.config,
        {route.id: PlannedRoute.of(route) for route in plan.routes.values()},
        runner_for(plan).rules,
        _evidence(earlier or [], plan.config.agents, logs),
        stuck=stuck,
        deadline=deadline and 3600 * deadline,
    )
    if as_json:
        say_json(estimated)
    else:
        _show(estimated, plan.config.simulator.is_auto)
    raise typer.Exit(1 if deadline and not estimated.slots_for_deadline else 0)


def _evidence(sources: list[str], agents: "Mapping[str, Agent]", logs: Path) -> "dict[str, list[ResultSet]]":
    """Without AGENT=, results go to the agents of the same name, or to the only agent.

    An agent under a condition that has no results of its own takes those of the agent with no condition.
    """
    from loopd.results.sources import load_each, load_sets

    own_names = {name: agent.label.agent if agent.label else name for name, agent in agents.items()}
    evidence: dict[str, list[ResultSet]] = {agent: [] for agent in (*own_names.values(), *agents)}
    for source in sources:
        if "=" in source and not os.path.exists(source):
            agent, place = source.split("=", 1)
            if agent not in evidence:
                raise InputError(f"--from {source}: the config has no agent {agent!r}.{did_you_mean(agent, evidence)}")
            found = {agent: load_each([place], logs)[0]}
        else:
            sets, only = load_sets([source], logs), set(own_names.values())
            found = {each.agent: each for each in sets if each.agent in evidence and not each.changes}
            found |= {each.name: each for each in sets if each.name in evidence}
            found = dict.fromkeys(only, sets[0]) if len(sets) == len(only) == 1 else found
        if not found:
            fix = f"Write --from {next(iter(evidence))}={source}"
            raise InputError(f"--from {source}: loopd cannot tell which agent these results belong to. {fix}.")
        for agent, results in found.items():
            evidence[agent].append(results)
    return {name: evidence[name] or evidence[own] for name, own in own_names.items()}


def _span(seconds: tuple[float, float]) -> str:
    return " to ".join(map(duration, seconds))


def _show(estimated: "Estimate", is_auto: bool) -> None:
    from loopd.views.tables import Row, Table, as_text

    stuck = f"{estimated.stuck_game_seconds:g}"
    if estimated.longest_stuck_game_seconds > estimated.stuck_game_seconds:
        stuck += f" to {estimated.longest_stuck_game_seconds:.0f}"
    rows: list[Row] = [
        {
            "Agent": name,
            "Wall ÷ game": "{:.3g} to {:.3g}".format(*agent.wall_game),
            "From": count(agent.measured_routes, "measured route") if agent.measured_routes else "the config",
            f"Stuck for {stuck} game s": _span(agent.stuck_route_seconds),
            "Worst route": duration(agent.worst_route_seconds),
        }
        for name, agent in estimated.agents.items()
    ]
    title = f"{count(estimated.tasks, 'task')} on {count(estimated.slots, 'slot')}"
    say(as_text(Table(title, rows, remarks={name: agent.stamps for name, agent in estimated.agents.items()})))
    say(f"\nExpected: {_span(estimated.expected_seconds)}")
    say(f"Worst case: {duration(estimated.worst_case_seconds)}, if every task is the slowest agent's worst route")
    if estimated.deadline_seconds:
        slots = estimated.slots_for_deadline
        needs = f"needs {count(slots, 'slot')}" if slots else "may be missed with any number of slots"
        say(f"A deadline of {duration(estimated.deadline_seconds)} {needs}")
    if routes := estimated.routes_without_blocked_test:
        say(
            f"On {count(routes, 'route')} a scenario switches the blocked test off, so a stuck car stands longer. "
            "runner.blocked_seconds keeps the test on, and is stamped."
        )
    if estimated.sharing_gain is not None:
        say(f"As measured, these slots tick {estimated.sharing_gain:.1f}× as fast as one on each GPU.")
    elif is_auto or estimated.slots > 1:
        say('The gain from sharing a GPU is not known. Give --from a run in which slots = "auto" tried several.')
    if guessed := [name for name, agent in estimated.agents.items() if not agent.measured_routes]:
        say(f"The range is wide because the driving speed of {', '.join(guessed)} is not known. --from narrows it.")
    if not all(agent.includes_loading for agent in estimated.agents.values()):
        say("Add the time to load towns and models. It is included only for agents measured in a loopd run.")
