"""Folded runs with given scores, for the estimate and the race."""

from benchmarks.makespan import new_run
from loopd.journal import events as ev
from loopd.journal.values import PlannedRoute, Task
from tests.support.results import record


def planned(numbers, kinds=10):
    return [PlannedRoute(id=str(n), town="Town01", length=100, scenarios=[f"type{n % kinds}"]) for n in numbers]


def fresh(agents="a", routes=60, order_seed=0):
    return new_run(list(agents), {route.id: route for route in planned(range(routes))}, order_seed)


def drive(state, agent, steps, score):
    """Give the agent this score on each route and seed."""
    for route, seed in steps:
        here = {"attempt": len(state.attempts) + 1, "slot": 0}
        state.apply(ev.AttemptStarted(task=Task(agent, route, seed), number=1, folder="", **here))
        state.apply(ev.AttemptEnded(outcome="scored", cause="test", record=record(route, score), **here))


def fail(state, task):
    here = {"attempt": len(state.attempts) + 1, "slot": 0}
    state.apply(ev.AttemptStarted(task=task, number=1, folder="", **here))
    state.apply(ev.AttemptEnded(outcome="infra_fault", cause="test", **here))


def extend(state, agents=(), routes=(), seeds=(), raced=()):
    rest = {"set_size": 0, "fingerprint": {}, "config_path": "", "config": {}, "raced": raced}
    state.apply(ev.PlanExtended(agents=list(agents), routes=planned(routes), seeds=seeds, **rest))
