import random
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import makespan as benchmark
from loopd.journal import events as ev
from loopd.journal.reader import read_run
from loopd.journal.values import PlannedRoute, Task
from loopd.sampling.sequence import turns_of
from loopd.schedule import Durations, Queue, eta, time_left
from tests.support import real_data
from tests.support.results import RunLog, record


def durations(**routes):
    """Each route is a length, or a length and a town."""
    sized = {name: route if isinstance(route, tuple) else (route, "Town01") for name, route in routes.items()}
    return Durations({name: PlannedRoute(id=name, length=m, town=town) for name, (m, town) in sized.items()})


def task(route, agent="a", seed=0):
    return Task(agent, route, seed)


def drained(queue):
    return "".join(queue.take().route for _ in queue.tasks())


def test_the_longest_goes_first_and_what_has_failed_goes_last():
    queue = Queue(durations(s=10, m=50, l=90, f=500), map(task, "slm"))
    queue.put(task("f"), failures=1)
    assert (drained(queue), bool(queue)) == ("lmsf", False)


def test_a_route_that_took_long_for_one_seed_moves_up_for_the_others():
    queue = Queue(durations(s=10, l=90), [task("s", seed=1), task("l", seed=1)])
    queue.measure(task("l"), 60)
    queue.measure(task("s"), 600)
    assert drained(queue) == "sl"


def test_a_slot_keeps_its_agent_and_town_unless_a_much_longer_task_waits():
    known = durations(x=(100, "A"), y=(95, "B"), z=(30, "B"))
    queue = Queue(known, [task("x", "b"), task("x"), task("y"), task("z")])
    after = task("z", seed=1)
    assert [queue.take(after) for _ in range(3)] == [task("y"), task("x"), task("x", "b")]


def test_a_preference_comes_before_the_order_and_the_order_breaks_its_ties():
    queue = Queue(durations(x=(100, "A"), y=(10, "B")), map(task, "xy"))
    assert [queue.least(key).route for key in (lambda task: task.route == "x", lambda _: 0)] == ["y", "x"]


def in_turns(routes, agents="a"):
    known = durations(**{route: 10 + place for place, route in enumerate(routes)})
    turns = {(route, 0): place for place, route in enumerate(routes)}
    return Queue(known, [task(route, agent) for agent in agents for route in routes], turns)


def test_turns_come_before_length_and_a_failed_task_comes_back_soon():
    queue = in_turns("abcdefghijkl")
    queue.put(queue.take(), failures=1)
    assert drained(queue) == "bcdefghiajkl"


def test_a_slot_keeps_its_agent_for_a_few_turns_and_then_lets_the_other_catch_up():
    queue, last, agents = in_turns("abcdefghijkl", "xy"), task("a", "x"), ""
    while queue:
        agents += (last := queue.take(last)).agent
    assert agents == "x" * 5 + "y" * 10 + "x" * 7 + "y" * 2


TASKS = st.builds(Task, st.sampled_from("ab"), st.sampled_from("xyz"), st.integers(0, 1))


@given(st.lists(st.tuples(st.sampled_from(["put", "remove", "measure", "take"]), TASKS, st.integers(0, 3))))
def test_whatever_is_done_each_waiting_task_is_taken_once_and_fewest_failures_first(steps):
    queue, waiting = Queue(durations(x=(0, "A"), y=(50, "B"), z=(90, "B"))), {}
    for step, each, number in [*steps, *[("take", None, 0)] * 12]:
        if step == "put":
            queue.put(each, number)
            waiting[each] = number
        elif step == "remove":
            queue.remove(each)
            waiting.pop(each, None)
        elif step == "measure":
            queue.measure(each, 100 * number)
        elif waiting:
            assert min(waiting.values()) == waiting.pop(queue.take(each))
        assert (set(queue.tasks()), bool(queue)) == (set(waiting), bool(waiting))


@pytest.mark.parametrize("run", benchmark.RUNS)
def test_published_runs_end_within_5_percent_of_the_bound(run):
    routes, seconds = benchmark.published(real_data(), run)
    spans = sorted(benchmark.queued(routes, seconds, order_seed) for order_seed in range(21))
    assert 1 <= spans[10] / benchmark.bound(seconds) <= 1.05


@pytest.mark.parametrize("slots", [1, 8, 256])
@pytest.mark.parametrize("longest", [200, 200_000])
def test_the_estimate_is_within_a_task_of_what_the_queue_does_in_its_own_order(slots, longest):
    chance = random.Random(0)
    known = durations(giant=longest, **{f"r{n}": (chance.uniform(50, 200), f"T{n % 3}") for n in range(150)})
    tasks = [task(route, seed=seed) for route, seed in product(known.routes, range(6))]
    order = turns_of([each[1:] for each in chance.sample(tasks, len(tasks))], len(known.routes))
    queue = Queue(known, tasks, order)
    queue.measure = lambda *_: None
    replayed = benchmark.makespan(queue, slots, known.expected)
    assert time_left(known, tasks, {}, slots, order, {"a": 1}) == pytest.approx((replayed, replayed), abs=200)


def test_the_eta_covers_a_steady_run_and_follows_the_open_slots(tmp_path):
    run = RunLog(tmp_path / "run1.log", routes=[str(n) for n in range(30)])
    run.add(ev.SlotChanged, slot=0, state="open")
    assert eta(read_run(run.path)[0], run.now) is None

    for route in range(10):
        run.attempt(str(route), record(route, game=9.5 + (route % 2 - 0.5)))  # 100 s each, on average
    low, high = eta(read_run(run.path)[0], run.now)
    assert 1800 < low < 2000 < high < 2200

    run.add(ev.SlotChanged, slot=1, state="open")
    for route in range(20, 30):
        run.add(ev.TaskSetAside, task=task(str(route)), reason="")
    low, high = eta(read_run(run.path)[0], run.now)
    assert 450 < low < 500 < high < 550
