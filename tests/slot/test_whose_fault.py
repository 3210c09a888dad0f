"""Whose fault it is when the model server ends in the middle of a route."""

from signal import SIGINT, SIGKILL, SIGSTOP, SIGTERM

import pytest

from loopd.judge.endings import judge
from loopd.judge.evidence import EVIDENCE, Evidence
from tests.support.fates import Fates
from tests.support.runs import running, start

SIGNALS = (SIGINT, SIGTERM, SIGKILL, SIGSTOP)
OWN = {
    "raise": "RuntimeError: on purpose",
    "interrupt": "raised KeyboardInterrupt",
    "exit 0": "exited with status 0",
    "exit 137": "exited with status 137",
    "abort": "crashed with SIGABRT",
    "segfault": "crashed with SIGSEGV",
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("blame")
    fates = Fates(folder, *["wait"] * len(SIGNALS), *OWN)
    limits = {"timeouts": {"tick": 5, "kill": 1}, "recovery": {"attempts": 1, "halt_after": 99}}
    with running(folder, agents={"doomed": fates.agent}, routes=fates.routes, **limits) as run:
        for number in SIGNALS:
            fates.strike(number)
        run.finish()
    return run


@pytest.fixture(scope="module")
def attempts(run):
    struck = [attempt for attempt in run.attempts if attempt.task.seed < len(SIGNALS)]
    own = {list(OWN)[attempt.task.seed - len(SIGNALS)]: attempt for attempt in run.attempts if attempt not in struck}
    return dict(zip(SIGNALS, struck, strict=True)) | own


@pytest.mark.parametrize("number", SIGNALS, ids=lambda number: number.name)
def test_a_signal_from_outside_is_never_the_agents_fault(attempts, number):
    ended = attempts[number].ended
    assert (ended.outcome, ended.phase) == ("infra_fault", "driving")
    assert ("stopped from outside" if number == SIGSTOP else f"killed by {number.name}") in ended.detail


@pytest.mark.parametrize("fate", OWN)
def test_its_own_crash_is(attempts, fate):
    assert attempts[fate].outcome == "agent_fault" and attempts[fate].record
    assert OWN[fate] in attempts[fate].ended.detail


def test_the_saved_evidence_gives_the_logged_ending(run):
    for attempt in run.attempts:
        ending = judge(Evidence.model_validate_json((run.folder(attempt) / EVIDENCE).read_bytes()))
        assert (ending.cause, ending.detail, ending.record) == (
            attempt.ended.cause,
            attempt.ended.detail,
            attempt.record,
        )


def test_an_agent_in_process_that_exits_is_counted_too(tmp_path):
    fates = Fates(tmp_path, "exit 0", "exit 137")
    run = start(tmp_path, agents={"doomed": fates.agent | {"in_process": True}}, routes=fates.routes)
    assert [(attempt.outcome, attempt.ended.cause) for attempt in run.attempts] == [
        ("agent_fault", "agent_crashed")
    ] * 2
