import pytest

from loopd.config.plan import load_plan
from loopd.journal.values import ThreadReading
from loopd.preflight import threads
from loopd.preflight.doctor import examine
from loopd.process.limits import Limits
from loopd.slot.runners import runner_for
from tests.support.runs import write_config


@pytest.mark.parametrize(("slots", "warnings"), [(3, []), (4, [True]), (6, [False])])
def test_slots_whose_simulators_alone_pass_the_limit_are_a_problem_and_a_near_fit_is_a_warning(slots, warnings):
    found = threads.problems(ThreadReading(room=1000, largest_slot=200), slots, cores=32)
    assert [problem.warning for problem in found] == warnings
    assert all(f"leaves 1000 threads for {slots} slots. A simulator has 200" in problem.text for problem in found)


def test_doctor_counts_the_threads_of_the_simulator_that_it_launched(tmp_path, monkeypatch):
    monkeypatch.setattr(Limits, "free_threads", lambda _: 0)
    runner = runner_for(load_plan(write_config(tmp_path, simulator={"slots": 3})))
    (problem,) = examine(runner, tmp_path, print)
    assert not problem.warning and "threads for 3 slots" in problem.text
