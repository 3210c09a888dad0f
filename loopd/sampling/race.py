"""Which agents a race stops. It is a pure function of the fold, so a resumed run decides as the first daemon did."""

from collections import Counter
from itertools import compress, repeat
from typing import Literal, NamedTuple

import numpy as np

from loopd.journal.events import AgentStopped, RaceBaseline, RaceStarted
from loopd.journal.state import RunState
from loopd.sampling.interval import Floats
from loopd.sampling.paired import LOST, PENDING, error_share, leads, settled_after
from loopd.sampling.sequence import Step, once_for_each_drive, same_drives, steps


class Claim(NamedTuple):
    """A claim that an agent is better or worse than a rival. The rival is another agent or, if None, the baseline."""

    agent: str
    verdict: Literal["better", "worse"]
    rival: str | None
    error: float


def claims(race: RaceStarted, agents: list[str]) -> list[Claim]:
    """All the claims that the race may decide. Their errors sum to at most the race's, however many agents join."""

    def brought_by(place: int) -> list[Claim]:
        agent, rivals = agents[place], agents[:place] if race.among_agents else []
        against = [Claim(agent, "better", None, 0), Claim(agent, "worse", None, 0)] if race.baseline else []
        return against + [Claim(a, "worse", b, 0) for rival in rivals for a, b in ((agent, rival), (rival, agent))]

    first = [claim for place in range(race.entrants) for claim in brought_by(place)]
    groups = [first, *map(brought_by, range(race.entrants, len(agents)))]
    return [
        claim._replace(error=error_share(later, len(group))) for later, group in enumerate(groups) for claim in group
    ]


def decisions(state: RunState) -> list[AgentStopped]:
    """The new decisions to stop an agent."""
    race, agents = state.race, state.header.agents
    if race is None:
        return []
    order = steps(state)
    waiting = _waiting(state, len(order))
    order = list(compress(order, once_for_each_drive(order, same_drives(state.header))))
    order = order[: _horizon(state, order)]
    scores = _scores(state, order)
    open_claims = [claim for claim in claims(race, agents) if claim.agent in waiting]
    contenders = set(agents) - {agent for agent, stop in state.agents_stopped.items() if stop.verdict == "worse"}
    stops: dict[str, AgentStopped] = {}
    baseline = _baseline_scores(race.baseline, order) if race.baseline else None
    for routes, claim in shown(open_claims, scores, baseline):
        # Three agents can each lose to the next, on different stretches of the order. One of them must go on.
        if claim.agent not in stops and not (claim.rival and contenders == {claim.agent}):
            contenders -= {claim.agent} if claim.verdict == "worse" else set()
            than = claim.rival or (race.baseline.name if race.baseline else "")
            stops[claim.agent] = AgentStopped(
                agent=claim.agent, verdict=claim.verdict, than=than, routes=routes, error=claim.error
            )
    return list(stops.values())


def shown(claims: list[Claim], scores: dict[str, Floats], baseline: Floats | None = None) -> list[tuple[int, Claim]]:
    """The claims that these scores show, each with the number of routes that it took, the soonest first.

    The baseline's score is NaN for a task that the baseline does not include.
    """
    if not claims or not (length := len(scores[claims[0].agent])):
        return []
    rows = {name: row for row, name in enumerate([*scores, None])}
    table = np.array([*scores.values(), np.zeros(length) if baseline is None else baseline])
    sides = [(one.agent, one.rival) if one.verdict == "better" else (one.rival, one.agent) for one in claims]
    better, worse = np.array([(rows[better], rows[worse]) for better, worse in sides]).T
    lead = leads(table[better], table[worse])
    lead[np.ix_(np.array([claim.rival is None for claim in claims]), np.isnan(table[-1]))] = 0
    after = settled_after(lead, np.array([claim.error for claim in claims]))
    found = [(int(routes), claim) for routes, claim in zip(after, claims, strict=True) if routes]
    return sorted(found, key=lambda pair: pair[0])


def _waiting(state: RunState, tasks_each: int) -> set[str]:
    """The agents that are not stopped, and still have a task that stopping them would make unnecessary."""
    taken = {attempt.task for attempt in state.running()} | state.set_aside.keys()
    others = Counter(task.agent for task in taken if task[1:] not in state.scores[task.agent])
    going_on = (agent for agent in state.header.agents if agent not in state.agents_stopped)
    return {agent for agent in going_on if len(state.scores[agent]) + others[agent] < tasks_each}


def _horizon(state: RunState, order: list[Step]) -> int:
    """The last place in the order at which any agent has a score. Later places cannot favour a claim."""
    scored = set().union(*state.scores.values())
    return next((place for place in range(len(order), 0, -1) if order[place - 1] in scored), 0)


def _scores(state: RunState, order: list[Step]) -> dict[str, Floats]:
    lost: dict[str, dict[Step, float]] = {agent: {} for agent in state.header.agents}
    for task in state.set_aside:
        lost[task.agent][task[1:]] = LOST
    known = {agent: lost[agent] | state.scores[agent] for agent in lost}
    return {agent: np.fromiter(map(known[agent].get, order, repeat(PENDING)), float) for agent in known}


def _baseline_scores(baseline: RaceBaseline, order: list[Step]) -> Floats:
    scores = (baseline.scores.get(seed, {}).get(route, np.nan) for route, seed in order)
    return np.array([LOST if score is None else score for score in scores])
