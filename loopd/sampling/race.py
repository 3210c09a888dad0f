"""Which agents a race stops. It is a pure function of the fold, so a resumed run decides as the first daemon did."""

from typing import Literal, NamedTuple

import numpy as np

from loopd.journal.events import AgentStopped, Baseline, RaceStarted
from loopd.journal.facts import Task
from loopd.journal.state import RunState
from loopd.sampling.estimate import score_of
from loopd.sampling.interval import Floats
from loopd.sampling.paired import LOST, PENDING, error_share, leads, settled_after
from loopd.sampling.sequence import Step, steps


class Claim(NamedTuple):
    """That an agent is better or worse than a rival, which is another agent or, if None, the baseline."""

    agent: str
    verdict: Literal["better", "worse"]
    rival: str | None
    error: float


def claims(race: RaceStarted, agents: list[str]) -> list[Claim]:
    """All that the race may decide. Their errors sum to at most the race's, however many agents join."""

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
    """The agents that are to be stopped now, and were not yet."""
    race, agents = state.race, state.header.agents
    if race is None:
        return []
    order = steps(state)
    scores = {agent: np.array([_score(state, Task(agent, *step)) for step in order]) for agent in agents}
    driving = {attempt.task for attempt in state.running()} | state.set_aside.keys()
    waiting = {task.agent for task in state.due() if task not in driving}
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

    The baseline is NaN where it has no part in a task.
    """

    def leads_of(claim: Claim) -> Floats:
        own, rival = scores[claim.agent], baseline if claim.rival is None else scores[claim.rival]
        assert rival is not None
        lead = leads(own, rival) if claim.verdict == "better" else leads(rival, own)
        return lead if claim.rival else np.where(np.isnan(rival), 0, lead)

    if not claims:
        return []
    after = settled_after(np.array([leads_of(claim) for claim in claims]), np.array([claim.error for claim in claims]))
    found = [(int(routes), claim) for routes, claim in zip(after, claims, strict=True) if routes]
    return sorted(found, key=lambda pair: pair[0])


def _score(state: RunState, task: Task) -> float:
    score = score_of(state, task)
    return score if score is not None else LOST if task in state.set_aside else PENDING


def _baseline_scores(baseline: Baseline, order: list[Step]) -> Floats:
    scores = (baseline.scores.get(seed, {}).get(route, np.nan) for route, seed in order)
    return np.array([LOST if score is None else score for score in scores])
