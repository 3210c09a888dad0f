import numpy as np
import pytest

from loopd.journal import events as ev
from loopd.journal.values import Task
from loopd.sampling.estimate import estimate_of
from loopd.sampling.interval import interval
from loopd.sampling.order import rounds
from loopd.sampling.sequence import steps
from tests.support.races import drive, extend, fail, fresh


def test_only_the_unbroken_prefix_enters_and_a_task_set_aside_is_a_zero():
    state = fresh()
    order = steps(state)
    fail(state, Task("a", *order[3]))
    drive(state, "a", order[4:30], 100)
    assert estimate_of(state, "a") is None

    drive(state, "a", order[:3], 40)
    estimate = estimate_of(state, "a")
    assert (estimate.driving_score, estimate.routes, estimate.set_aside) == (40, 3, 0)

    state.apply(ev.TaskSetAside(task=Task("a", *order[3]), reason=""))
    estimate = estimate_of(state, "a")
    assert (estimate.driving_score, estimate.routes, estimate.set_aside) == (pytest.approx(2720 / 30), 30, 1)
    assert 45 < estimate.low < estimate.driving_score < estimate.high < 98


def test_there_is_no_estimate_of_a_finished_agent_or_of_a_run_driven_longest_first():
    finished, released = fresh(), fresh(order_seed=None)
    drive(finished, "a", steps(finished), 50)
    drive(released, "a", steps(released)[:30], 50)
    assert estimate_of(finished, "a") is estimate_of(released, "a") is None


def test_a_run_that_grew_has_the_order_of_one_planned_whole_and_its_first_routes_are_no_sample():
    grown, whole = fresh(routes=10), fresh()
    drive(grown, "a", steps(grown), 100)
    extend(grown, routes=range(10, 60), seeds=[7])
    assert steps(grown) == [*steps(whole), *((route, 7) for route, _ in steps(whole))]
    estimate = estimate_of(grown, "a")
    assert estimate is None or estimate.routes < 4


@pytest.mark.parametrize("seeds", [1, 3])
@pytest.mark.parametrize("sizes", [[5] * 12, [40, 9, 5, 3, 2, 1]])
def test_the_interval_holds_at_every_look_when_the_kinds_differ_most(sizes, seeds):
    kinds = {f"{name}.{n}": str(name) for name, size in enumerate(sizes) for n in range(size)}
    scores = {route: 100.0 * (int(name) % 2) for route, name in kinds.items()}
    final, misses, widths = np.mean(list(scores.values())), 0, []
    for seed in range(60):
        order = rounds(kinds, seed)
        seen = [scores.get(route) for route in order.places] * seeds
        ends = np.array(
            [
                interval(seen[:look], len(seen), len(kinds) * seeds, order.width if seeds == 1 else None)
                for look in (7, 20, len(seen) // 2, len(seen) - 1)
            ]
        )
        misses += not np.all((ends[:, 0] <= final + 1e-9) & (final - 1e-9 <= ends[:, 1]))
        widths.append(ends[2, 1] - ends[2, 0])
    assert misses <= 3
    assert np.median(widths) < 49  # half way through, the scores that are left allow 50
