import pytest

from loopd.journal.values import ThreadReading
from loopd.preflight import threads


@pytest.mark.parametrize(("slots", "warnings"), [(3, []), (4, [True]), (6, [False])])
def test_slots_whose_simulators_alone_pass_the_limit_are_a_problem_and_a_near_fit_is_a_warning(slots, warnings):
    found = threads.problems(ThreadReading(room=1000, largest_slot=200), slots, cores=32)
    assert [problem.warning for problem in found] == warnings
    assert all(f"leaves 1000 threads for {slots} slots. A simulator has 200" in problem.text for problem in found)
