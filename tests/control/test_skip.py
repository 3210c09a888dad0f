import pytest

from loopd.control.requests import Skip, Unskip, correct
from loopd.errors import InputError
from loopd.journal import events as ev
from loopd.journal.values import Task
from tests.support import loopd
from tests.support.fake_slots import NO_LOAD, World
from tests.support.gate import Gate
from tests.support.runs import running, start

DRIVEN, UNDRIVEN = Task("a", "0", 0), Task("a", "1", 0)


def test_a_route_is_skipped_as_it_is_driven_stays_skipped_and_comes_back_as_a_rerun(tmp_path):
    gate = Gate(tmp_path, "0")
    with running(tmp_path, agents=gate.agents) as run:
        gate.reached("0")
        assert "Skipped 1 task" in loopd("skip", run.log, "--route", "0", "--reason", "it [b]hangs").stdout
        assert run.finish() == 0, run.output
    gate.open()
    assert sorted(attempt.ended.cause for attempt in run.attempts) == ["completed", "task_skipped"]
    agent = run.report()["agents"]["gated"]
    assert (agent["driving_score"], agent["trust"]["skipped"]) == (50, {"it [b]hangs": [["0", 0]]})
    assert "skipped by the user (it [b]hangs)" in loopd("report", run.log).stdout
    assert len(start(tmp_path, agents=gate.agents).attempts) == 2

    assert loopd("skip", run.log, "--route", "0", "--undo").returncode == 0
    agent = start(tmp_path, agents=gate.agents).report()["agents"]["gated"]
    assert (agent["driving_score"], agent["reruns"], agent["trust"]["skipped"]) == (100, 1, {})


@pytest.fixture
def state():
    return World("AA", lambda at: NO_LOAD if at.route == "1" else None, patience=0).run().state


def test_a_result_cannot_be_skipped(state):
    (skipped,), _ = correct(state, Skip(tasks=[DRIVEN, UNDRIVEN], reason="why"))
    assert skipped.tasks == [UNDRIVEN]
    with pytest.raises(InputError, match="cannot be skipped"):
        correct(state, Skip(tasks=[DRIVEN], reason="why"))


def test_a_result_that_arrives_with_the_skip_counts(state):
    state.apply(ev.AttemptStarted(attempt=9, slot=0, task=UNDRIVEN, number=4, folder=""))
    state.apply(ev.TasksSkipped(tasks=[UNDRIVEN], reason="it is going badly"))
    state.apply(ev.AttemptEnded(attempt=9, outcome="scored", cause="blocked"))
    assert (state.missing(), state.skipped(), state.set_aside) == ([], {}, {})


@pytest.mark.parametrize(
    ("wish", "answer"), [(Skip(tasks=[UNDRIVEN], reason=" "), "reason"), (Unskip(tasks=[UNDRIVEN]), "None of the")]
)
def test_a_request_that_cannot_be_met_says_why(state, wish, answer):
    with pytest.raises(InputError, match=answer):
        correct(state, wish)
