"""A halt sets tasks aside that a resume drives after all."""

import random
from statistics import fmean

import pytest

from benchmarks.makespan import new_run
from loopd.journal import events as ev
from loopd.journal.values import Task
from loopd.results.sources import load_each
from loopd.results.sources.runs import standings
from loopd.results.standing import Partial, Scored
from loopd.sampling.estimate import estimate_of
from loopd.sampling.sequence import steps
from tests.support import ROOT, real_data
from tests.support.races import drive, fail, fresh, planned
from tests.support.sweeps import sweep_seed

PUBLISHED = ["zoo_uniad_base", "zoo_vad", "zoo_tcp_traj", "blue_simlingo_run1", "blue_simlingo_run2"]


def set_aside(state, some):
    for step in some:
        state.apply(ev.TaskSetAside(task=Task("a", *step), reason=""))


def test_what_a_halt_left_undriven_is_unknown():
    state = fresh(routes=12)
    order = steps(state)
    drive(state, "a", order[:6], 100)
    fail(state, Task("a", *order[6]))
    set_aside(state, order[6:])
    state.apply(ev.DaemonStopped(reason="halted"))
    (agent,) = standings(state).values()
    assert (type(agent), agent.driving_score) == (Partial, 50)
    assert (agent.estimate.driving_score, agent.estimate.high, agent.estimate.routes) == (100, 100, 6)


@pytest.mark.parametrize("way", ["skipped", "given up"])
def test_a_finished_run_has_a_score_and_no_estimate(way):
    state = fresh(routes=10)
    last, *order = steps(state)
    drive(state, "a", order, 100)
    if way == "skipped":
        state.apply(ev.TasksSkipped(tasks=[Task("a", *last)], reason=""))
    else:
        set_aside(state, [last])
        assert isinstance(standings(state)["a"], Partial)
        state.apply(ev.DaemonStopped(reason="finished"))
    (agent,) = standings(state).values()
    assert (type(agent), agent.driving_score, agent.estimate) == (Scored, 90, None)


def holds_at_every_look(routes, scores, seed):
    """Three halts, of the agent or of one town, and some routes that are given up until the next resume."""
    chance, state = random.Random(seed), new_run(["a"], routes, seed)
    final, order = fmean(scores.values()), steps(state)
    halts, looks = set(chance.sample(range(len(order)), 3)), []

    def undriven():
        return [step for step in order if step not in state.scores["a"] and Task("a", *step) not in state.set_aside]

    while len(state.scores["a"]) < len(order):
        if not (waiting := undriven()):
            state.apply(ev.DaemonStopped(reason="halted"))
            looks.append(estimate_of(state, "a"))
            state.apply(state.daemon)
            continue
        route, done = waiting[0][0], len(state.scores["a"])
        if done in halts or chance.random() < 0.02:
            fail(state, Task("a", route, 0))
            of_its_town = [step for step in waiting if routes[step[0]].town == routes[route].town]
            set_aside(state, chance.choice([waiting, of_its_town]) if done in halts else waiting[:1])
            halts.discard(done)
        else:
            drive(state, "a", waiting[:1], scores[route])
        looks.append(estimate_of(state, "a"))
    return all(look.low - 1e-6 <= final <= look.high + 1e-6 for look in looks if look)


def test_the_interval_holds_through_halts_and_resumes():
    routes = {route.id: route for route in planned(range(30))}
    scores = {route: 100.0 if int(route) % 10 else 20.0 for route in routes}
    assert all(holds_at_every_look(routes, scores, seed) for seed in range(5))


@pytest.mark.long
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("run", PUBLISHED)
def test_on_published_runs(run):
    (results,) = load_each([str(real_data() / "results" / f"{run}.json")], ROOT)
    scores = dict.fromkeys(results.routes, 0.0) | {key.route: one.score for key, one in results.counted.items()}
    orders = range(sweep_seed(), sweep_seed() + 200)
    held = fmean(holds_at_every_look(results.routes, scores, seed) for seed in orders)
    print(f"\n{run}: held at every look in {held:.1%} of {len(orders)} orders")
    assert held >= 0.95
