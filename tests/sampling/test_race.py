import numpy as np
import pytest

from loopd.journal import events as ev
from loopd.journal.values import Task
from loopd.sampling.paired import ERROR, LOST, PENDING, leads, settled_after
from loopd.sampling.race import claims, decisions
from loopd.sampling.sequence import begun, steps
from tests.support.races import drive, extend, fresh
from tests.support.results import record


def racing(agents="ab", baseline=None, **plan):
    state = fresh(agents, **plan)
    against = baseline and ev.RaceBaseline(name="old", scores={0: baseline})
    state.apply(ev.RaceStarted(among_agents=not baseline, baseline=against, entrants=len(agents)))
    return state


def said(state):
    return [f"{stop.agent} {stop}" for stop in decisions(state)]


def test_the_worse_agent_is_stopped_once_and_the_winner_goes_on():
    state = racing()
    drive(state, "a", steps(state)[:6], 100)
    drive(state, "b", steps(state)[:20], 0)
    assert said(state) == []
    drive(state, "a", steps(state)[6:20], 100)
    assert said(state) == ["b stopped by the race after 7 tasks: worse than a"]
    state.apply(*decisions(state))
    assert (said(state), {task.agent for task in state.due()}) == ([], {"a"})
    state.apply(ev.RaceCalledOff())
    assert (said(state), state.due()) == ([], state.missing())


def test_a_void_result_reopens_the_decisions_that_may_rest_on_it():
    state = racing()
    drive(state, "a", steps(state)[:7], 100)
    drive(state, "b", steps(state)[:7], 0)
    state.apply(*decisions(state))
    state.apply(ev.AttemptVoided(attempt=1, by="user", reason="x"))
    assert (state.agents_stopped, said(state)) == ({}, [])


def test_a_defeat_is_reopened_when_tasks_that_it_read_as_ties_are_accepted():
    state = racing()
    drive(state, "a", steps(state)[:20], 100)
    for number, step in enumerate(steps(state)[:5], 21):
        state.apply(ev.AttemptStarted(task=Task("b", *step), number=1, folder="", attempt=number))
        state.apply(ev.AttemptEnded(outcome="void", cause="suspect", record=record(step[0], 100), attempt=number))
        state.apply(ev.TaskSetAside(task=Task("b", *step), reason=""))
    for number, step in enumerate(steps(state)[:5], 1):
        state.apply(ev.AttemptVoided(attempt=number, by="user", reason="x"))
        drive(state, "a", [step], 0)
    drive(state, "b", steps(state)[5:12], 0)
    state.apply(*decisions(state))
    for number in range(21, 26):
        state.apply(ev.AttemptAccepted(attempt=number, reason="x"))
    assert (state.agents_stopped, said(state)) == ({}, [])


def test_an_agent_that_only_loses_routes_to_crashes_is_not_worse():
    state = racing()
    drive(state, "a", steps(state)[:40], 100)
    for step in steps(state)[:40]:
        state.apply(ev.TaskSetAside(task=Task("b", *step), reason=""))
    assert said(state) == []


@pytest.mark.parametrize(("score", "verdict"), [(100, "better"), (0, "worse")])
def test_a_baseline_is_raced_on_the_routes_that_it_has(score, verdict):
    state = racing("a", {str(route): 50 for route in range(0, 60, 2)})
    drive(state, "a", steps(state)[:50], score)
    assert [(stop.verdict, stop.than) for stop in decisions(state)] == [(verdict, "old")]


def test_an_agent_with_nothing_left_to_drive_is_not_stopped():
    state = racing()
    drive(state, "a", steps(state), 100)
    drive(state, "b", steps(state), 0)
    assert said(state) == []


def test_new_routes_do_not_reorder_what_a_race_has_bet_on():
    state = racing(routes=20)
    before = steps(state)[:5]
    drive(state, "a", before, 100)
    extend(state, routes=range(20, 60), raced=begun(state))
    assert (steps(state)[:5], len(set(steps(state)))) == (before, 60)


@pytest.mark.parametrize("entrants", [1, 2, 5])
def test_the_errors_of_all_claims_sum_to_the_races_and_a_new_agent_changes_none(entrants):
    race = ev.RaceStarted(among_agents=True, baseline=ev.RaceBaseline(name="", scores={}), entrants=entrants)
    few, many = (claims(race, list(map(str, range(count)))) for count in (6, 60))
    assert few == many[: len(few)]
    assert 0.99 * ERROR < sum(claim.error for claim in many) <= ERROR


def test_no_result_that_comes_later_can_weaken_a_claim():
    for other in (0, 30, 100, LOST, PENDING):
        for late in (0, 30, 100, LOST):
            assert leads(np.array(PENDING), np.array(other)) <= leads(np.array(late), np.array(other))
            assert leads(np.array(other), np.array(PENDING)) <= leads(np.array(other), np.array(late))


def test_equal_agents_are_told_apart_no_more_often_than_the_error_allows():
    coins = np.random.default_rng(0).choice([-1.0, 1.0], (4000, 200))
    assert 0.01 < np.mean(settled_after(coins, np.full(4000, 0.05)) > 0) <= 0.05
